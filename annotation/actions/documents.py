"""Stages an upload's documents and mentions, then publishes them in one step."""

import hashlib
import random
from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator
from dataclasses import replace
from functools import cached_property

import msgspec

from annotation import records
from annotation.actions.settling import settle
from annotation.candidates import prepare
from annotation.database import in_batches, insert_rows, writing
from annotation.errors import InputError
from annotation.models import Document, KnowledgeBase, Mention, Project
from annotation.models.corpus import LARGEST_GROUP
from annotation.queries.tallies import DOCUMENTS_AT_ONCE, without_answers
from annotation.search import NameIndex

# Gives mentions to documents that have none. Any that it leaves without get the KB's names.
Detector = Callable[[list[records.Document], NameIndex], None]

CHARACTERS_AT_ONCE = 200_000


class DocumentStage:
    def __init__(self, project: Project, kb: KnowledgeBase, detect: Detector, *, keep_gold: bool) -> None:
        self._project, self._kb, self._detect, self._keep_gold = project, kb, detect, keep_gold
        self._index = NameIndex(KnowledgeBase.index_folder(project, kb.pk))
        self._digests = dict(project.documents.values_list("key", "digest"))
        self._origins: dict[str, str] = {}
        self.documents = self.mentions = self.gold = self.repeated = 0

    def add(self, documents: Iterable[records.Document]) -> None:
        for batch in _batches(filter(self._is_new, documents)):
            if unmarked := [document for document in batch if document.mentions is None]:
                self._detect(unmarked, self._index)
            for document in batch:
                prepare(document, self._index)
            self._store(batch)

    def publish(self) -> None:
        staged = Document.objects.filter(loading_into=self._project)
        Mention.objects.filter(document__in=staged).update(project=self._project)
        staged.update(project=self._project, loading_into=None)

    def _is_new(self, document: records.Document) -> bool:
        """Checks a document. Loading the same one again is harmless, so that a load is safe to repeat."""
        digest = hashlib.blake2b(
            msgspec.json.encode(replace(document, origin="")), digest_size=16
        ).hexdigest()
        if self._digests.get(document.id) == digest:
            self.repeated += 1
            return False
        if document.id in self._digests:
            holder = self._origins.get(document.id, "the project")
            raise InputError(
                f"{document.origin}: {holder} already has a different document with the id {document.id!r}. "
                "Give this one another id."
            )
        self._digests[document.id], self._origins[document.id] = digest, document.origin
        for mention in document.mentions or []:
            mention.gold = mention.gold if self._keep_gold else None
        check_entities(document, self._entities)
        return True

    @cached_property
    def _entities(self) -> set[str]:
        return set(self._kb.entities.values_list("key", flat=True))

    def _store(self, documents: list[records.Document]) -> None:
        rows = [
            Document(
                loading_into=self._project,
                key=document.id,
                digest=self._digests[document.id],
                author=document.author,
                tags=document.tags,
                extra=document.extra,
                detected=document.detected,
                text=document.text,
            )
            for document in documents
        ]
        with writing():
            Document.objects.bulk_create(rows)
        mentions = [
            m for row, document in zip(rows, documents, strict=True) for m in _mentions(row, document)
        ]
        settle(self._project, without_answers(mentions))
        with writing():
            insert_rows(mentions)
        self.documents += len(rows)
        self.mentions += len(mentions)
        self.gold += sum(mention.gold is not None for mention in mentions)


def check_entities(document: records.Document, known: Container[str]) -> None:
    for mention in document.mentions or []:
        named = [candidate.id for candidate in mention.candidates or []]
        for entity in [*named, mention.gold] if mention.gold else named:
            if entity not in known:
                role = "gold" if entity == mention.gold else "candidate"
                raise InputError(
                    f"{document.origin}: the mention at {mention.start}-{mention.end} has the {role} "
                    f"{entity!r}, but the knowledge base has no entity with that id."
                )


def _batches(documents: Iterable[records.Document]) -> Iterator[list[records.Document]]:
    batch: list[records.Document] = []
    characters = 0
    for document in documents:
        batch.append(document)
        characters += len(document.text)
        if characters >= CHARACTERS_AT_ONCE or len(batch) >= DOCUMENTS_AT_ONCE:
            yield batch
            batch, characters = [], 0
    if batch:
        yield batch


def _mentions(row: Document, document: records.Document) -> Iterator[Mention]:
    seen: Counter[str] = Counter()
    groups: dict[tuple[str, int], int] = {}
    for mention in document.mentions or []:
        name = records.name_key(document.text[mention.start : mention.end])
        stored = Mention(
            document_id=row.pk,
            start=mention.start,
            end=mention.end,
            name=name,
            group=groups.setdefault((name, seen[name] // LARGEST_GROUP), len(groups)),
            lot=random.random(),
            gold=mention.gold,
            generated=mention.generated,
            extra=mention.extra,
        )
        stored.set_candidates(mention.candidates or [])
        seen[name] += 1
        yield stored


def discard_staged_documents(project: Project) -> None:
    for documents in in_batches(Document.objects.filter(loading_into=project).only("id"), DOCUMENTS_AT_ONCE):
        with writing():
            Document.objects.filter(pk__in=[document.pk for document in documents]).delete()
