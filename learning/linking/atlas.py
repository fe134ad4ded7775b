"""The knowledge base as a whole: where the encoder puts each entity, and which entities are near to it."""

from functools import cached_property

import numpy as np
from scipy import sparse

from learning.linking.arrays import strongest, table
from learning.linking.encoder import Encoder, unit
from learning.linking.lexicon import DESCRIPTION_CHARACTERS, Lexicon

MOST_NAMES = 300_000  # of a larger KB, only the candidates are read
LEAST_SENSE = 0.5  # of a name in a description
MOST_NEIGHBOURS = 40


def rarity_of(degrees: np.ndarray) -> np.ndarray:
    """Well-connected entities are near to everything, so they say less."""
    return 1 / np.sqrt(1 + degrees / 10)


class Atlas:
    def __init__(self, lexicon: Lexicon, encoder: Encoder) -> None:
        self.lexicon, self.encoder, self.size = lexicon, encoder, len(lexicon.kb)

    @property
    def is_small(self) -> bool:
        return len(self.lexicon.names) <= MOST_NAMES

    @property
    def is_encoded(self) -> bool:
        return bool(self.encoder.name and self.size) and self.is_small

    @cached_property
    def names(self) -> np.ndarray:
        """(names, dimensions)"""
        return self.encoder.texts(self.lexicon.names)

    @cached_property
    def entities(self) -> np.ndarray:
        """(entities, dimensions)"""
        return self.encoder.entities(self.lexicon.kb.entities)

    @cached_property
    def all_keys(self) -> np.ndarray:
        return self.keys(np.arange(self.size))

    def encode(self) -> object:
        """Fill the cache, so that no later `link` waits for the KB to be read."""
        return self.is_encoded and self.all_keys

    def name_vectors(self, places: np.ndarray) -> np.ndarray:
        if self.is_encoded:
            return self.names[places]
        return self.encoder.texts([self.lexicon.names[place] for place in places])

    def entity_vectors(self, rows: np.ndarray) -> np.ndarray:
        if self.is_encoded:
            return self.entities[rows]
        return self.encoder.entities([self.lexicon.kb.entities[row] for row in rows])

    def keys(self, rows: np.ndarray) -> np.ndarray:
        """What a mention in its context is compared with: the entity's title and its description."""
        return self.entity_vectors(rows) + self.name_vectors(self.lexicon.titles[rows])

    @cached_property
    def topics(self) -> np.ndarray:
        """(entities, dimensions) What sets each entity apart from the KB's average."""
        if self.is_encoded:
            return unit(self.entities - self.entities.mean(axis=0))
        return np.zeros((self.size, 1), np.float32)

    @cached_property
    def implied(self) -> sparse.csr_array:
        """(entities, entities) 1 where the row's description names the column. Some KBs have no more."""
        lexicon = self.lexicon
        described = lexicon.kb.entities if self.is_small else []
        found = [
            (row, place)
            for row, entity in enumerate(described)
            for _, _, place in lexicon.spot(entity.description[:DESCRIPTION_CHARACTERS])
        ]
        rows, places = np.reshape(found, (-1, 2)).T
        names = table(rows, places, np.ones(len(rows)), (self.size, len(lexicon.names)))
        named = (names @ (lexicon.senses * (lexicon.senses >= LEAST_SENSE))).tocoo()
        return table(named.row, named.col, named.row != named.col, named.shape)

    @cached_property
    def _neighbours(self) -> sparse.csr_array:
        links = self.implied.maximum(self.lexicon.kb.links)
        return links.maximum(links.T).tocsr()

    @cached_property
    def rarity(self) -> np.ndarray:
        """(entities,)"""
        return rarity_of(self._neighbours.sum(axis=1))

    def circles(self, rows: np.ndarray) -> sparse.csr_array:
        """(rows, entities) The most telling neighbours of each entity, at a length of up to 1."""
        weights = strongest(self._neighbours[rows] * self.rarity, MOST_NEIGHBOURS)
        return sparse.diags_array(1 / np.sqrt((weights**2).sum(axis=1) + 0.3)) @ weights
