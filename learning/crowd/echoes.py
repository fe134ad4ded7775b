"""Workers who agree far beyond chance tend to share their mistakes too, so each of them counts for less."""

import numpy as np
from scipy.sparse import csr_array

from annotation.consensus.kinds import Floats, Indexes
from learning.crowd.labels import Labels

MOST_COMPARED = 500  # the busiest workers; the others overlap too little to tell
SKILL_ROUNDS = 30
TINY = 1e-9


def echoes(labels: Labels, power: float, prior: float) -> Floats:
    """(workers,) How many colleagues echo the worker on a typical item.

    A colleague counts as Cohen's κ with the worker, shrunk by `prior` imagined items and raised to `power`
    so that slight agreement counts for little. Where independent skills explain who agrees with whom,
    nobody is an echo: two experts among guessers keep their weight. That is tested on classes, since the
    chance of agreeing on a rare label is not known.
    """
    found, answers = np.zeros(len(labels.workers)), np.bincount(labels.worker)
    if labels.classes == 1:
        return found
    busiest = np.argsort(-answers, kind="stable")[:MOST_COMPARED]
    column = np.full(len(answers), -1)
    column[busiest] = np.arange(len(busiest))
    kept = np.flatnonzero(column[labels.worker] >= 0)
    worker, option, vote = column[labels.worker[kept]], labels.option[kept], labels.vote[kept].astype(float)
    item, said, votes = labels.option_item[option], labels.option_class[option], np.bincount(worker, vote)

    def in_common(keys: Indexes) -> Floats:
        """(workers, workers) Pairs of votes with the same key."""
        given = csr_array((vote, (keys, worker)))
        return (given.T @ given).toarray() * (1 - np.eye(len(busiest)))

    items, pairs = in_common(item), np.outer(votes, votes)
    by_chance = in_common(labels.option_label[option]) / pairs
    kappa = np.maximum(in_common(option) - by_chance * items, 0) / ((1 - by_chance) * items + prior)
    closeness = kappa**power * items
    residuals = _squared_residuals(items, in_common(item * labels.classes + said), in_common(said) / pairs)
    misfit = (closeness * residuals).sum() / (closeness.sum() + TINY)
    found[busiest] = closeness.sum(axis=1) / votes * np.clip(misfit - 1, 0, 1)
    return found


def _squared_residuals(items: Floats, agreed: Floats, by_chance: Floats) -> Floats:
    """(workers, workers) How far each pair's agreement is from that of independent workers; 1 is usual.

    The κ of two independent workers is the product of their skills, which least squares finds.
    """
    weighted_kappa = (agreed - by_chance * items) / (1 - by_chance + TINY)
    skill = np.full(len(items), 0.5)
    for _ in range(SKILL_ROUNDS):
        skill = (skill + np.clip((weighted_kappa @ skill + 0.5) / (items @ skill**2 + 1), 0, 1)) / 2
    expected = np.clip(by_chance + (1 - by_chance) * np.outer(skill, skill), 0.02, 0.98)
    return (agreed - expected * items) ** 2 / (items * expected * (1 - expected) + TINY)
