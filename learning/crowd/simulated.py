"""Simulated workers, for forecasts and benchmarks. They share no code or constants with the worker model."""

import math
import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from annotation.records import NIL, Distribution, Outcome

SEARCHES = 0.6  # when the answer that a worker knows is not shown
ADMITS_DOUBT = 0.15
SWAYED = 0.4
DIFFICULTY_SPREAD = 0.9  # in the log-odds of knowing
SKILL_SPREAD = 0.6
MEAN_STAY = 120  # answers


@dataclass(frozen=True)
class CrowdMix:
    skill: float = 0.83  # how often the typical careful worker knows a typical mention
    careless: float = 0.25  # the share who click at random, on the first candidate or on the suggestion


@dataclass(frozen=True)
class Case:
    """What the simulation knows of a mention, and the product does not."""

    truth: str
    difficulty: float
    appeal: Distribution  # the candidates' priors: a mistake tends to land on a popular one


def new_case(truth: str, appeal: Distribution, rng: random.Random) -> Case:
    return Case(truth, rng.gauss(0, DIFFICULTY_SPREAD), appeal)


class SimulatedWorker:
    def __init__(self, mix: CrowdMix, rng: random.Random) -> None:
        self._rng = rng
        self._habit = rng.choice(["random", "first", "copies"]) if rng.random() < mix.careless else None
        self._log_odds = rng.gauss(math.log(mix.skill / (1 - mix.skill)), SKILL_SPREAD)
        self.answers_left = 15 + int(rng.expovariate(1 / MEAN_STAY))

    def choose(self, case: Case, shown: Sequence[str], suggestion: str | None) -> tuple[Outcome, str | None]:
        rng = self._rng
        if self._habit:
            habitual = {"first": shown[0] if shown else None, "copies": suggestion}.get(self._habit)
            return _clicked(habitual or rng.choice([*shown, NIL]))
        if rng.random() < 1 / (1 + math.exp(case.difficulty - self._log_odds)):
            if case.truth not in shown and rng.random() > SEARCHES:
                return Outcome.NONE, None
            return (Outcome.NOT_IN_KB, None) if case.truth == NIL else (Outcome.ENTITY, case.truth)
        wrong = [entity for entity in (*shown, NIL) if entity != case.truth]
        if not wrong or rng.random() < ADMITS_DOUBT:
            return Outcome.UNSURE, None
        if suggestion in wrong and rng.random() < SWAYED:
            return Outcome.ENTITY, suggestion
        return _clicked(rng.choices(wrong, [0.1 + case.appeal.get(entity, 0.1) for entity in wrong])[0])


def _clicked(entity: str) -> tuple[Outcome, str | None]:
    return (Outcome.NONE, None) if entity == NIL else (Outcome.ENTITY, entity)


def majority_accuracy(
    cases: Sequence[Case], votes: int, shown: int, mix: CrowdMix, rng: random.Random
) -> float:
    """The accuracy of a plain majority of `votes` such workers, shown the most popular candidates."""
    right = 0
    for case in cases:
        choices = [
            SimulatedWorker(mix, rng).choose(case, list(case.appeal)[:shown], None) for _ in range(votes)
        ]
        picks = Counter(entity or NIL for outcome, entity in choices if outcome != Outcome.UNSURE)
        right += [entity for entity, _ in picks.most_common(1)] == [case.truth]
    return right / len(cases)
