"""Entities that only an earlier version of a project's KB had."""

from collections.abc import Iterable

from annotation.models import Entity, Project


def retired_entities(project: Project, among: Iterable[str] | None = None) -> set[str]:
    if not project.has_retired:
        return set()
    rows = Entity.objects.filter(kb=project.kb_id, retired=True)
    return set((rows if among is None else rows.filter(key__in=set(among))).values_list("key", flat=True))
