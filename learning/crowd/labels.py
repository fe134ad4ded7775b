"""A plain table of (item, worker, label) rows as arrays, in an order that does not depend on the rows'."""

from collections.abc import Sequence
from itertools import count
from operator import itemgetter

import numpy as np

from annotation.consensus.kinds import Floats, Indexes
from annotation.consensus.table import Runs

Row = tuple[str, str, str]

# A label is shared when it is among the most widespread and occurs on this share of the items.
MOST_SHARED, LEAST_SHARE = 12, 0.02


def _number(rows: Sequence[Row], column: int) -> tuple[list[str], Indexes]:
    """A column's distinct values in order, and each row's position among them."""
    first_rows: dict[str, int] = {}
    values = map(itemgetter(column), rows)
    first_row = np.fromiter(map(first_rows.setdefault, values, count()), np.intp, len(rows))
    names = sorted(first_rows)
    positions = np.empty(len(rows), np.intp)
    positions[[first_rows[name] for name in names]] = np.arange(len(names))
    return names, positions[first_row]


class Labels:
    """At least one row. An *option* is a label that an item was given. A repeated row counts once.

    Each shared label is a *class* of its own. All other labels are *rare*, and make up the last class.
    """

    def __init__(self, rows: Sequence[Row]) -> None:
        self.items, item = _number(rows, 0)
        self.workers, worker = _number(rows, 1)
        self.labels, label = _number(rows, 2)
        pairs, option = np.unique(item * len(self.labels) + label, return_inverse=True)
        keys = np.sort(option * len(self.workers) + worker)
        keys = keys[np.append(True, keys[1:] != keys[:-1])]

        self.option_item, self.option_label = np.divmod(pairs, len(self.labels))  # (options,)
        self.option, self.worker = np.divmod(keys, len(self.workers))  # (answers,)
        self.item = self.option_item[self.option]  # (answers,)
        self.options = Runs(np.bincount(self.option_item))  # a run for each item
        self.overlap = np.bincount(self.item)  # (items,) answers

        spread = np.bincount(self.option_label)
        widest = np.argsort(-spread, kind="stable")[:MOST_SHARED]
        few = len(self.labels) <= MOST_SHARED
        self.shared = widest[few | (spread[widest] > max(2, LEAST_SHARE * len(self.items)))]
        classes = np.full(len(self.labels), len(self.shared))
        classes[self.shared] = np.arange(len(self.shared))
        self.option_class = classes[self.option_label]
        self.classes = int(classes.max()) + 1

    def vote_shares(self) -> Floats:
        """(options,) Each option's share of its item's answers."""
        return self.options.normalise(np.bincount(self.option).astype(float))

    def winners(self, scores: Floats) -> Indexes:
        """(items,) The option with the highest score; in a tie, the one whose label sorts first."""
        best = np.flatnonzero(scores == self.options.spread(self.options.max(scores)))
        return best[np.searchsorted(best, self.options.starts)]
