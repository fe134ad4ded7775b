"""A project as exports read it: a few documents at a time, as plain rows, which are quick to make."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

from django.db.models import Case, Count, Q, QuerySet, TextField, When
from django.db.models.functions import Cast, Length
from msgspec import json

from annotation import records
from annotation.database import BATCH, batched
from annotation.exports.format import Options
from annotation.formats.annotated import Omissions
from annotation.models import Answer, Document, Entity, Mention, Project, Worker
from annotation.queries.tallies import DOCUMENTS_AT_ONCE
from annotation.records import Progress, part_of

CHARACTERS_AT_ONCE = 200_000

_pairs = json.Decoder(list[tuple[str, float]]).decode


class Result(NamedTuple):
    """A mention with its consensus."""

    id: int
    start: int
    end: int
    entity: str
    confidence: float
    source: str
    gold: str | None
    ranking_json: str
    extra_json: str
    given_json: str | None  # the candidates, if the user gave them

    @property
    def ranking(self) -> list[tuple[str, float]]:
        return _pairs(self.ranking_json)

    def to_record(self) -> records.Mention:
        given = self.given_json and [records.Candidate(*pair) for pair in _pairs(self.given_json)]
        candidates = given if isinstance(given, list) else None
        extra = _own_fields(self.extra_json)
        return records.Mention(self.start, self.end, candidates, gold=self.gold, extra=extra)


@dataclass
class Export:
    """One export under way. It is used inside a snapshot."""

    project: Project
    options: Options
    progress: Progress
    version: str = ""  # a release's name
    notes: str = ""  # and what its maker says of it
    omissions: Omissions = field(default_factory=Counter)

    def part(self, number: int, of: int) -> "Export":
        """For one of several passes over the project."""
        return replace(self, progress=part_of(self.progress, number / of, (number + 1) / of))

    def chosen(self, path: str = "") -> Q:
        """The filter, for mentions or for rows that have one at `path`."""
        conditions: dict[str, Any] = {}
        if self.options.sources:
            conditions[f"{path}source__in"] = self.options.sources
        if self.options.min_confidence:  # as it is written, so that 0.9 in a file is not below 0.9
            conditions[f"{path}confidence__gte"] = self.options.min_confidence - 0.000005
        return Q(**conditions)

    @property
    def mentions(self) -> QuerySet[Mention]:
        return self.project.mentions.filter(self.chosen())

    @cached_property
    def pseudonyms(self) -> dict[int, str]:
        """By order of joining, so that they outlive a move and match no name on the Pay page."""
        ids = self.project.workers.order_by("id").values_list("id", flat=True)
        word = "simulated" if self.project.simulates_id else "worker"
        return {worker: f"{word}-{place}" for place, worker in enumerate(ids, 1)}

    def batches(self, step: str) -> Iterator["Batch"]:
        sizes = self.project.documents.order_by("id").values_list("id", Length("text"))
        total, done, last = self.project.documents.count(), 0, 0
        while ahead := list(sizes.filter(id__gt=last)[:DOCUMENTS_AT_ONCE]):
            for ids in cut_by_size(ahead):
                self.progress(step, done / total)
                yield Batch(self, ids)
                done += len(ids)
            last = ahead[-1][0]

    def entities(self, keys: Iterable[str], *fields: str) -> Iterator[tuple[Any, ...]]:
        """The key and these fields of each that the KB has."""
        for some in batched(keys, BATCH):
            rows = Entity.objects.filter(kb=self.project.kb_id, key__in=some)
            yield from sorted(rows.values_list("key", *fields))


@dataclass
class Batch:
    export: Export
    ids: list[int]  # of documents

    @cached_property
    def documents(self) -> dict[int, records.Document]:
        """By id, without their mentions."""
        rows = Document.objects.filter(pk__in=self.ids).order_by("id")
        fields = rows.values_list("id", "key", "text", "author", as_text("tags"), as_text("extra"))
        return {
            pk: records.Document(key, text, author, json.decode(tags), extra=_own_fields(extra))
            for pk, key, text, author, tags, extra in fields
        }

    @cached_property
    def results(self) -> list[tuple[records.Document, list[Result]]]:
        # A mention that a reviewer removed has no project.
        rows = Mention.objects.filter(self.export.chosen(), document__in=self.ids, project__isnull=False)
        fields = rows.values_list(
            *("document", "id", "start", "end", "entity", "confidence", "source", "gold"),
            *(as_text("ranking"), as_text("extra"), Case(When(generated=False, then=as_text("candidates")))),
        )
        found = defaultdict(list)
        for row in fields:
            found[row[0]].append(Result._make(row[1:]))
        return [(document, sorted(found[pk])) for pk, document in self.documents.items()]

    @property
    def answers(self) -> QuerySet[Answer]:
        """Those that may be exported."""
        chosen = self.export.chosen("mention__")
        current = Answer.objects.filter(chosen, mention__document__in=self.ids, superseded=False)
        return current.exclude(worker__status=Worker.Status.WITHDRAWN)

    @cached_property
    def answer_counts(self) -> Counter[int]:
        """By mention."""
        return Counter(dict(self.answers.values_list("mention").annotate(Count("id"))))

    def linked(self, *fields: str) -> dict[str, list[Any]]:
        """These fields of the entities that its mentions are linked to."""
        keys = {result.entity for _, results in self.results for result in results}
        return {key: rest for key, *rest in self.export.entities(keys, *fields)}


def cut_by_size(sizes: Iterable[tuple[int, int]]) -> Iterator[list[int]]:
    """Takes documents' ids and lengths."""
    ids: list[int] = []
    characters = 0
    for document, size in sizes:
        if ids and characters + size > CHARACTERS_AT_ONCE:
            yield ids
            ids, characters = [], 0
        ids.append(document)
        characters += size
    yield ids


def as_text(name: str) -> Cast:
    """Django would decode a JSON column with the standard library, which is several times slower."""
    return Cast(name, TextField())


def _own_fields(stored: str) -> dict[str, Any]:
    """In sorted order, as the two databases keep different ones."""
    return {} if stored == "{}" else json.decode(json.encode(json.decode(stored), order="sorted"))
