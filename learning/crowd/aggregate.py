"""Turns a table of answers into one label for each item, and rates the workers."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from annotation.consensus.kinds import INTERVAL, Floats
from annotation.records import Answer, Mention, Outcome
from learning.crowd.confusion import DEFAULTS, Constants, Model
from learning.crowd.decl import VOTE_DIMENSIONS, crowd_votes, fit_crowd_features
from learning.crowd.labels import Labels


class WorkerRating(NamedTuple):
    worker: str
    answers: int
    reliability: float  # the chance of a right answer
    low: float  # with `high`, its 90% interval
    high: float
    alpha: float | None  # DeCL's; None for a worker who never made a choice


@dataclass
class Aggregation:
    """`items`, `labels` and `confidences` run side by side, sorted by item."""

    items: list[str]
    labels: list[str]
    confidences: list[float]
    workers: Callable[[], list[WorkerRating]]  # sorted by worker; DeCL's α takes longer than the labels did


def alphas(mentions: list[Mention]) -> dict[int, float]:
    return fit_crowd_features(mentions, VOTE_DIMENSIONS).alpha


def _ratings(table: Labels, chances: Floats) -> list[WorkerRating]:
    """Workers are judged only on items that have gold, or that others answered too."""
    from scipy.special import betaincinv  # slow to import, and seldom needed

    judged = table.answers.sum(table.vote) > 1.5
    judged[table.option_item[table.gold]] = True
    counted = table.vote * judged[table.item]
    right = np.bincount(table.worker, chances[table.option] * counted) + 1
    trials = np.bincount(table.worker, counted) + 2
    low, high = (betaincinv(right, trials - right, level).tolist() for level in INTERVAL)
    answers, reliability = np.bincount(table.worker).tolist(), (right / trials).tolist()
    alpha = alphas(_mentions(table))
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
    for item, worker, option in zip(table.item.data, table.worker.data, table.option.data, strict=True):
        mentions[item].answers.append(Answer(worker, shown[item], Outcome.ENTITY, names[option]))
    for option in table.gold.tolist():
        mentions[table.option_item[option]].gold = names[option]
    return mentions


def _option_names(table: Labels) -> list[str]:
    """Labels go by their numbers, so that an empty one is not taken for NIL."""
    numbers = list(map(str, range(len(table.labels))))
    return [numbers[label] for label in table.option_label.tolist()]


def _result(table: Labels, chances: Floats, confidences: Floats | None = None) -> Aggregation:
    winners = table.winners(chances)
    labels = list(map(table.labels.__getitem__, table.option_label[winners].tolist()))
    confidences = chances[winners] if confidences is None else confidences
    return Aggregation(table.items, labels, confidences.tolist(), lambda: _ratings(table, chances))


def best(table: Labels, constants: Constants = DEFAULTS) -> Aggregation:
    model = Model(table, constants)
    belief = model.fit()
    return _result(table, belief.options, model.confidences(belief, table.winners(belief.options)))


def majority(table: Labels) -> Aggregation:
    return _result(table, table.vote_shares())


def decl(table: Labels) -> Aggregation:
    distributions = crowd_votes(_mentions(table))
    options = zip(table.option_item.tolist(), _option_names(table), strict=True)
    return _result(table, table.with_gold(np.array([distributions[item][name] for item, name in options])))


METHODS: dict[str, Callable[[Labels], Aggregation]] = {"best": best, "majority": majority, "decl": decl}
