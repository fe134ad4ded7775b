"""Finds mentions a page at a time, in steps that stay short however large the project is."""

from dataclasses import dataclass
from itertools import product
from math import inf, nextafter
from typing import Any, Generic, NamedTuple, TypeVar

from django.db.models import Model, QuerySet

from annotation.database import batched
from annotation.models import Answer, Concern, Mention, Project, Source
from annotation.models.corpus import NAME_OPENING, OPENING_CHARACTERS

T = TypeVar("T")
M = TypeVar("M", bound=Model)

PAGE = 20
WINDOW = 5_000  # rows of one worker or one name that a request looks through
UNLISTED = ("extra", "candidates", "suggestion")  # of a mention: long, and in no list

SETTLED = (Source.MACHINE, Source.CROWD, Source.REVIEW, Source.GOLD)


class Place(NamedTuple):
    """Where a page of mentions ended."""

    confidence: float = -1
    id: int = 0

    def __str__(self) -> str:
        return f"{self.confidence!r}_{self.id}"


@dataclass
class Page(Generic[T]):
    rows: list[T]
    next: Place | int | None


@dataclass(frozen=True)
class Filter:
    sources: tuple[str, ...] = tuple(Source)
    concerns: tuple[str, ...] = ("", *Concern)
    at_least: float = 0  # confidence
    under: float = 2
    entity: str | None = None
    name: str | None = None
    worker: int | None = None


def page_by_id(rows: QuerySet[M], after: int, size: int = PAGE, *, newest_first: bool = False) -> Page[M]:
    if after:
        rows = rows.filter(pk__lt=after) if newest_first else rows.filter(pk__gt=after)
    found = list(rows.order_by("-pk" if newest_first else "pk")[: size + 1])
    return Page(found[:size], found[size - 1].pk if len(found) > size else None)


def named(project: Project, name: str) -> QuerySet[Mention]:
    """The mentions of a name, as `records.name_key` gives it, by id."""
    rows = project.mentions.alias(opening=NAME_OPENING).filter(opening=name[:OPENING_CHARACTERS])
    return (rows if len(name) < OPENING_CHARACTERS else rows.filter(name=name)).order_by("id")


def find_mentions(project: Project, wanted: Filter, after: Place, size: int = PAGE) -> Page[int]:
    """Their ids: the least sure first, but a worker's or a name's in the order that they came."""
    if wanted.worker is None and wanted.name is None:
        return _least_sure(project, wanted, after, size)
    return _in_window(project, wanted, after, size)


def mentions_by_id(ids: list[int]) -> list[Mention]:
    rows = Mention.objects.defer(*UNLISTED).in_bulk(ids)
    return [rows[id] for id in ids]


def _least_sure(project: Project, wanted: Filter, after: Place, size: int) -> Page[int]:
    """Each pair of source and concern is a stretch of an index that is in order. Their heads are merged."""
    rows = project.mentions.all() if wanted.entity is None else project.mentions.filter(entity=wanted.entity)
    found: list[Place] = []
    for source, concern in product(wanted.sources, wanted.concerns):
        if not concern or source not in (Source.REVIEW, Source.GOLD):
            # What is surer than a whole page that is in hand need not be read.
            under = nextafter(found[size].confidence, inf) if len(found) > size else wanted.under
            head = _head(rows.filter(source=source, concern=concern), wanted.at_least, under, after, size + 1)
            found = sorted(found + head)[: size + 1]
    return Page([place.id for place in found[:size]], found[size - 1] if len(found) > size else None)


def _head(rows: QuerySet[Mention], at_least: float, under: float, after: Place, size: int) -> list[Place]:
    """Those that tie with `after` are sought by id, as half a project may have one confidence."""
    places = rows.order_by("confidence", "id").values_list("confidence", "id")
    if after.confidence < at_least:
        return [Place(*row) for row in places.filter(confidence__gte=at_least, confidence__lt=under)[:size]]
    ties = places.filter(confidence=after.confidence, id__gt=after.id)[: size * (after.confidence < under)]
    later = places.filter(confidence__gt=after.confidence, confidence__lt=under)[: size - len(ties)]
    return [Place(*row) for row in (*ties, *later)]


def _in_window(project: Project, wanted: Filter, after: Place, size: int) -> Page[int]:
    """No index has these in every combination, so a page may be short, or empty, and still have a next."""
    window: list[tuple[int, int]]  # the row's id, and its mention's
    if wanted.worker is None:
        ids = named(project, wanted.name or "").filter(id__gt=after.id).values_list("id", flat=True)
        window = [(mention, mention) for mention in ids[:WINDOW]]
    else:
        answers = Answer.objects.filter(worker=wanted.worker, superseded=False, id__gt=after.id)
        window = list(answers.order_by("id").values_list("id", "mention_id")[:WINDOW])
    found: list[tuple[int, int]] = []
    for batch in batched(window, 500):
        fitting = _fitting(project, wanted, [mention for _, mention in batch])
        found += [row for row in batch if row[1] in fitting]
        if len(found) > size:
            return Page([mention for _, mention in found[:size]], Place(id=found[size - 1][0]))
    return Page([mention for _, mention in found], Place(id=window[-1][0]) if len(window) == WINDOW else None)


def _fitting(project: Project, wanted: Filter, ids: list[int]) -> set[int]:
    """Tested here, because the database would be tempted by an index that has far more rows than these."""
    fields = ("id", "project_id", "source", "concern", "confidence", "entity", "name")
    rows: Any = Mention.objects.filter(pk__in=ids).values_list(*fields, named=True)
    return {
        row.id
        for row in rows
        if row.project_id == project.pk
        and row.source in wanted.sources
        and row.concern in wanted.concerns
        and wanted.at_least <= row.confidence < wanted.under
        and wanted.entity in (None, row.entity)
        and wanted.name in (None, row.name)
    }
