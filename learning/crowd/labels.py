"""A plain table of (item, worker, label) rows as arrays, in an order that does not depend on the rows'."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from annotation.consensus.kinds import Floats, Indexes
from annotation.consensus.table import Runs
from annotation.errors import InputError
from annotation.formats.columns import Column, column_of, columns_of

# A label is shared when it is among the most widespread and occurs on this share of the items.
MOST_SHARED, LEAST_SHARE = 12, 0.02


def _starts_run(keys: Indexes) -> np.ndarray:
    return np.append(True, keys[1:] != keys[:-1])


class Labels:
    """Answers, sorted by item. An *option* is a label that an item was given, by a worker or as gold.

    Each shared label is a *class* of its own. All other labels are *rare*, and make up the last class.
    A repeated row counts once, and a worker's different labels for one item share one vote.
    """

    def __init__(self, item: Column, worker: Column, label: Column, gold: Mapping[str, str] | None = None):
        self.items, self.workers = item.values, worker.values
        known = [number for number, name in enumerate(self.items) if name in gold] if gold else []
        given, true = label.codes, np.empty(0, np.intp)
        if gold:
            label = column_of([*label.values, *(gold[self.items[number]] for number in known)])
            given, true = label.codes[given], label.codes[len(label.codes) - len(known) :]
        self.labels = label.values

        # Gold is laid out as the answers of one more worker, who is then left out.
        labels, workers = len(self.labels), len(self.workers) + 1
        if len(self.items) * labels * workers >= 2**63:
            raise InputError("The table has too many distinct items, workers and labels. Split it.")
        answered = (item.codes * labels + given) * workers + worker.codes
        trusted = (np.array(known, np.intp) * labels + true) * workers + workers - 1
        keys = np.sort(np.concatenate([answered, trusted]))
        pairs, who = np.divmod(keys[_starts_run(keys)], workers)
        is_new, is_answer = _starts_run(pairs), who < workers - 1
        option = is_new.cumsum() - 1

        self.option_item, self.option_label = np.divmod(pairs[is_new], labels)  # (options,)
        self.options = Runs(np.bincount(self.option_item))  # a run for each item
        self.gold = option[~is_answer]  # the options that are known to be true
        self.option, self.worker = option[is_answer], who[is_answer]  # (answers,)
        self.item = self.option_item[self.option]  # (answers,)
        self.answers = Runs(np.bincount(self.item))  # a run for each item
        self.vote = self._votes()
        self.repeated_rows = len(answered) - len(self.option)
        self._find_classes()

    @classmethod
    def of(cls, rows: Iterable[Sequence[str]], gold: Mapping[str, str] | None = None) -> "Labels":
        """From at least one row."""
        item, worker, label = columns_of(rows, 3)
        return cls(item, worker, label, gold)

    def _votes(self) -> np.ndarray:
        """(answers,) Each answer's share of its worker's vote on the item."""
        voters = self.item * len(self.workers) + self.worker
        if _starts_run(np.sort(voters)).all():
            return np.ones(len(voters), np.float32)
        _, voter, labels = np.unique(voters, return_inverse=True, return_counts=True)
        return (1 / labels).astype(np.float32)[voter]

    def _find_classes(self) -> None:
        spread = np.bincount(self.option_label)
        widest = np.argsort(-spread, kind="stable")[:MOST_SHARED]
        few = len(self.labels) <= MOST_SHARED
        self.shared = widest[few | (spread[widest] > max(2, LEAST_SHARE * len(self.items)))]
        classes = np.full(len(self.labels), len(self.shared))
        classes[self.shared] = np.arange(len(self.shared))
        self.option_class = classes[self.option_label]
        self.classes = int(classes.max()) + 1

    def by_option(self, values: np.ndarray) -> Floats:
        """(options,) The sum of the answers' values."""
        return np.asarray(np.bincount(self.option, values, self.options.size), float)

    def with_gold(self, chances: Floats) -> Floats:
        """(options,) The chances, made certain where there is gold."""
        is_open = np.ones(len(self.items))
        is_open[self.option_item[self.gold]] = 0
        chances = chances * self.options.spread(is_open)
        chances[self.gold] = 1
        return chances

    def vote_shares(self) -> Floats:
        """(options,) Each option's share of its item's votes."""
        return self.with_gold(self.options.normalise(self.by_option(self.vote)))

    def winners(self, scores: Floats) -> Indexes:
        """(items,) The option with the highest score; in a tie, the one whose label sorts first."""
        best = np.flatnonzero(scores == self.options.spread(self.options.max(scores)))
        return best[_starts_run(self.option_item[best])]
