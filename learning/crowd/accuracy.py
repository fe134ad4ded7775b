"""How accurate a dataset is, from its confidences and from random samples that put them to the test.

Two things may be wrong with the confidences. Their odds of error may all be off by one factor, which
further answers reveal. And on some mentions the whole crowd may share a mistake, which only a reviewer sees.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import expit, logit, softmax

from annotation.consensus import Crowd, Item, Standing, weigh_all
from annotation.consensus.kinds import INTERVAL, Floats
from annotation.consensus.table import Runs

# The log of the factor on the odds of error: its grid, and how far from 0 it is expected to lie.
SHIFTS = np.linspace(-4, 4, 161)
SHIFT_SPREAD = 0.6
# The share of mentions with a shared mistake: its grid, the chance of none, and its mean otherwise.
BLIND_SPOTS = np.linspace(0, 0.5, 201)
NO_BLIND_SPOT, MEAN_BLIND_SPOT = 0.7, 0.04

LEAST_SAMPLE = 30
ERRORS_TOGETHER = 2  # mentions of one name in one document tend to be wrong together
DRAWS = 4000
CERTAIN = 1 - 1e-9

Basis = Literal["model", "audit", "review"]
NOTES: dict[Basis, str] = {
    "model": "Too few mentions have been audited to know the accuracy. This is the model's own view.",
    "audit": "Checked by further answers on a random sample. A mistake that most workers share cannot be "
    "known without a reviewer's sample.",
    "review": "Checked by a reviewer on a random sample.",
}


@dataclass(frozen=True, slots=True)
class Audit:
    """A settled mention, picked at random and looked at again."""

    claimed: float  # the confidence in its entity without the second look
    upheld: float  # the probability of that same entity with it; 1 or 0 from a reviewer


@dataclass(frozen=True, slots=True)
class Accuracy:
    estimate: float
    low: float  # with `high`, the 90% interval
    high: float
    basis: Basis  # the strongest evidence of which there is enough


class Picked(NamedTuple):
    """`group[position]` was picked for an audit when it had its first `earlier` answers."""

    group: Sequence[Item]
    position: int
    earlier: int


def audit(crowd: Crowd, sample: Sequence[Picked], standings: Mapping[int, Standing]) -> list[Audit]:
    """Both views use today's crowd, so that what a fit has learnt from an audit is not counted again."""
    then = [list(picked.group) for picked in sample]
    for group, (_, position, earlier) in zip(then, sample, strict=True):
        group[position] = replace(group[position], answers=group[position].answers[:earlier])
    before, after = (weigh_all(crowd, groups, standings) for groups in (then, [p.group for p in sample]))
    places = Runs([len(group) for group in then]).starts + [picked.position for picked in sample]
    return [Audit(before[at].confidence, after[at].probabilities[before[at].entity]) for at in places]


def _shifted(confidences: Floats) -> Floats:
    """(shifts, confidences)"""
    return expit(logit(confidences) - SHIFTS[:, None])


def _log_likelihood(audits: Sequence[Audit], blind_spots: Floats) -> Floats:
    """(blind spots, shifts)"""
    claimed = np.clip([a.claimed for a in audits], 1 - CERTAIN, CERTAIN)
    upheld = np.array([a.upheld for a in audits])
    if_right, if_wrong = upheld / claimed, (1 - upheld) / (1 - claimed)
    gain = _shifted(claimed) * (if_right - if_wrong)
    return np.array([np.log(if_wrong + (1 - spot) * gain).sum(axis=1) for spot in blind_spots])


def _posterior(audits: Sequence[Audit], reviews: Sequence[Audit]) -> Floats:
    """(blind spots, shifts) Without reviews it has the first row only."""
    scores = _log_likelihood(audits, BLIND_SPOTS[:1]) - (SHIFTS / SHIFT_SPREAD) ** 2 / 2
    if reviews:
        spots = (1 - NO_BLIND_SPOT) * softmax(-BLIND_SPOTS / MEAN_BLIND_SPOT)
        spots[0] += NO_BLIND_SPOT
        scores = scores + np.log(spots)[:, None] + _log_likelihood(reviews, BLIND_SPOTS)
    return softmax(scores)


def estimate_accuracy(
    confidences: Sequence[float], audits: Sequence[Audit] = (), reviews: Sequence[Audit] = ()
) -> Accuracy | None:
    """The share of right links among mentions with these confidences; None when there are no mentions.

    Gold and reviewed mentions have a confidence of 1. `audits` are by workers and `reviews` by a reviewer.
    """
    if not len(confidences):
        return None
    unsure = np.array([c for c in confidences if c < 1])
    levels, counts = np.unique(expit(logit(unsure).round(2)), return_counts=True)
    chances = _shifted(levels)
    right, variance = chances @ counts, (chances * (1 - chances)) @ counts

    posterior, rng = _posterior(audits, reviews), np.random.default_rng(0)
    spot, shift = np.unravel_index(rng.choice(posterior.size, DRAWS, p=posterior.ravel()), posterior.shape)
    drawn = rng.normal(right[shift], np.sqrt(ERRORS_TOGETHER * variance[shift])).clip(0, len(unsure))
    shares = 1 - (len(unsure) - drawn * (1 - BLIND_SPOTS[spot])) / len(confidences)
    estimate, low, high = np.quantile(shares, [0.5, *INTERVAL]).tolist()
    basis: Basis = "audit" if len(audits) >= LEAST_SAMPLE else "model"
    return Accuracy(estimate, low, high, "review" if len(reviews) >= LEAST_SAMPLE else basis)
