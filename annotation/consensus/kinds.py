"""The kinds of worker that the model tells apart, and the population that they are drawn from.

A kind is a skill level with a habit. Skill says how often the worker knows the truth, and habit what
they do when they don't.
"""

from dataclasses import asdict, dataclass, fields
from enum import IntEnum
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indexes = NDArray[np.intp]

# (kinds,) The log-likelihood of a worker's answers under each kind. Each answer adds to it.
Standing = Floats


class Habit(IntEnum):
    MISTAKEN = 0  # takes a wrong option for the truth
    EAGER = 1  # sees which candidate fits best, and takes it even if it does not fit
    # The rest take no notice of the truth.
    RANDOM = 2
    FIRST = 3
    COPIES = 4
    REJECTS = 5
    LINKS = 6
    SKIPS = 7


INFORMED = slice(Habit.RANDOM)


HABIT_WORDS = {
    Habit.MISTAKEN: "picks wrong candidates",
    Habit.EAGER: "links names that are not in the knowledge base",
    Habit.RANDOM: "picks at random",
    Habit.FIRST: "picks the first candidate",
    Habit.COPIES: "copies the suggestion",
    Habit.REJECTS: "rejects the candidates",
    Habit.LINKS: "picks a likely candidate and never rejects",
    Habit.SKIPS: "skips tasks",
}

# The chance of knowing the truth about a mention of middling difficulty.
SKILLS = np.array([0, 0.3, 0.5, 0.66, 0.78, 0.87, 0.93, 0.975])
# What an easy, a middling and a hard mention take from the log-odds of knowing.
DIFFICULTIES = np.array([-1.7, 0, 1.7])
KINDS = len(SKILLS) * len(Habit)
NEWCOMER: Standing = np.zeros(KINDS)
NEWCOMER.flags.writeable = False


def chance_of_knowing(skills: Floats) -> Floats:
    """(difficulties, skills)"""
    odds = np.outer(np.exp(-DIFFICULTIES), skills / (1 - skills))
    return odds / (1 + odds)


def _habit_shares(skill: float, habit: Habit) -> Floats:
    """(habits,) Nobody keeps to one habit, and those who try make honest mistakes as well."""
    own, mistaken = (0.5, 0.42) if skill else (0.92, 0.0)
    if habit == Habit.EAGER:
        own, mistaken = 0.82, 0.1
    shares = np.zeros(len(Habit))
    shares[[Habit.MISTAKEN, Habit.RANDOM, Habit.SKIPS]] = mistaken, 0.07, 0.01
    shares[habit] += own
    return shares


# (difficulties, kinds) and (difficulties, habits, kinds): how often a kind knows, or follows each habit.
KNOWS = chance_of_knowing(np.repeat(SKILLS, len(Habit)))
FOLLOWS = (1 - KNOWS)[:, None, :] * np.array([_habit_shares(s, h) for s in SKILLS for h in Habit]).T


@dataclass(frozen=True)
class Crowd:
    """What is known of the workers as a whole and of the priors. The defaults are the cold start."""

    # Shares of workers by skill, and of habits among those without skill and those with some.
    skills: tuple[float, ...] = (0.2, 0.04, 0.07, 0.13, 0.19, 0.19, 0.12, 0.06)
    careless_habits: tuple[float, ...] = (0.01, 0.04, 0.34, 0.22, 0.22, 0.07, 0.06, 0.04)
    careful_habits: tuple[float, ...] = (0.5, 0.12, 0.09, 0.04, 0.09, 0.05, 0.08, 0.03)
    difficulties: tuple[float, ...] = (0.2, 0.6, 0.2)
    no_fit: float = 0.15  # the share of tasks on which no candidate is right, where eagerness costs

    flags: float = 0.02  # a worker who tries says `bad_span`, which tells nothing about the entity
    searches: float = 0.5  # a worker who knows that no candidate fits searches, and does not just say `none`
    # A mistaken worker, each in turn...
    unsure: float = 0.1  # says so
    sway: float = 0.3  # takes a wrong suggestion
    strays: float = 0.04  # searches and takes a wrong entity
    rejects: float = 0.25  # rejects all the candidates
    plausible: float = 0.6  # takes a wrong candidate by its prior, and not evenly
    claims: float = 0.35  # the share of wrong or idle rejections that say `not_in_kb`

    tie: float = 0.93  # a mention has the entity that its name has in its document
    persists: float = 0.7  # a worker who gets a name wrong does so again in the same document
    # Recalibration of priors: a slope for each of CURVE_PIECES, then the biases of NIL and unlisted entities.
    linker_curve: tuple[float, ...] = (0.95, 0.95, 0.8, 1.0, 0.9, 0.7, 0.0, 0.0)
    candidate_curve: tuple[float, ...] = (0.8, 0.7, 0.6, 0.8, 0.7, 0.5, 0.0, 0.0)

    @cached_property
    def log_mix(self) -> Floats:
        """(kinds,) The log of each kind's share of the workers."""
        mix = np.outer(self.skills, self.careful_habits)
        mix[0] = self.skills[0] * np.array(self.careless_habits)
        return np.log(mix.ravel())

    def kind_chances(self, standings: Floats) -> Floats:
        """(..., kinds) How likely a worker of each standing is to be of each kind."""
        scores = standings + self.log_mix
        weights = np.exp(scores - scores.max(axis=-1, keepdims=True))
        return weights / weights.sum(axis=-1, keepdims=True)

    def to_json(self) -> dict[str, Any]:
        return {name: list(v) if isinstance(v, tuple) else v for name, v in asdict(self).items()}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Crowd":
        names = {f.name for f in fields(cls)} & stored.keys()
        known: dict[str, Any] = {
            n: tuple(stored[n]) if isinstance(stored[n], list) else stored[n] for n in names
        }
        return cls(**known)


@dataclass(slots=True)
class Reliability:
    accuracy: float  # the chance of a right answer on a typical task
    low: float  # with `high`, its 90% interval
    high: float
    careless: float  # the probability that the answers carry next to no information
    habit: str  # what the worker most likely does, if careless


LUCK = 0.15  # a blind guess on a typical task, with five or six candidates
BAND = np.array([[-0.05], [0], [0.05]])  # a kind stands for the accuracies around its own
INTERVAL = (0.05, 0.95)


def reliability(crowd: Crowd, standing: Standing) -> Reliability:
    """How far a worker of this standing can be trusted."""
    chances = crowd.kind_chances(standing)
    right = np.full(len(Habit), LUCK)
    right[[Habit.MISTAKEN, Habit.EAGER, Habit.SKIPS]] = 0, 1 - crowd.no_fit, 0
    by_kind = np.array(crowd.difficulties) @ (KNOWS + right @ FOLLOWS)
    levels = (by_kind + BAND).ravel().clip(0, 1)
    order = levels.argsort()
    low, high = levels[order[(chances[order % KINDS].cumsum() / len(BAND)).searchsorted(INTERVAL)]].tolist()
    accuracy = float(chances @ by_kind)
    unskilled = chances[: len(Habit)] * (np.arange(len(Habit)) != Habit.EAGER)
    return Reliability(
        accuracy=accuracy,
        low=min(low, accuracy),
        high=max(high, accuracy),
        careless=float(unskilled.sum()),
        habit=HABIT_WORDS[Habit(int(unskilled.argmax()))],
    )
