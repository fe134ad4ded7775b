"""Stages an upload's documents and mentions."""

import hashlib
import random
from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Iterator
from dataclasses import replace
from functools import cache, reduce
from operator import xor
from typing import TypeVar

import msgspec
from django.db.models import Model

from annotation import records
from annotation.actions.imported import AnswerStage, Placed
from annotation.actions.labels import Labelling, unknown_entity
from annotation.actions.lookup import Detector, Lookup
from annotation.actions.settling import SETTLED_FIELDS, settle
from annotation.database import batched, in_batches, insert_rows, update_rows, update_statistics, writing
from annotation.errors import InputError
from annotation.formats.marks import Annotated, sides
from annotation.models import Document, Mention, Project
from annotation.models.corpus import LARGEST_GROUP
from annotation.queries.tallies import without_answers

M = TypeVar("M", bound=Model)

DOCUMENTS_AT_ONCE = 1000
CHARACTERS_AT_ONCE = 200_000


class DocumentStage:
    def __init__(self, lookup: Lookup, detect: Detector, labelling: Labelling, answers: AnswerStage) -> None:
        self._project, self._lookup, self._detect = lookup.project, lookup, detect
        self._labelling, self._answers = labelling, answers
        self._last = 0  # the id of the last document staged
        # Of documents that come once for each annotator: the digest of each version, whose XOR is stored.
        self._versions: defaultdict[int, set[int]] = defaultdict(set)
        self._unconfirmed: dict[int, tuple[int, InputError]] = {}
        # Mentions whose annotators establish no gold, and those with a label that the KB lacks.
        self.disputed: set[tuple[str, int, int]] = set()
        self._unmatched: set[tuple[str, int, int]] = set()
        self.documents = self.mentions = self.gold = self.repeated = 0
        self.repeated_labels = False  # whether a skipped document has labels, whose worth cannot be changed

    def add(self, documents: Iterable[records.Document]) -> None:
        for batch in _batches(documents):
            stored = stored_documents(self._project, [document.id for document in batch])
            digests = {document.id: _digest(document) for document in batch}
            batch = [d for d in batch if d.id not in stored or self._adds(d, digests[d.id], stored[d.id])]
            self._labelling.apply(batch)
            self._store([document for document in batch if document.id not in stored], digests)
            for document in batch:
                if document.id in stored:
                    self._merge(document, stored[document.id])

    def finish(self) -> None:
        for id, (digest, refusal) in self._unconfirmed.items():
            if reduce(xor, self._versions[id]) != digest:
                raise refusal
        self._labelling.finish()

    def _adds(self, document: records.Document, digest: int, row: Document) -> bool:
        """Whether a document whose id is taken has more labels to give. A load is safe to repeat."""
        as_answers, stored = self._labelling.labels == "answers", int(row.digest, 16)
        if digest in self._versions.get(row.pk, [stored]):
            self.repeated += 1
            if not as_answers and not self.repeated_labels:
                self.repeated_labels = any(mention.gold is not None for mention in document.mentions or ())
            return as_answers
        if not isinstance(document, Annotated) or document.text != row.text:
            raise _taken(document, row)
        if row.project_id is None:
            self._versions.setdefault(row.pk, {stored}).add(digest)
            return True
        self._versions[row.pk].add(digest)
        self.repeated += 1
        if not as_answers:
            self._unconfirmed[row.pk] = stored, _taken(document, row)
        return as_answers

    def _store(self, documents: list[records.Document], digests: dict[str, int]) -> None:
        if not documents:
            return
        self._lookup.fill(documents, self._detect)
        rows = [
            _row(
                Document,
                loading_into_id=self._project.pk,
                key=document.id,
                digest=f"{digests[document.id]:032x}",
                author=document.author,
                tags=document.tags,
                extra=document.extra,
                detected=document.detected,
                text=document.text,
            )
            for document in documents
        ]
        with writing():
            insert_rows(rows)
        staged = Document.objects.filter(loading_into=self._project, id__gt=self._last)
        ids = list(staged.order_by("id").values_list("id", flat=True))
        self._last = ids[-1]
        if (self.documents + len(rows)).bit_length() > max(10, self.documents.bit_length()):
            update_statistics()  # each time they double, or look-ups may scan all that are staged
        self.documents += len(rows)
        pairs = list(zip(ids, documents, strict=True))
        for document in documents:
            self._note_disputes(document, {})
        mentions = [mention for id, document in pairs for mention in _mentions(id, document)]
        settle(self._project, without_answers(mentions))
        self._insert(mentions)
        self._stage_answers(dict(pairs))

    def _insert(self, mentions: list[Mention]) -> None:
        for batch in batched(mentions):
            with writing():
                insert_rows(batch)
        self.mentions += len(mentions)
        self.gold += sum(mention.gold is not None for mention in mentions)

    def _merge(self, document: records.Document, row: Document) -> None:
        """Adds a further annotator's labels. A published document takes only answers, to its own mentions."""
        earlier = {(m.start, m.end): m for m in row.mentions.order_by("id")}
        added = [m for m in document.mentions or () if (m.start, m.end) not in earlier]
        if row.project_id is None:
            self._extend(document, row, earlier, added)
        elif any(mention.given_answers for mention in added):
            raise InputError(
                f"{document.origin}: the project already has the document {document.id!r}, without the "
                f"mention at {added[0].start}-{added[0].end}. Load all its annotators' files at once, "
                "into a new project."
            )
        self._stage_answers({row.pk: document})

    def _extend(
        self,
        document: records.Document,
        row: Document,
        earlier: dict[tuple[int, int], Mention],
        added: list[records.Mention],
    ) -> None:
        self.gold -= sum(mention.gold is not None for mention in earlier.values())
        self._note_disputes(document, earlier)
        self.gold += sum(mention.gold is not None for mention in earlier.values())
        whole = replace(document, mentions=[*(mention.to_record() for mention in earlier.values()), *added])
        self._lookup.fill([whole])
        new = list(_mentions(row.pk, whole))[len(earlier) :]
        settle(self._project, without_answers([*earlier.values(), *new]))
        row.digest = f"{reduce(xor, self._versions.get(row.pk, [int(row.digest, 16)])):032x}"
        with writing():
            update_rows([row], ["digest"])
            update_rows([*earlier.values()], ["gold", "extra", *SETTLED_FIELDS])
        self._insert(new)

    def _note_disputes(self, document: records.Document, earlier: dict[tuple[int, int], Mention]) -> None:
        """Gold stands only while every annotator who takes a side takes that one."""
        if self._labelling.labels != "gold" or not isinstance(document, Annotated):
            return
        for mention in document.mentions or ():
            key, row = (document.id, mention.start, mention.end), earlier.get((mention.start, mention.end))
            if "unmatched" in mention.extra:
                self._unmatched.add(key)
            elif not sides(mention.given_answers):
                continue
            elif mention.gold is None or (row and row.gold not in (None, mention.gold)):
                self.disputed.add(key)
            if row:
                row.gold = None if key in self.disputed or key in self._unmatched else mention.gold
                row.extra = mention.extra | row.extra

    def _stage_answers(self, documents: dict[int, records.Document]) -> None:
        if self._labelling.labels != "answers":
            return
        given = {
            (id, m.start, m.end): m.given_answers for id, d in documents.items() for m in d.mentions or ()
        }
        rows = Mention.objects.filter(document__in=documents).order_by("id")
        self._answers.add(
            Placed(id, candidates, answer)
            for id, candidates, document, start, end in rows.values_list(
                "id", "candidates", "document", "start", "end"
            )
            for answer in given.get((document, start, end), ())
        )


def stored_documents(project: Project, keys: Iterable[str]) -> dict[str, Document]:
    """By key, the project's and those staged for it. Their texts are read when asked for."""
    rows = Document.objects.filter(key__in=list(keys)).only("project", "loading_into", "key", "digest")
    # Naming `loading_into` in the query would have SQLite read all that are staged.
    staged = [row for row in rows.filter(project=None) if row.loading_into_id == project.pk]
    return {row.key: row for row in [*rows.filter(project=project), *staged]}


def check_entities(document: records.Document, known: Container[str]) -> None:
    for mention in document.mentions or []:
        for candidate in mention.candidates or []:
            if candidate.id not in known:
                raise unknown_entity(document, mention, candidate.id)


def _digest(document: records.Document) -> int:
    encoded = msgspec.json.encode(replace(document, origin=""))
    return int.from_bytes(hashlib.blake2b(encoded, digest_size=16).digest())


def _taken(document: records.Document, row: Document) -> InputError:
    holder = "the project" if row.project_id else "an earlier file of this upload"
    # Under another id, workers would be paid for the same text twice.
    advice = (
        "Its text is the same, but a load cannot change its mentions, labels or fields. Leave it out, or "
        "load it into a new project."
        if document.text == row.text
        else "Give this one another id."
    )
    return InputError(
        f"{document.origin}: {holder} already has a different document with the id {document.id!r}. {advice}"
    )


def _batches(documents: Iterable[records.Document]) -> Iterator[list[records.Document]]:
    """No id is twice in one."""
    batch: dict[str, records.Document] = {}
    characters = 0
    for document in documents:
        if document.id in batch or characters >= CHARACTERS_AT_ONCE or len(batch) >= DOCUMENTS_AT_ONCE:
            yield [*batch.values()]
            batch, characters = {}, 0
        batch[document.id] = document
        characters += len(document.text)
    if batch:
        yield [*batch.values()]


def _mentions(document_id: int, document: records.Document) -> Iterator[Mention]:
    seen: Counter[str] = Counter()
    groups: dict[tuple[str, int], int] = {}
    for mention in document.mentions or []:
        name = records.name_key(document.text[mention.start : mention.end])
        yield _row(
            Mention,
            document_id=document_id,
            start=mention.start,
            end=mention.end,
            name=name,
            group=groups.setdefault((name, seen[name] // LARGEST_GROUP), len(groups)),
            lot=random.random(),
            gold=mention.gold,
            generated=mention.generated,
            extra=mention.extra,
            candidates=[(candidate.id, candidate.prior) for candidate in mention.candidates or ()],
        )
        seen[name] += 1


def _row(model: type[M], **fields: object) -> M:
    """Only for `insert_rows`. A model's own constructor would take a fifth of a load's time."""
    row = model.__new__(model)
    row.__dict__ = _defaults(model) | fields
    return row


@cache
def _defaults(model: type[Model]) -> dict[str, object]:
    return vars(model())


def discard_staged_documents(project: Project) -> None:
    for documents in in_batches(Document.objects.filter(loading_into=project).only("id"), 200):
        with writing():
            Document.objects.filter(pk__in=[document.pk for document in documents]).delete()
