"""Turns a plain table of (item, worker, label) rows into one label for each item, and rates the workers."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
from scipy.special import betaincinv

from annotation.consensus.kinds import INTERVAL, Floats
from annotation.errors import InputError
from annotation.records import Answer, Mention, Outcome
from learning.crowd.confusion import Model
from learning.crowd.decl import CrowdFeatures, decl_distributions, fit_crowd_features
from learning.crowd.labels import Labels, Row

DECL_DIMENSIONS = 32


@dataclass(frozen=True, slots=True)
class WorkerRating:
    worker: str
    answers: int
    reliability: float  # the chance of a right answer, judged on items that others answered too
    low: float  # with `high`, its 90% interval
    high: float
    alpha: float  # DeCL's


@dataclass
class Aggregation:
    """`items`, `labels` and `confidences` run side by side, sorted by item."""

    items: list[str]
    labels: list[str]
    confidences: list[float]
    _table: Labels
    _chances: Floats  # (options,)

    def workers(self) -> list[WorkerRating]:
        """Sorted by worker. It fits DeCL for α, which takes longer than the labels did."""
        table = self._table
        shared = table.overlap[table.item] > 1
        right = np.bincount(table.worker, self._chances[table.option] * shared) + 1
        trials = np.bincount(table.worker, shared) + 2
        low, high = (betaincinv(right, trials - right, level).tolist() for level in INTERVAL)
        answers, reliability = np.bincount(table.worker).tolist(), (right / trials).tolist()
        alpha = _decl_features(_mentions(table)).alpha
        return [
            WorkerRating(name, answers[number], reliability[number], low[number], high[number], alpha[number])
            for number, name in enumerate(table.workers)
        ]


def _mentions(table: Labels) -> list[Mention]:
    """The items as DeCL sees them: each shows the shared labels and those that it was given."""
    names, shared = _option_names(table), [str(label) for label in table.shared.tolist()]
    shown = [
        list({*shared, *names[start : start + length]})
        for start, length in zip(table.options.starts.tolist(), table.options.lengths.tolist(), strict=True)
    ]
    mentions = [Mention(0, 0) for _ in table.items]
    for item, worker, option in np.column_stack([table.item, table.worker, table.option]).tolist():
        mentions[item].answers.append(Answer(worker, shown[item], Outcome.ENTITY, names[option]))
    return mentions


def _option_names(table: Labels) -> list[str]:
    """Labels go by their numbers, so that an empty one is not taken for NIL."""
    return [str(label) for label in table.option_label.tolist()]


def _decl_features(mentions: list[Mention]) -> CrowdFeatures:
    return fit_crowd_features(mentions, DECL_DIMENSIONS)


def _result(table: Labels, chances: Floats, confidences: Floats | None = None) -> Aggregation:
    winners = table.winners(chances)
    labels = [table.labels[label] for label in table.option_label[winners].tolist()]
    confidences = chances[winners] if confidences is None else confidences
    return Aggregation(table.items, labels, confidences.tolist(), table, chances)


def _best(table: Labels) -> Aggregation:
    model = Model(table)
    belief = model.fit()
    return _result(table, belief.options, model.confidences(belief, table.winners(belief.options)))


def _majority(table: Labels) -> Aggregation:
    return _result(table, table.vote_shares())


def _decl(table: Labels) -> Aggregation:
    mentions = _mentions(table)
    distributions = decl_distributions(mentions, _decl_features(mentions))
    options = zip(table.option_item.tolist(), _option_names(table), strict=True)
    return _result(table, np.array([distributions[item][name] for item, name in options]))


METHODS: dict[str, Callable[[Labels], Aggregation]] = {"best": _best, "majority": _majority, "decl": _decl}


def aggregate(rows: Iterable[Row], method: str = "best") -> Aggregation:
    """The result does not depend on the order of the rows, and a repeated row counts once."""
    if method not in METHODS:
        raise InputError(f"There is no method {method!r}. Choose from: {', '.join(METHODS)}.")
    rows = list(rows)
    if not rows:
        raise InputError("There are no answers to aggregate.")
    return METHODS[method](Labels(rows))
