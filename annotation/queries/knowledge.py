"""Looking things up in a project's KB."""

import re
import threading
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from django.db.models import QuerySet

from annotation import folders, records
from annotation.errors import InputError
from annotation.models import Entity, KnowledgeBase, Project
from annotation.prepared import prepared
from annotation.search import NameIndex

Card = dict[str, Any]  # an entity as a worker sees it

DESCRIPTION_CHARACTERS = 400
TYPES_SHOWN = 3
FACTS_SHOWN, FACTS_WEIGHED = 3, 30
NAMESPACE = re.compile(r"^(?:/|https?://)(?:\S*[/#])?(?=\w)|^[a-z]+:(?=[^\W\d])")
BARE_WIKIDATA_ID = re.compile(r"[PQ]\d+")  # as a type or a relation, it tells a worker nothing


def kb_in_use(project: Project) -> int:
    if project.kb_id is None:
        raise InputError(f"The project {project.slug} has no knowledge base yet. Load one first.")
    return project.kb_id


def name_index(project: Project, version: int | None = None, patience: float = -1) -> NameIndex:
    """Of the KB in use, or of the version with this id. It has every entity stored so far, by any process.

    With `patience`, it raises `TimeoutError` after waiting so many seconds for another thread's fetch.
    """
    version = version or kb_in_use(project)
    return _opened(KnowledgeBase.index_folder(project, version), version).current(patience)


class _OpenedIndex:
    """The published folder, and the entities stored since. They are stored one lot at a time, so by id."""

    def __init__(self, folder: Path, version: int) -> None:
        self._folder, self._version = folder, version
        self._lock = threading.Lock()
        self._index: NameIndex | None = None
        self._last = 0

    def current(self, patience: float) -> NameIndex:
        if not self._lock.acquire(timeout=patience if self._index is None else -1):
            raise TimeoutError
        try:
            if self._index is None:
                self._is_remote = KnowledgeBase.objects.filter(pk=self._version).exclude(address="").exists()
                self._index = NameIndex(folders.fetch(self._folder))
            while rows := _LATER[self._is_remote](self._version, self._last):
                self._index.extend(row.to_record() for row in rows)
                self._last = rows[-1].pk
            return self._index
        finally:
            self._lock.release()


_opened = lru_cache(maxsize=16)(_OpenedIndex)


def _later(kb_id: int, last: int, *, remote: bool) -> QuerySet[Entity]:
    rows = Entity.objects.filter(kb=kb_id, id__gt=last, retired=False)
    return (rows if remote else rows.filter(added=True)).order_by("id")[:5000]


_LATER = {remote: prepared(partial(_later, remote=remote)) for remote in (False, True)}


def entity_records(project: Project, **conditions: bool) -> Iterator[records.Entity]:
    entities = Entity.objects.filter(kb=project.kb_id, retired=False, **conditions).order_by("id")
    after, last = prepared(lambda last: entities.filter(id__gt=last)[:5000]), 0
    while rows := after(last):
        yield from (row.to_record() for row in rows)
        last = rows[-1].pk


def cards(project: Project, keys: Iterable[str]) -> dict[str, Card]:
    """Entities that are shown side by side, each with the facts that best tell it from the others."""
    rows = _card_rows(project.kb_id, list(keys))
    facts = _telling({key: facts for key, *_, facts in rows})
    names = dict(_names(project.kb_id, list({target for chosen in facts.values() for _, target in chosen})))
    return {
        key: {
            "id": key,
            "name": name,
            "description": _shortened(description),
            "types": list(dict.fromkeys(map(_readable, filter(_has_words, types[:TYPES_SHOWN])))),
            "facts": [{"relation": _readable(r), "target": names[t]} for r, t in facts[key] if t in names],
            "url": url if url.lower().startswith(("https://", "http://")) else "",
            "retired": retired,
        }
        for key, name, description, types, url, retired, _ in rows
    }


@prepared
def _card_rows(kb_id: int, keys: list[str]) -> QuerySet[Entity, tuple[Any, ...]]:
    rows = Entity.objects.filter(kb=kb_id, key__in=keys)
    return rows.values_list("key", "name", "description", "types", "url", "retired", "facts")


@prepared
def _names(kb_id: int, keys: list[str]) -> QuerySet[Entity, tuple[str, str]]:
    return Entity.objects.filter(kb=kb_id, key__in=keys).values_list("key", "name")


def _telling(facts: dict[str, list[list[str]]]) -> dict[str, list[tuple[str, str]]]:
    """A few facts of each: no relation or target twice, and first those that fewest others share."""
    pairs = {key: [(r, t) for r, t in own[:FACTS_WEIGHED] if _has_words(r)] for key, own in facts.items()}
    holders = Counter(pair for own in pairs.values() for pair in own)
    chosen = {}
    for key, own in pairs.items():
        by_relation: dict[str, str] = {}
        for relation, target in sorted(own, key=holders.__getitem__):
            if target != key and target not in by_relation.values():
                by_relation.setdefault(relation, target)
        chosen[key] = list(by_relation.items())[:FACTS_SHOWN]
    return chosen


def _has_words(label: str) -> bool:
    return not BARE_WIKIDATA_ID.fullmatch(label)


def _readable(label: str) -> str:
    """The words at the end of a type or relation that is given as a path, a URL or a prefixed name."""
    return NAMESPACE.sub("", label).replace("_", " ")


def _shortened(text: str) -> str:
    return text if len(text) <= DESCRIPTION_CHARACTERS else text[: DESCRIPTION_CHARACTERS - 1].rstrip() + "…"
