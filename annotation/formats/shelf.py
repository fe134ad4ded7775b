"""Holds a KB on disk until its whole file is read, since merges and labels may stand anywhere in it."""

import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from typing import Self

import msgspec

from annotation.records import Entity

ENTITY = msgspec.msgpack.Decoder(Entity)


class Shelf:
    def __init__(self) -> None:
        self.database = sqlite3.connect("")  # a temporary file
        self.database.execute("CREATE TABLE entities (line, id, name, record)")
        self.database.execute("CREATE INDEX ids ON entities (id)")
        self._successors: defaultdict[str, set[str]] = defaultdict(set)
        self.name = lru_cache(10_000)(self._name)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.database.close()

    def __contains__(self, id: str) -> bool:
        return self._name(id) is not None

    def put(self, line: int, entity: Entity) -> None:
        row = line, entity.id, entity.name, msgspec.msgpack.encode(entity)
        self.database.execute("INSERT INTO entities VALUES (?, ?, ?, ?)", row)

    def merge(self, old: str, new: str) -> None:
        self._successors[old].add(new)

    def entities(self) -> Iterator[tuple[int, Entity]]:
        """In the order given, each with the ids that end in it."""
        replaced = defaultdict(list)
        for old, new in self._ends().items():
            if new is not None:
                replaced[new].append(old)
        for line, record in self.database.execute("SELECT line, record FROM entities ORDER BY rowid"):
            entity = ENTITY.decode(record)
            entity.replaces = replaced.get(entity.id, [])
            yield line, entity

    def _name(self, id: str) -> str | None:
        row = self.database.execute("SELECT name FROM entities WHERE id = ?", [id]).fetchone()
        return row and row[0]

    def _ends(self) -> dict[str, str | None]:
        """The entity that each id that is gone leads to. None after a split or in a cycle."""
        ends: dict[str, str | None] = {}
        for id in self._successors:
            chain = []
            while id not in ends and self.name(id) is None and len(self._successors.get(id, ())) == 1:
                chain.append(id)
                ends[id] = None
                (id,) = self._successors[id]
            ends |= dict.fromkeys(chain, ends.get(id) if self.name(id) is None else id)
        return ends
