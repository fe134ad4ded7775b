"""What each mention may turn out to be, as flat rows, and the likelihood of its label over them."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from annotation.consensus.table import UNLISTED_ENTITIES, Runs
from annotation.records import NIL, Distribution
from learning.linking.arrays import cells, table
from learning.linking.corpus import CERTAIN
from learning.linking.knowledge import KnowledgeBase

ALWAYS_LISTED, MOST_LISTED, LEAST_LISTED = 10, 30, 1e-4  # two counts and a probability
LEAST_PROBABILITY = 1e-12

Columns = dict[str, np.ndarray]  # features by name, each (options,)


class Options:
    """A run of rows for each mention: its candidates, then NIL, then all unlisted entities as one."""

    def __init__(self, candidates: sparse.csr_array) -> None:
        """`candidates` is (mentions, width), not 0 where the entity is a candidate."""
        count, self.width = candidates.shape
        always = np.tile([self.width - 2, self.width - 1], count)
        marks = abs(candidates) + table(
            np.arange(count).repeat(2), always, np.ones(2 * count), candidates.shape
        )
        marks.sum_duplicates()
        self.runs = Runs(np.diff(marks.indptr))
        self.mention = self.runs.spread(np.arange(count))
        self.column = marks.indices.astype(np.int64)
        self.nil, self.unlisted = self.column == self.width - 2, self.column == self.width - 1
        self.listed = self.column < self.width - 2
        # The KB rows of the distinct candidates. Tables over them end with rows for NIL and the unlisted.
        distinct, self.place = np.unique(self.column, return_inverse=True)
        self.entities = distinct[:-2]

    def __len__(self) -> int:
        return len(self.column)

    def read(self, matrix: sparse.csr_array, row_of: np.ndarray | None = None) -> np.ndarray:
        """(options,) from a (rows, width) matrix. `row_of` gives each mention's row, if not its own."""
        return cells(matrix, self.mention if row_of is None else row_of[self.mention], self.column)

    def matrix(self, values: np.ndarray) -> sparse.csr_array:
        """(mentions, width) from (options,)"""
        kept = values != 0
        return table(
            self.mention[kept], self.column[kept], values[kept], (len(self.runs.lengths), self.width)
        )

    def numbers(self) -> sparse.csr_array:
        """(mentions, width) Each option's row, counted from 1."""
        rows = np.arange(1, len(self) + 1), self.column, np.append(self.runs.starts, len(self))
        return sparse.csr_array(rows, (len(self.runs.lengths), self.width))

    def of_entities(self, values: np.ndarray | Sequence[float]) -> np.ndarray:
        """(options,) from (entities,), with 0 for NIL and the unlisted."""
        return np.append(values, [0, 0])[self.place]

    def of_candidates(self, values: np.ndarray | Sequence[float]) -> np.ndarray:
        """(options,) from one value for each listed option."""
        column = np.zeros(len(self), np.float32)
        column[self.listed] = values
        return column

    def behind_best(self, values: np.ndarray) -> np.ndarray:
        """How far each candidate's value falls short of the highest among the mention's candidates."""
        best = self.runs.spread(self.runs.max(np.where(self.listed, values, values.min(initial=0))))
        return np.where(self.listed, values - best, 0)

    def log_softmax(self, scores: np.ndarray) -> np.ndarray:
        return np.log(self.runs.softmax(scores.astype(float)) + LEAST_PROBABILITY)

    def likelihood(self, log_evidence: sparse.csr_array) -> np.ndarray:
        """(options,) from (mentions, width), scaled so that each mention's highest is 1."""
        gain = log_evidence.astype(float)
        gain.data = np.expm1(gain.data.clip(-CERTAIN, CERTAIN))
        result = 1 + self.read(gain)
        beyond = gain - gain * self.matrix(np.ones(len(self)))
        sharing = np.maximum(UNLISTED_ENTITIES, 2 * (beyond != 0).sum(axis=1))
        result[self.unlisted] = 1 + beyond.sum(axis=1) / sharing
        return result / self.runs.spread(self.runs.max(result))

    def distributions(self, kb: KnowledgeBase, probabilities: np.ndarray) -> list[Distribution]:
        order = np.lexsort((-probabilities, self.unlisted, self.mention))
        rank = np.arange(len(self)) - self.runs.spread(self.runs.starts)
        kept = rank < np.where(probabilities[order] < LEAST_LISTED, ALWAYS_LISTED, MOST_LISTED)
        order = order[(kept | self.nil[order]) & ~self.unlisted[order]]
        ids = [*(kb.entities[row].id for row in self.entities), NIL]
        results: list[Distribution] = [{} for _ in self.runs.lengths]
        rows = (self.mention[order].tolist(), self.place[order].tolist(), probabilities[order].tolist())
        for mention, place, probability in zip(*rows, strict=True):
            results[mention][ids[place]] = probability
        return results


def fit_weights(
    runs: Runs, base: np.ndarray, features: np.ndarray, likelihood: np.ndarray, precision: float
) -> np.ndarray:
    """The weights of (options, features) that, added to `base`, best explain the labels.

    They maximise the marginal likelihood under a normal prior around 0.
    """
    from scipy import optimize  # linking starts sooner without it

    def beliefs(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Before the labels, and together with them."""
        belief = runs.softmax(base + features @ weights)
        return belief, belief * likelihood + LEAST_PROBABILITY**2

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        belief, joint = beliefs(weights)
        total = -np.log(runs.sum(joint)).sum() + precision * weights @ weights / 2
        return total, (belief - runs.normalise(joint)) @ features + precision * weights

    def covariance(belief: np.ndarray) -> np.ndarray:
        weighted = features.T * belief
        means = runs.sum(weighted)
        return weighted @ features - means @ means.T

    def curvature(weights: np.ndarray) -> np.ndarray:
        belief, joint = beliefs(weights)
        return covariance(belief) - covariance(runs.normalise(joint)) + precision * np.eye(len(weights))

    start = np.zeros(features.shape[1])
    return optimize.minimize(loss, start, jac=True, hess=curvature, method="trust-exact", tol=0.01).x
