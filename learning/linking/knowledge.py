"""A knowledge base in memory, with the row numbers and the graph that the models share."""

import hashlib
from collections.abc import Iterable
from functools import cached_property

import numpy as np
from scipy import sparse

from annotation.records import Entity


class KnowledgeBase:
    def __init__(self, entities: Iterable[Entity]) -> None:
        self.entities = list(entities)
        self.rows = {entity.id: row for row, entity in enumerate(self.entities)}

    def __len__(self) -> int:
        return len(self.entities)

    def __getitem__(self, entity_id: str) -> Entity:
        return self.entities[self.rows[entity_id]]

    def __contains__(self, entity_id: object) -> bool:
        return entity_id in self.rows

    @cached_property
    def digest(self) -> str:
        """Changes when any entity does, or their order."""
        import msgspec  # a host that only trains the networks may lack it

        return hashlib.sha256(msgspec.msgpack.encode(self.entities)).hexdigest()

    @cached_property
    def links(self) -> sparse.csr_array:
        """(entities, entities): 1 where the row's entity has a link or a fact that points to the column's."""
        targets = [
            sorted({self.rows.get(t, row) for t in (*e.links, *(f.target for f in e.facts))} - {row})
            for row, e in enumerate(self.entities)
        ]
        starts = np.cumsum([0, *map(len, targets)])
        columns = np.fromiter((column for row in targets for column in row), np.int32, starts[-1])
        return sparse.csr_array((np.ones(len(columns), np.float32), columns, starts), (len(self), len(self)))

    @cached_property
    def neighbours(self) -> sparse.csr_array:
        """`links` in either direction."""
        return self.links.maximum(self.links.T).tocsr()
