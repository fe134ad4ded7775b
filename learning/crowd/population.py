"""One round of learning the population's parameters from a belief. Weak priors hold them near `Crowd()`."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import expit, logit

from annotation.consensus.belief import Belief, Siblings
from annotation.consensus.kinds import SKILLS, Crowd, Floats, Habit
from annotation.consensus.table import count_others

COLD = Crowd()
RATES = ("flags", "searches", "unsure", "sway", "strays", "rejects", "plausible", "claims")

# How far from the cold start a parameter is expected to lie: log-odds, then slopes and biases.
RATE_SPREAD = 1.0
CURVE_SPREAD = np.array([0.25] * 6 + [0.8] * 2)
LEAST_CURVE = np.array([0.05] * 6 + [-np.inf] * 2)  # a curve keeps rising
# The cold start's shares weigh as much as this many workers, mentions or mistakes.
PRIOR_WORKERS, PRIOR_MENTIONS, PRIOR_MISTAKES = 8, 100, 5
NUDGE = 1e-4  # of a log-odds, for finite differences


def _newton_step(scores: Floats, value: Floats, centre: Floats, spread: Floats | float) -> Floats:
    """Moves parameters towards their posterior mode, by at most `spread`.

    `scores` (parameters, observations) are the gradients of each observation's log-likelihood, whose outer
    product stands in for the curvature (Berndt, Hall, Hall and Hausman 1974).
    """
    precision = np.ones_like(value) / spread**2
    gradient = scores.sum(axis=1) - precision * (value - centre)
    step = np.linalg.solve(scores @ scores.T + np.diag(precision), gradient)
    return value + step / max(1, np.abs(step / spread).max())


def _log_odds(crowd: Crowd, names: tuple[str, ...]) -> Floats:
    return logit([getattr(crowd, name) for name in names])


def _nudged(crowd: Crowd, name: str) -> Crowd:
    return replace(crowd, **{name: expit(logit(getattr(crowd, name)) + NUDGE)})


def _step_rates(crowd: Crowd, names: tuple[str, ...], scores: Floats) -> dict[str, Any]:
    moved = _newton_step(scores, _log_odds(crowd, names), _log_odds(COLD, names), RATE_SPREAD)
    return dict(zip(names, expit(moved).tolist(), strict=True))


def _rates(belief: Belief) -> dict[str, Any]:
    crowd = belief.crowd
    nudged = np.array([belief.foreseen(_nudged(crowd, name)) for name in RATES])
    return _step_rates(crowd, RATES, np.log(nudged / belief.foreseen(crowd)) * belief.weight / NUDGE)


def _tie(belief: Belief) -> dict[str, Any]:
    before, after = (
        Siblings(belief.table, crowd.tie, belief.prior, belief.own, belief.pooled).log_likelihood()
        for crowd in (belief.crowd, _nudged(belief.crowd, "tie"))
    )
    return _step_rates(belief.crowd, ("tie",), np.array([after - before]) / NUDGE)


def _curves(belief: Belief) -> dict[str, Any]:
    """Only an item's own answers or gold test its prior. What its siblings suggest is the model's guess."""
    table, options = belief.table, belief.table.options
    is_gold = options.spread(options.sum(table.allowed) < options.lengths)
    expected = np.where(is_gold, belief.prior, options.normalise(belief.posterior / belief.evidence))
    by_item = options.sum(table.features * (belief.posterior - expected))
    curves = {}
    for name, uses in (("linker_curve", table.linked), ("candidate_curve", ~table.linked)):
        # The gold of a group is mostly one fact.
        scores = table.groups.sum(by_item * uses) / np.maximum(
            table.groups.sum(1.0 * is_gold[options.starts]), 1
        )
        value, centre = np.array(getattr(belief.crowd, name)), np.array(getattr(COLD, name))
        moved = _newton_step(scores, value, centre, CURVE_SPREAD)
        curves[name] = tuple(np.maximum(moved, LEAST_CURVE).tolist())
    return curves


def _shares(counts: Floats, cold: tuple[float, ...], weight: float) -> tuple[float, ...]:
    counts = counts + weight * np.array(cold)
    return tuple((counts / counts.sum()).tolist())


def kind_shares(crowd: Crowd, standings: Floats) -> dict[str, Any]:
    """The shares of skills and habits among workers with these standings (workers, kinds)."""
    counts = crowd.kind_chances(standings).sum(axis=0).reshape(len(SKILLS), len(Habit))
    return {
        "skills": _shares(counts.sum(axis=1), COLD.skills, PRIOR_WORKERS),
        "careless_habits": _shares(counts[0], COLD.careless_habits, PRIOR_WORKERS),
        "careful_habits": _shares(counts[1:].sum(axis=0), COLD.careful_habits, PRIOR_WORKERS),
    }


def _difficulties(belief: Belief) -> dict[str, Any]:
    counts = belief.table.options.sum(belief.joint)[:, np.unique(belief.votes.item)].sum(axis=1)
    return {"difficulties": _shares(counts, COLD.difficulties, PRIOR_MENTIONS)}


def _no_fit(belief: Belief) -> dict[str, Any]:
    votes = belief.votes
    misses = belief.posterior[votes.option] @ (1 - votes.shown) + PRIOR_MISTAKES * COLD.no_fit
    return {"no_fit": float(misses) / (len(votes.answers) + PRIOR_MISTAKES)}


def _persistence(belief: Belief) -> dict[str, Any]:
    """Of a worker's other answers on a name that they got wrong, the share that make the same mistake."""
    votes = belief.votes
    again = count_others([(group, a.worker) for group, a in zip(votes.group, votes.answers, strict=True)])
    wrong = votes.picked * (1 - belief.posterior[votes.option[votes.chosen]])
    mistakes = (again > 0) * wrong * belief.knows.mean(axis=0)  # the careless have no mind to make up
    repeated = mistakes @ (votes.repeats / np.maximum(again, 1))
    return {
        "persists": float(repeated + PRIOR_MISTAKES * COLD.persists) / float(mistakes.sum() + PRIOR_MISTAKES)
    }


def improve(belief: Belief, standings: Floats) -> Crowd:
    """A crowd that explains the answers better than `belief.crowd`."""
    steps = (_rates, _tie, _curves, _difficulties, _no_fit, _persistence)
    changes = {name: value for step in steps for name, value in step(belief).items()}
    return replace(belief.crowd, **changes, **kind_shares(belief.crowd, standings))
