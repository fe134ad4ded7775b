"""How related two entities are: DSRM, and the measures that its paper compares it with."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy import sparse

from annotation.errors import InputError
from learning.linking.dsrm import Dsrm
from learning.linking.dsrm_inputs import DESCRIPTION_LENGTH, chunks, one_hot, tf_idf, words
from learning.linking.dsrm_pairs import WORD_BUCKETS
from learning.linking.knowledge import KnowledgeBase
from learning.linking.settings import RELATE_METHODS

Rows = Sequence[int] | np.ndarray


class Measure(ABC):
    """Scores pairs of KB rows, alike in both directions. Higher is more related, and 1 is the most."""

    mu = 0.4  # how firmly scores hold to their initial values in a graph of this measure

    def ties(self, rows: Rows) -> np.ndarray:
        """(rows, rows): a graph's weights. Squares, so that many weak ties do not outvote a strong one."""
        return self.matrix(rows, rows).clip(0) ** 2

    def pairs(self, rows_a: Rows, rows_b: Rows) -> np.ndarray:
        """(n,): the score of each of `rows_a` with its counterpart in `rows_b`."""
        a, b = np.asarray(rows_a, int), np.asarray(rows_b, int)
        return np.concatenate([self._pairs(a[chunk], b[chunk]) for chunk in chunks(len(a))])

    def matrix(self, rows_a: Rows, rows_b: Rows) -> np.ndarray:
        """(a, b): the score of each of `rows_a` with each of `rows_b`."""
        return self._matrix(np.asarray(rows_a, int), np.asarray(rows_b, int))

    @abstractmethod
    def _pairs(self, a: np.ndarray, b: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def _matrix(self, a: np.ndarray, b: np.ndarray) -> np.ndarray: ...


class DotProduct(Measure):
    """The cosine for unit vectors, and the number of shared members for sets."""

    def __init__(self, vectors: np.ndarray | sparse.csr_array) -> None:
        self.vectors = vectors

    def _pairs(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return (self.vectors[a] * self.vectors[b]).sum(axis=1)

    def _matrix(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        products = self.vectors[a] @ self.vectors[b].T
        return products if isinstance(products, np.ndarray) else products.toarray()


class TwoStages(DotProduct):
    """DSRM's cosine. A graph also hears the first stage, as the second forgets what no label is about."""

    mu = 0.6

    def __init__(self, kb: KnowledgeBase, dsrm: Dsrm, first_stage: Dsrm) -> None:
        super().__init__(dsrm.vectors(kb))
        self.kb, self.first_stage = kb, first_stage

    @cached_property
    def from_kb(self) -> Measure:
        return DotProduct(self.first_stage.vectors(self.kb))

    def ties(self, rows: Rows) -> np.ndarray:
        return (super().ties(rows) + self.from_kb.ties(rows)) / 2


class GoogleDistance(Measure):
    """1 minus the normalised Google distance between two entities' sets, and 0 where they share nothing."""

    def __init__(self, sets: sparse.csr_array) -> None:
        self.shared = DotProduct(sets.sign())
        self.log_sizes = np.log(np.diff(sets.indptr).clip(1), dtype=np.float32)
        # One more than there are members, so that a set of all of them does not divide by zero.
        self.log_total = np.log(len(np.unique(sets.indices)) + 1, dtype=np.float32)

    def _pairs(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return self._score(self.shared._pairs(a, b), self.log_sizes[a], self.log_sizes[b])

    def _matrix(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return self._score(self.shared._matrix(a, b), self.log_sizes[a, None], self.log_sizes[b])

    def _score(self, shared: np.ndarray, size_a: np.ndarray, size_b: np.ndarray) -> np.ndarray:
        apart = np.maximum(size_a, size_b) - np.log(shared.clip(1))
        return (1 - apart / (self.log_total - np.minimum(size_a, size_b))).clip(0) * (shared > 0)


class DirectLink(Measure):
    """1 for an entity with itself or with a neighbour, else 0."""

    def __init__(self, kb: KnowledgeBase) -> None:
        self.joined = neighbourhoods(kb)

    def _pairs(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return self.joined[a, b] if len(a) else np.empty(0, np.float32)

    def _matrix(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return self.joined[a][:, b].toarray()


class Blend(Measure):
    """A weighted sum of measures."""

    def __init__(self, *parts: tuple[float, Measure]) -> None:
        self.parts = parts

    def _pairs(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return np.sum([weight * part._pairs(a, b) for weight, part in self.parts], axis=0)

    def _matrix(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return np.sum([weight * part._matrix(a, b) for weight, part in self.parts], axis=0)


def neighbourhoods(kb: KnowledgeBase) -> sparse.csr_array:
    """(entities, entities): each entity with its neighbours, so that a direct link counts as shared."""
    return kb.neighbours + sparse.eye_array(len(kb), dtype=np.float32, format="csr")


def knowledge(kb: KnowledgeBase) -> sparse.csr_array:
    """(entities, terms): DSRM's four inputs, as whole entities, relations, types and words."""
    terms = (
        [
            *words(f"{entity.name} {entity.description[:DESCRIPTION_LENGTH]}"),
            *{f"relation {fact.relation}" for fact in entity.facts},
            *(f"type {name}" for name in entity.types),
        ]
        for entity in kb.entities
    )
    return sparse.hstack([neighbourhoods(kb), one_hot(terms, "term", WORD_BUCKETS)], format="csr")


def measure(method: str, kb: KnowledgeBase, dsrm: Dsrm | None) -> Measure:
    """`method` is one of `RELATE_METHODS`. Only best and dsrm need the model."""
    if method not in RELATE_METHODS:
        raise InputError(f"There is no method {method!r}. Choose from {', '.join(RELATE_METHODS)}.")
    if method == "milne-witten":
        return GoogleDistance(neighbourhoods(kb))
    if method == "ngd":
        return GoogleDistance(knowledge(kb))
    if method == "vsp":
        return DotProduct(tf_idf(knowledge(kb)))
    if dsrm is None:
        raise InputError(f"The method {method} needs a trained model. Train the project first.")
    learnt = TwoStages(kb, dsrm, dsrm.first_stage) if dsrm.first_stage else DotProduct(dsrm.vectors(kb))
    if method == "dsrm":
        return learnt
    return Blend((0.6, learnt), (0.3, measure("vsp", kb, dsrm)), (0.1, DirectLink(kb)))
