"""Mentions and their answers laid out as flat arrays, so that one mention and a whole study share the code.

An *option* is one possible truth of one item: an entity, NIL, or all unlisted entities together. The items
of a group have the same options, and a *slot* is what those share. A *cell* pairs an answer with an option
of its item.
"""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np

from annotation.consensus.kinds import Floats, Indexes
from annotation.records import NIL, Answer, Distribution, Outcome


@dataclass(slots=True)
class Item:
    """A mention as the worker model sees it. A group of items has one name in one document."""

    prior: Distribution  # may be empty
    answers: list[Answer]
    gold: str | None = None
    linked: bool = False  # the prior is a linker's; otherwise it is the candidates' own, without NIL


# Every item's options start with these two.
UNLISTED_PLACE, NIL_PLACE = 0, 1
NOWHERE = -1
ABSENT = -1.0  # the stated prior of an option that the item's prior does not list

UNLISTED_ENTITIES = 20  # the unlisted mass is thought of as shared by this many entities
DEFAULT_NIL = 0.15
# No prior is taken at its word when it leaves nothing for a surprise.
LEAST_PRIOR = 1e-5
LEAST_UNLISTED_LINKED, LEAST_UNLISTED_RAW = 0.001, 0.05
# The straight pieces of a recalibration: of high, middle and low log-probabilities, then of a favourite's
# small, large and huge lead in log-odds.
CURVE_PIECES = np.array([[-1.5, -4, -np.inf, 0, 1.5, 3], [np.inf, -1.5, -4, 1.5, 3, np.inf]])[:, :, None]


def sum_by(keys: Indexes, values: Floats, size: int) -> Floats:
    """(size,) The sum of the values that have each key."""
    return np.asarray(np.bincount(keys, values, size), dtype=float)


class Runs:
    """Cuts the last axis of flat arrays into consecutive runs, none of them empty."""

    def __init__(self, lengths: Sequence[int] | Indexes) -> None:
        self.lengths = np.asarray(lengths, dtype=np.intp)
        self.starts = self.lengths.cumsum() - self.lengths
        self.size = int(self.lengths.sum())

    def sum(self, values: Floats) -> Floats:
        return np.add.reduceat(values, self.starts, axis=-1)

    def max(self, values: Floats) -> Floats:
        return np.maximum.reduceat(values, self.starts, axis=-1)

    def spread(self, values: np.ndarray) -> np.ndarray:
        """Repeats each run's value over the run."""
        return values.repeat(self.lengths, axis=-1)

    def normalise(self, values: Floats) -> Floats:
        return values / self.spread(self.sum(values))

    def softmax(self, scores: Floats) -> Floats:
        return self.normalise(np.exp(scores - self.spread(self.max(scores))))

    def count_from(self, firsts: Indexes) -> Indexes:
        """Numbers each run's members, starting at its entry in `firsts`."""
        return np.arange(self.size) + self.spread(firsts - self.starts)


def _places(group: Sequence[Item]) -> dict[str, int]:
    """The place among the group's options of NIL and of every entity that the group names."""
    names: set[str | None] = set()
    for item in group:
        names.update(item.prior, [item.gold])
        for answer in item.answers:
            names.update(answer.shown, [answer.entity])
    entities = sorted(filter(None, names))
    return {name: place for place, name in enumerate([NIL, *entities], NIL_PLACE)}


def _curve_features(options: Runs, prior: Floats, share: Floats, unlisted: np.ndarray) -> Floats:
    """(8, options) What `Crowd`'s curves weigh. Slopes of 1 and biases of 0 leave a prior as it is.

    A favourite's lead has slopes of its own. Most answers are about unsure mentions, and what they show
    of those must not make the sure ones surer: only audits can tell how often a sure linker is wrong.
    """
    chance = options.normalise(prior * share)
    own_lead = np.log(np.maximum(chance / (1 - chance), 1))
    behind = np.log(prior) + options.spread(options.max(own_lead)) - own_lead
    is_nil = np.zeros(options.size)
    is_nil[options.starts + NIL_PLACE] = 1
    values, (low, high) = np.array([behind, behind, behind, own_lead, own_lead, own_lead]), CURVE_PIECES
    return np.vstack([np.minimum(np.maximum(values, low), high), is_nil, unlisted])


class Table:
    """Groups of items, none of them empty."""

    def __init__(self, groups: Sequence[Sequence[Item]]) -> None:
        group_places = [_places(group) for group in groups]
        self.items = list(chain.from_iterable(groups))
        self.places = [places for places, group in zip(group_places, groups, strict=True) for _ in group]
        self.groups = Runs([len(group) for group in groups])  # over items
        self.slots = Runs([len(places) + 1 for places in group_places])  # a run for each group
        self.options = Runs(self.groups.spread(self.slots.lengths))  # a run for each item
        self.has_siblings = len(self.items) > len(groups)
        self._read_priors()

    def _read_priors(self) -> None:
        stated: list[float] = []
        for item, places in zip(self.items, self.places, strict=True):
            stated.append(ABSENT)
            stated += [item.prior.get(name, ABSENT) for name in places]
        options, prior = self.options, np.array(stated)
        nil = options.starts + NIL_PLACE
        linked = np.array([item.linked for item in self.items])
        unlisted = prior < 0
        prior[unlisted] = 0
        total = options.sum(prior)
        prior /= options.spread(np.maximum(total, 1))
        prior[nil[unlisted[nil]]] = DEFAULT_NIL
        unlisted[nil] = False
        rest = np.maximum(1 - total, np.where(linked, LEAST_UNLISTED_LINKED, LEAST_UNLISTED_RAW))
        prior = np.where(unlisted, options.spread(rest), prior + LEAST_PRIOR)

        # An entity that only an answer or a sibling names takes its share of the unlisted mass.
        named = options.sum(unlisted.astype(float)) - 1
        each = 1 / np.maximum(UNLISTED_ENTITIES, 2 * named)
        share = np.where(unlisted, options.spread(each), 1)
        share[options.starts] = 1 - named * each

        self.features = _curve_features(options, prior, share, unlisted)
        self.log_share = np.log(share)
        self.linked = linked
        self.appeal = np.sqrt(prior * share)  # how much each option draws a worker who does not know

    @cached_property
    def slot(self) -> Indexes:
        """(options,)"""
        return self.options.count_from(self.groups.spread(self.slots.starts))

    @cached_property
    def allowed(self) -> Floats:
        """(options,) 0 for the options that gold rules out, otherwise 1."""
        allowed = np.ones(self.options.size)
        for item, places, start in zip(self.items, self.places, self.options.starts.tolist(), strict=True):
            if item.gold is not None:
                allowed[start : start + len(places) + 1] = 0
                allowed[start + places[item.gold]] = 1
        return allowed


OUTCOME_CODES = {outcome: code for code, outcome in enumerate(Outcome)}


def count_others(keys: Sequence[Hashable]) -> Floats:
    """How many of the other keys equal each one."""
    counts = Counter(keys)
    return np.array([counts[key] for key in keys]) - 1.0


class Votes:
    """The answers of a table that has some, in the order of its items."""

    def __init__(self, table: Table) -> None:
        self.answers = [answer for item in table.items for answer in item.answers]
        rows, shown_cells, start = [], [], 0
        for number, (item, places) in enumerate(zip(table.items, table.places, strict=True)):
            for answer in item.answers:
                shown = [start + places[name] for name in answer.shown]
                chosen = start + places[answer.entity or NIL]
                mark = start + places[answer.suggestion] if answer.suggestion in answer.shown else NOWHERE
                rows.append(
                    (number, OUTCOME_CODES[answer.outcome], chosen, shown[0] if shown else NOWHERE, mark)
                )
                shown_cells += shown
                start += len(places) + 1
        # (answers,) `chosen` and `mark` are cells; an answer that names no entity has chosen NIL's.
        self.item, outcome, self.chosen, first, self.mark = np.array(rows).T
        self.cells = cells = Runs(table.options.lengths[self.item])  # a run for each answer
        self.option = cells.count_from(table.options.starts[self.item])  # (cells,)
        self.nil = cells.starts + NIL_PLACE
        self.shown = np.zeros(cells.size)
        self.shown[shown_cells] = 1
        self.group = table.groups.spread(np.arange(len(table.groups.lengths)))[self.item].tolist()
        # (answers,) How many more times the worker made the same choice in the same group.
        self.repeats = count_others(
            [(group, a.worker, a.entity) for group, a in zip(self.group, self.answers, strict=True)]
        )

        # (answers,) 1 or 0
        named, self.none, self.not_in_kb, self.unsure, self.bad_span = np.eye(len(Outcome))[:, outcome]
        self.picked = named * self.shown[self.chosen]
        self.searched = named - self.picked
        self.marked = (self.mark != NOWHERE).astype(float)
        self.took_mark = named * (self.chosen == self.mark)
        self.took_first = named * (self.chosen == first)
        self.count = cells.sum(self.shown)

        # The chance of this pick for one who picks among the shown by their appeal (answers,); and for one
        # who picks among the wrong ones only, by appeal or evenly (cells,).
        appeal = table.appeal[self.option] * self.shown
        picked_appeal, all_appeal = self.picked * appeal[self.chosen], cells.sum(appeal)
        self.likely_pick = picked_appeal / np.maximum(all_appeal, LEAST_PRIOR)
        others = cells.spread(self.count) - self.shown
        self.has_wrong = others > 0
        self.likely_wrong = cells.spread(picked_appeal) / np.maximum(
            cells.spread(all_appeal) - appeal, LEAST_PRIOR
        )
        self.even_wrong = cells.spread(self.picked) / np.maximum(others, 1)
