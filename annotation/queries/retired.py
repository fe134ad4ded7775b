"""Entities that only an earlier version of a project's KB had, and those that took their place."""

from collections.abc import Iterable

from django.db.models import Exists, OuterRef, QuerySet

from annotation import records
from annotation.database import batched
from annotation.merges import followed_answer, ids_in_answer
from annotation.models import Entity, KnowledgeBase, Project
from annotation.models.knowledge import Merge


def retired_entities(project: Project, among: Iterable[str] | None = None) -> set[str]:
    if not project.has_retired:
        return set()
    rows = Entity.objects.filter(kb=project.kb_id, retired=True)
    return set((rows if among is None else rows.filter(key__in=set(among))).values_list("key", flat=True))


def dropped_since(old: KnowledgeBase, new: KnowledgeBase) -> tuple[QuerySet[Entity], QuerySet[Entity]]:
    """Of the entities that `old` offers and `new` does not: those that were merged, and the others."""
    offered = old.entities.filter(key=OuterRef("key"), retired=False)
    dropped = new.entities.filter(Exists(offered), retired=True)
    merged = Exists(new.merges.filter(old=OuterRef("key")))
    return dropped.filter(merged), dropped.exclude(merged)


def successors(project: Project, ids: Iterable[str | None]) -> dict[str, str]:
    """For those of a project's stored ids that were merged into others, the ids that they count for."""
    return merges_among(project.kb_id or 0, ids) if project.has_merges else {}


def as_merged(project: Project, answers: list[records.Answer]) -> list[records.Answer]:
    """The answers as they count. The stored ones keep what their workers saw and chose."""
    merged = successors(project, (id for answer in answers for id in ids_in_answer(answer)))
    return [followed_answer(answer, merged) for answer in answers] if merged else answers


def merges_among(kb_id: int, ids: Iterable[str | None]) -> dict[str, str]:
    """Also of ids that the KB only lists as former ones, which a file may still use."""
    rows = Merge.objects.filter(kb=kb_id).values_list("old", "new")
    return {old: new for some in batched(set(ids)) for old, new in rows.filter(old__in=some)}
