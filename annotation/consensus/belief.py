"""From priors and answers to a belief about each mention, and from that to a judgement of each answer."""

from functools import cached_property

import numpy as np

from annotation.consensus.behaviour import eager, guessing, knowing, mistaken
from annotation.consensus.kinds import FOLLOWS, INFORMED, KINDS, KNOWS, Crowd, Floats
from annotation.consensus.table import NIL_PLACE, UNLISTED_PLACE, Table, Votes, sum_by
from annotation.records import Consensus

TINY = 1e-30  # keeps a quotient finite where hundreds of answers rule an option out


def recalibrated(crowd: Crowd, table: Table) -> Floats:
    """(options,) The priors, trusted as far as the answers so far have borne them out."""
    by_linker, by_candidates = np.array([crowd.linker_curve, crowd.candidate_curve]) @ table.features
    scores = np.where(table.options.spread(table.linked), by_linker, by_candidates)
    return table.options.softmax(scores + table.log_share)


class Siblings:
    """How the evidence on the items of a group passes between them.

    The group's name has an entity drawn from the mean of the priors, which an item adopts with probability
    `tie` as far as its own prior allows. Without evidence every item thus keeps its prior: a linker that
    says the same thing about ten mentions is not ten witnesses. The evidence on an item is `own` if it
    stands apart and `pooled` if it adopts the name's entity.
    """

    def __init__(self, table: Table, tie: float, prior: Floats, own: Floats, pooled: Floats) -> None:
        self._table, self._pooled = table, pooled
        options, slot = table.options, table.slot
        name_prior = table.slots.normalise(sum_by(slot, prior, table.slots.size))
        self._adopts = adopts = tie * np.minimum(1, prior / name_prior[slot])
        self._apart = options.normalise(prior - adopts * name_prior[slot]) * own
        self._message = np.log(adopts * pooled + (1 - adopts) * options.spread(options.sum(self._apart)))
        self._name_scores = np.log(name_prior) + sum_by(slot, self._message, table.slots.size)

    def posterior(self) -> Floats:
        """(options,)"""
        options = self._table.options
        adopted = self._adopts * options.softmax(self._name_scores[self._table.slot] - self._message)
        return options.normalise(
            adopted * self._pooled + self._apart * options.spread(1 - options.sum(adopted))
        )

    def log_likelihood(self) -> Floats:
        """(groups,) How well the priors and the tie explain the evidence."""
        slots = self._table.slots
        top = slots.max(self._name_scores)
        return top + np.log(slots.sum(np.exp(self._name_scores - slots.spread(top))))


def _posterior(crowd: Crowd, table: Table, prior: Floats, own: Floats, pooled: Floats) -> Floats:
    if table.has_siblings:
        return Siblings(table, crowd.tie, prior, own, pooled).posterior()
    return table.options.normalise(prior * own)


def _parts(crowd: Crowd, votes: Votes) -> tuple[Floats, Floats, Floats]:
    """Each answer's chance if known (cells,), by INFORMED habit (2, cells), and guessed (habits, answers)."""
    return (
        knowing(crowd, votes),
        np.array([mistaken(crowd, votes), eager(crowd, votes)]),
        guessing(crowd, votes),
    )


class Belief:
    """What a table's answers say, given the chances (answers, kinds) of each answerer's kind."""

    def __init__(self, crowd: Crowd, table: Table, votes: Votes, kinds: Floats) -> None:
        self.crowd, self.table, self.votes = crowd, table, votes
        # (difficulties, answers) and (difficulties, habits, answers)
        self.knows, self._follows = KNOWS @ kinds.T, FOLLOWS @ kinds.T
        self._parts = _parts(crowd, votes)
        self._likelihood = self._answer_chances(*self._parts)

        # (answers,) One who says the same of a name several times in a document may have decided just once.
        self.weight = 1 / (1 + crowd.persists * votes.repeats)

        logs = np.log(self._likelihood)
        self._by_difficulty = self._multiply(logs)
        # (options,) The likelihood of the item's own answers, up to a factor for each item.
        self.evidence = self._by_difficulty.sum(axis=0)
        self.own = self.pooled = self._pinned(self.evidence)
        if votes.repeats.any():
            self.pooled = self._pinned(self._multiply(logs * votes.cells.spread(self.weight)).sum(axis=0))
        self.prior = recalibrated(crowd, table)
        self.posterior = _posterior(crowd, table, self.prior, self.own, self.pooled)

    def _multiply(self, logs: Floats) -> Floats:
        """(difficulties, options) The chance of a difficulty and of an item's answers, from their logs."""
        options = self.table.options
        totals = np.array([sum_by(self.votes.option, row, options.size) for row in logs])
        scaled = np.exp(totals - options.spread(options.max(totals.max(axis=0)))) + TINY
        return scaled * np.array(self.crowd.difficulties)[:, None]

    def _pinned(self, evidence: Floats) -> Floats:
        """(options,) The evidence with gold imposed, scaled so that each item's best option has 1."""
        options, pinned = self.table.options, evidence * self.table.allowed
        return pinned / options.spread(options.max(pinned))

    def _answer_chances(self, known: Floats, wrong: Floats, guessed: Floats) -> Floats:
        """(difficulties, cells)"""
        spread = self.votes.cells.spread
        chances = spread((self._follows * guessed).sum(axis=1))
        chances += spread(self.knows) * known
        chances += (spread(self._follows[:, INFORMED]) * wrong).sum(axis=1)
        return chances

    @cached_property
    def joint(self) -> Floats:
        """(difficulties, options) The posterior of each item's difficulty and truth together."""
        return self._by_difficulty * (self.posterior / self.evidence)

    @cached_property
    def _without_answer(self) -> Floats:
        """(difficulties, cells) `joint` as it would be without this answer and its repeats."""
        cells = self.votes.cells
        joint = self.joint.take(self.votes.option, axis=1) / self._likelihood
        return joint / cells.spread(cells.sum(joint.sum(axis=0)))

    def judgements(self) -> Floats:
        """(answers, kinds) The log-likelihood of each answer under each kind, given all the other answers."""
        known, wrong, guessed = self._parts
        belief, total = self._without_answer, self.votes.cells.sum
        by_habit = total(belief)[:, None, :] * guessed
        by_habit[:, INFORMED] = total(belief[:, None, :] * wrong)
        by_habit = by_habit.reshape(-1, by_habit.shape[-1])
        chances = total(belief * known).T @ KNOWS + by_habit.T @ FOLLOWS.reshape(-1, KINDS)
        return np.log(chances) * self.weight[:, None]

    @cached_property
    def _weights(self) -> tuple[Floats, Floats, Floats]:
        belief, cells = self._without_answer, self.votes.cells
        return (
            (belief * cells.spread(self.knows)).sum(axis=0),
            (belief[:, None, :] * cells.spread(self._follows[:, INFORMED])).sum(axis=0),
            (cells.sum(belief)[:, None, :] * self._follows).sum(axis=0),
        )

    def foreseen(self, crowd: Crowd) -> Floats:
        """(answers,) The chance of each answer given all the others, at `crowd`'s rates."""
        (knows, errs, guesses), (known, wrong, guessed) = self._weights, _parts(crowd, self.votes)
        informed = self.votes.cells.sum(knows * known + (errs * wrong).sum(axis=0))
        return informed + (guesses * guessed).sum(axis=0)


def to_consensus(table: Table, posterior: Floats, evidence: Floats) -> list[Consensus]:
    """One for each item, from arrays over the options."""
    options = table.options
    probabilities = posterior.tolist()
    ratios = (evidence / options.spread(evidence[options.starts + UNLISTED_PLACE])).tolist()
    results = []
    for item, places, start in zip(table.items, table.places, options.starts.tolist(), strict=True):
        listed = slice(start + NIL_PLACE, start + NIL_PLACE + len(places))
        chances = dict(zip(places, probabilities[listed], strict=True))
        results.append(
            Consensus(
                {name: chances[name] for name in sorted(chances, key=chances.__getitem__, reverse=True)},
                dict(zip(places, ratios[listed], strict=True)) if item.answers else {},
            )
        )
    return results


def unanswered(crowd: Crowd, table: Table) -> list[Consensus]:
    """The consensus of a table that has priors and gold only."""
    posterior = _posterior(crowd, table, recalibrated(crowd, table), table.allowed, table.allowed)
    return to_consensus(table, posterior, np.ones_like(posterior))
