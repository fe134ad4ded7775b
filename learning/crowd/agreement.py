"""How far workers agree with each other, where they answered the same items."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import krippendorff
import numpy as np

LEAST_OVERLAP = 10  # items with two answers or more
MOST_LABELS = 8  # on one item; the answers with rarer ones are left out


@dataclass(frozen=True, slots=True)
class Agreement:
    overlap: int  # items with two answers or more
    raw: float | None = None  # the share of pairs of answers to an item that agree, averaged over items
    alpha: float | None = None  # Krippendorff's, for nominal labels
    reason: str = ""  # why a figure is None


def agreement(items: Iterable[Iterable[str]]) -> Agreement:
    """The agreement among the labels that each item was given, one label for each worker."""
    tallies = [dict(Counter(sorted(labels)).most_common(MOST_LABELS)) for labels in items]
    tallies = [tally for tally in tallies if sum(tally.values()) > 1]
    if len(tallies) < LEAST_OVERLAP:
        reason = f"Too little overlap: agreement needs {LEAST_OVERLAP} items with two answers or more."
        return Agreement(len(tallies), reason=reason)

    by_rank = np.zeros((len(tallies), max(map(len, tallies))), np.int32)
    by_label: Counter[str] = Counter()
    for row, tally in zip(by_rank, tallies, strict=True):
        row[: len(tally)] = list(tally.values())
        by_label.update(tally)
    answers = by_rank.sum(axis=1)
    raw = float(((by_rank * (by_rank - 1.0)).sum(axis=1) / (answers * (answers - 1.0))).mean())
    if len(by_label) == 1:
        return Agreement(len(tallies), raw, reason="Only one label occurs, so chance explains all agreement.")
    return Agreement(len(tallies), raw, _alpha(by_rank, np.array(list(by_label.values()))))


def _alpha(by_rank: np.ndarray, by_label: np.ndarray) -> float:
    """Alpha from each item's label counts (items, ranks) and each label's total (labels,).

    The library needs items × labels² of memory, so it is given each label's rank within its item. That
    keeps the observed disagreement; the disagreement expected by chance is then put back.
    """
    if by_rank.shape[1] == 1:
        return 1.0
    ranked = krippendorff.alpha(value_counts=by_rank, level_of_measurement="nominal")
    return float(1 - (1 - ranked) * _unequal_pairs(by_rank.sum(axis=0)) / _unequal_pairs(by_label))


def _unequal_pairs(totals: np.ndarray) -> float:
    return float(totals.sum()) ** 2 - float(np.square(totals, dtype=float).sum())
