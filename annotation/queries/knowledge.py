"""Looking things up in a project's KB."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any

from annotation import records
from annotation.database import in_batches
from annotation.errors import InputError
from annotation.models import Entity, KnowledgeBase, Project
from annotation.search import NameIndex

Card = dict[str, Any]  # an entity as a worker sees it

SEARCH_RESULTS = 9
DESCRIPTION_CHARACTERS = 400
TYPES_SHOWN = 3

_open_index = lru_cache(maxsize=16)(NameIndex)


def name_index(project: Project) -> NameIndex:
    if project.kb_id is None:
        raise InputError(f"The project {project.slug} has no knowledge base yet. Load one first.")
    return _open_index(KnowledgeBase.index_folder(project, project.kb_id))


def entity_records(project: Project) -> Iterator[records.Entity]:
    for batch in in_batches(Entity.objects.filter(kb=project.kb_id, retired=False), 5000):
        yield from (entity.to_record() for entity in batch)


def cards(project: Project, keys: Iterable[str]) -> dict[str, Card]:
    rows = Entity.objects.filter(kb=project.kb_id, key__in=list(keys))
    return {
        key: {
            "id": key,
            "name": name,
            "description": _shortened(description),
            "types": types[:TYPES_SHOWN],
            "url": url if url.lower().startswith(("https://", "http://")) else "",
            "retired": retired,
        }
        for key, name, description, types, url, retired in rows.values_list(
            "key", "name", "description", "types", "url", "retired"
        )
    }


def search(project: Project, text: str) -> list[Card]:
    keys = name_index(project).complete(text, SEARCH_RESULTS)
    found = cards(project, keys)
    return [found[key] for key in keys if key in found]


def _shortened(text: str) -> str:
    return text if len(text) <= DESCRIPTION_CHARACTERS else text[: DESCRIPTION_CHARACTERS - 1].rstrip() + "…"
