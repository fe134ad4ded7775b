"""The names of a knowledge base and the words of its entities, as `best` looks them up."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property

import numpy as np
from scipy import sparse

from annotation.records import NIL, Entity
from annotation.spelling import WORD, fold, words_of
from learning.linking.arrays import numbered, table
from learning.linking.dsrm_inputs import one_hot
from learning.linking.knowledge import KnowledgeBase

QUALIFIER = re.compile(r" \([^()]*\)$|, .*")  # as in "Vela (ship)" and "Vela, Orbo County"
LONGEST_NAME = 8  # words
SHORTEST_LONE_WORD = 4  # characters of a one-word name that is worth spotting
DESCRIPTION_CHARACTERS = 500
STEM_CHARACTERS = 5
WORD_BUCKETS = 2**18
SAMPLED_ENTITIES = 10_000  # enough to tell common words from rare ones
TRAIT_DIMENSIONS = 256
FEWEST_WITH_TRAIT = 3  # entities of the sample


def spelling(text: str) -> str:
    return " ".join(words_of(text))


def stems_of(text: str) -> list[str]:
    """Crude, but it needs no word of the language, and joins "Egypt" with "Egyptians"."""
    return [word.rstrip("s")[:STEM_CHARACTERS] for word in words_of(text)]


def bare_name(entity: Entity) -> str:
    return QUALIFIER.sub("", entity.name)


def bags(texts: Iterable[list[str]]) -> sparse.csr_array:
    """(texts, WORD_BUCKETS): 1 for each word that a text has."""
    return one_hot(map(set, texts), "word", WORD_BUCKETS).sign()


def _trait_words(entity: Entity) -> list[str]:
    return [*words_of(entity.name), *(f"type {name}" for name in entity.types)]


class Lexicon:
    def __init__(self, kb: KnowledgeBase) -> None:
        self.kb = kb

    @cached_property
    def _spelt(self) -> tuple[list[str], sparse.csr_array, np.ndarray]:
        spelt = [
            (row, text, count)
            for row, entity in enumerate(self.kb.entities)
            for text, count in (
                dict.fromkeys((entity.name, bare_name(entity)), 1.0)
                | {alias.text: max(alias.count, 1e-3) for alias in entity.aliases}
            ).items()
        ]
        names, columns = numbered(spelling(text) for _, text, _ in spelt)
        rows = np.array([row for row, _, _ in spelt], np.int64)
        counts = table(rows, columns, [count for _, _, count in spelt], (len(self.kb), len(names)))
        return names, counts, columns[rows.searchsorted(np.arange(len(self.kb)))]

    @property
    def names(self) -> list[str]:
        return self._spelt[0]

    @property
    def counts(self) -> sparse.csr_array:
        """(entities, names) How often the entity goes by the name."""
        return self._spelt[1]

    @property
    def titles(self) -> np.ndarray:
        """(entities,) The place of each entity's own name."""
        return self._spelt[2]

    @cached_property
    def places(self) -> dict[str, int]:
        return {name: place for place, name in enumerate(self.names)}

    @cached_property
    def columns(self) -> dict[str, int]:
        """The KB's rows, then NIL's column."""
        return self.kb.rows | {NIL: len(self.kb)}

    @cached_property
    def popularity(self) -> np.ndarray:
        return self.counts.sum(axis=1)

    @cached_property
    def senses(self) -> sparse.csr_array:
        """(names, entities) p(entity | name)"""
        return sparse.csr_array((self.counts / self.counts.sum(axis=0)).T)

    def spot(self, text: str) -> Iterator[tuple[int, int, int]]:
        """The start, end and place of each name in the text, the longest where several begin together."""
        found = list(WORD.finditer(text))
        keys = [fold(match[0]) for match in found]
        free = 0
        for first, key in enumerate(keys):
            if first < free or key not in self._longest:
                continue
            stands_alone = len(key) >= SHORTEST_LONE_WORD and not found[first][0].islower()
            for end in range(min(len(keys), first + self._longest[key]), first + (not stands_alone), -1):
                if (place := self.places.get(" ".join(keys[first:end]))) is not None:
                    yield found[first].start(), found[end - 1].end(), place
                    free = end
                    break

    @cached_property
    def _longest(self) -> dict[str, int]:
        """The most words of any name, by its first word."""
        longest: dict[str, int] = {}
        for name in self.names:
            first = name.partition(" ")[0]
            longest[first] = max(longest.get(first, 0), min(LONGEST_NAME, name.count(" ") + 1))
        return longest

    @cached_property
    def _sample(self) -> list[Entity]:
        return self.kb.entities[:: 1 + len(self.kb) // SAMPLED_ENTITIES]

    @cached_property
    def rarity(self) -> np.ndarray:
        """(WORD_BUCKETS,) Inverse document frequency, from near 0 for the commonest words to 1."""
        return self._rarity(words_of)

    @cached_property
    def stem_rarity(self) -> np.ndarray:
        return self._rarity(stems_of)

    def _rarity(self, split: Callable[[str], list[str]]) -> np.ndarray:
        having = bags(split(f"{e.name} {e.description[:DESCRIPTION_CHARACTERS]}") for e in self._sample).sum(
            axis=0
        )
        return (1 - np.log1p(having) / np.log(2 + len(self._sample))).astype(np.float32)

    def traits(self, entities: list[Entity]) -> np.ndarray:
        """(entities, TRAIT_DIMENSIONS) Types, and words that many names have ("county", "F.C."), hashed."""
        return (bags(map(_trait_words, entities)) @ self._trait_folding).toarray()

    @cached_property
    def _trait_folding(self) -> sparse.csr_array:
        having = bags(map(_trait_words, self._sample)).sum(axis=0)
        shared = np.flatnonzero(having >= FEWEST_WITH_TRAIT)
        weights = np.log((1 + len(self._sample)) / having[shared])
        signs = np.where(shared // TRAIT_DIMENSIONS % 2, 1, -1)
        return table(shared, shared % TRAIT_DIMENSIONS, weights * signs, (WORD_BUCKETS, TRAIT_DIMENSIONS))
