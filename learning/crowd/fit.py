"""Fits the worker model to all the answers of a study: the crowd, each worker's standing, each consensus."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
from scipy.sparse import csr_array

from annotation.consensus import NEWCOMER, Crowd, Item, Standing
from annotation.consensus.batch import believe, weigh_all
from annotation.consensus.belief import Belief, to_consensus
from annotation.consensus.kinds import KINDS, Floats, Indexes
from annotation.consensus.table import Table, Votes
from annotation.records import Consensus
from learning.crowd.population import improve

WARM_UP_ROUNDS = 2  # the workers are sized up before the crowd is learnt from them
MOST_ROUNDS = 30
SETTLED = 5e-4  # a round that moves the confidences by less, on average, is the last
LEAST_WRONG_ANSWERS = 10  # under this many, sway is not reported
SUSPICIOUSLY_POOR = 0.6  # the share of answers that come from knowing the truth
LITTLE_TRUST = (0.2,) * 6 + (0.0, 0.0)
DOUBTING = Crowd(linker_curve=LITTLE_TRUST, candidate_curve=LITTLE_TRUST)


@dataclass
class Fit:
    crowd: Crowd
    standings: dict[int, Standing]  # of every worker who answered
    consensus: list[list[Consensus]]  # by group, then item
    # Of the wrong answers given under a wrong suggestion, the share that follow it; and the same share on
    # blind tasks, for the candidate that would have been marked. None while such answers are too few.
    sway: float | None = None
    blind_sway: float | None = None


def fit(groups: Sequence[Sequence[Item]], start: Crowd | None = None) -> Fit:
    """Learns from groups of items, none of them empty. An earlier fit's crowd as `start` saves rounds."""
    answered = [any(item.answers for item in group) for group in groups]
    active = [group for group, has in zip(groups, answered, strict=True) if has]
    idle = [group for group, has in zip(groups, answered, strict=True) if not has]
    result = _fit_answered(active, start or Crowd()) if active else Fit(start or Crowd(), {}, [])
    rest = _by_group(idle, weigh_all(result.crowd, idle, {}))
    sources = {True: iter(result.consensus), False: iter(rest)}
    result.consensus = [next(sources[has]) for has in answered]
    return result


def standings_from(
    crowd: Crowd, batches: Iterable[Sequence[Sequence[Item]]], standings: Mapping[int, Standing]
) -> dict[int, Standing]:
    """What answered groups say of their workers, with the crowd and the standings taken as they are."""
    found: dict[int, Standing] = {}
    for groups in filter(None, batches):
        belief = believe(crowd, Table(groups), standings)
        for answer, judgement in zip(belief.votes.answers, belief.judgements(), strict=True):
            found[answer.worker] = found.get(answer.worker, NEWCOMER) + judgement
    return found


def _by_group(groups: Sequence[Sequence[Item]], consensus: list[Consensus]) -> list[list[Consensus]]:
    remaining = iter(consensus)
    return [list(islice(remaining, len(group))) for group in groups]


def _fit_answered(groups: Sequence[Sequence[Item]], crowd: Crowd) -> Fit:
    table = Table(groups)
    votes = Votes(table)
    workers, worker = np.unique([answer.worker for answer in votes.answers], return_inverse=True)
    belief, standings = _converge(crowd, table, votes, worker)
    if np.array(belief.crowd.difficulties) @ belief.knows.mean(axis=1) < SUSPICIOUSLY_POOR:
        # Workers who all contradict a sure linker look careless. It may be the linker that is wrong.
        other = _converge(DOUBTING, table, votes, worker)
        belief, standings = max((belief, standings), other, key=lambda found: _foresight(found[0]))
    return Fit(
        belief.crowd,
        dict(zip(workers.tolist(), standings, strict=True)),
        _by_group(groups, to_consensus(table, belief.posterior, belief.evidence)),
        sway=_share_following(belief, votes.mark, votes.marked),
        blind_sway=_share_following(belief, *_unmarked_favourites(belief)),
    )


def _converge(crowd: Crowd, table: Table, votes: Votes, worker: Indexes) -> tuple[Belief, Floats]:
    """The belief, and the standings (workers, kinds). `worker` numbers each answer's worker."""
    by_worker = csr_array((np.ones(len(worker)), (worker, np.arange(len(worker)))))
    others = np.zeros((len(worker), KINDS))  # each answerer's standing without this answer
    confidence = np.zeros(len(table.items))
    for number in range(1, MOST_ROUNDS + 1):
        belief = Belief(crowd, table, votes, crowd.kind_chances(others))
        judgements = belief.judgements()
        standings = by_worker @ judgements
        others = standings[worker] - judgements
        before, confidence = confidence, table.options.max(belief.posterior)
        if number > WARM_UP_ROUNDS + 1 and np.abs(confidence - before).mean() < SETTLED:
            break
        if number > WARM_UP_ROUNDS:
            crowd = improve(belief, standings)
    return belief, standings


def _foresight(belief: Belief) -> float:
    """How well each answer follows from all the others."""
    return float(np.log(belief.foreseen(belief.crowd)) @ belief.weight)


def _unmarked_favourites(belief: Belief) -> tuple[Indexes, Floats]:
    """(answers,) The cell of the linker's best shown candidate, and 1 where it was shown unmarked."""
    votes, cells = belief.votes, belief.votes.cells
    prior = belief.prior[votes.option] * votes.shown
    is_best = prior == cells.spread(cells.max(prior))
    favourite = cells.max(is_best * np.arange(cells.size, dtype=float)).astype(np.intp)
    return favourite, (1 - votes.marked) * belief.table.linked[votes.item] * (votes.count > 0)


def _share_following(belief: Belief, lead: Indexes, counted: Floats) -> float | None:
    """Of the counted answers that pick a wrong candidate while the cell `lead` is wrong, the share at it."""
    votes = belief.votes
    truth = belief.posterior[votes.option]
    follows = votes.chosen == lead
    wrong = counted * votes.picked * (1 - truth[lead] - truth[votes.chosen] * ~follows)
    return float(wrong @ follows / wrong.sum()) if wrong.sum() >= LEAST_WRONG_ANSWERS else None
