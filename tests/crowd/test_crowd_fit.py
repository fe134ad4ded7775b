"""Whole studies with simulated crowds, which do not act quite as the model assumes."""

import math
import random
from dataclasses import dataclass, field, replace
from statistics import fmean, median

import numpy as np
import pytest

from annotation import quality
from annotation.consensus import NEWCOMER, Crowd, Item, judge, reliability, weigh_all
from annotation.records import NIL, Answer, Outcome
from learning.crowd.accuracy import Picked, audit, estimate_accuracy
from learning.crowd.fit import fit

CANDIDATES, SHOWN = list("abcdefgh"), 6
CARELESS = ["random", "first", "copies"]


@dataclass
class Shape:
    skill: float = 1.8  # the mean log-odds of knowing
    careless: float = 0.3
    sway: float = 0.5
    lucky: bool = False  # a worker who does not know may still hit the truth
    stubborn: bool = False  # a worker says the same of a name all through a document
    eager: float = 0  # how often a worker links although the truth is NIL
    overconfidence: float = 1.6  # of the linker


@dataclass
class Worker:
    habit: str
    skill: float
    said: dict = field(default_factory=dict)


class Study:
    def __init__(self, shape, names=1500, workers=60):
        self.shape, self.rng = shape, random.Random(0)
        self.groups, self.truths, self.hardness = [], [], []
        for _ in range(names):
            self.add_name()
        self.places = [(g, i) for g, group in enumerate(self.groups) for i in range(len(group))]
        self.workers = [
            Worker(
                CARELESS[n % 3] if n < shape.careless * workers else "tries", self.rng.gauss(shape.skill, 0.6)
            )
            for n in range(workers)
        ]

    def add_name(self):
        truth = self.rng.choice([*CANDIDATES, NIL])
        scores = {e: 2.8 * self.rng.gauss(2.8 * (e == truth), 1) for e in [*CANDIDATES, NIL]}
        weights = {e: math.exp(self.shape.overconfidence * score) for e, score in scores.items()}
        prior = {
            e: weights[e] / sum(weights.values()) for e in sorted(weights, key=weights.get, reverse=True)
        }
        self.groups.append([Item(prior, [], linked=True) for _ in range(self.rng.choice([1, 1, 1, 3]))])
        self.truths.append(truth)
        self.hardness.append(self.rng.gauss(0, 1))

    def choose(self, worker, g, shown, mark):
        rng, truth = self.rng, self.truths[g]
        if worker.habit != "tries":
            return {"first": shown[0], "copies": mark}.get(worker.habit) or rng.choice([*shown, NIL])
        if truth == NIL and self.shape.eager and rng.random() < self.shape.eager:
            return rng.choice(shown[:2])
        if rng.random() < 1 / (1 + math.exp(self.hardness[g] - worker.skill)):
            return truth if truth in shown or rng.random() < 0.3 else NIL
        options = [e for e in [*shown, NIL] if self.shape.lucky or e != truth]
        return mark if mark in options and rng.random() < self.shape.sway else rng.choice(options)

    def answer(self, g, number, blind):
        worker = self.workers[number]
        shown = [e for e in self.groups[g][0].prior if e][:SHOWN]
        mark = None if blind else shown[0]
        if blind:
            self.rng.shuffle(shown)
        choice = self.choose(worker, g, shown, mark)
        if self.shape.stubborn and worker.habit == "tries":
            choice = worker.said.setdefault(g, choice)
        outcome = Outcome.ENTITY if choice else self.rng.choice([Outcome.NONE, Outcome.NOT_IN_KB])
        return Answer(number, shown, outcome, choice or None, mark)

    def ask(self, g, i):
        """A stubborn worker goes on to the name's other mentions."""
        asked = {answer.worker for answer in self.groups[g][i].answers}
        number = self.rng.choice([n for n in range(len(self.workers)) if n not in asked])
        for item in self.groups[g] if self.shape.stubborn else [self.groups[g][i]]:
            item.answers.append(self.answer(g, number, self.rng.random() < 0.5))

    def run(self, rounds=8):
        """Each round asks about the least sure mentions, and a few at random."""
        result = fit(self.groups)
        for _ in range(rounds):
            ranked = sorted(self.places, key=lambda p: result.consensus[p[0]][p[1]].confidence)
            for place in ranked[: len(ranked) // 20] + self.rng.sample(ranked, len(ranked) // 80):
                self.ask(*place)
            result = fit(self.groups, result.crowd)
        return result

    def judged(self, result):
        found = [(result.consensus[g][i], self.truths[g]) for g, i in self.places]
        return np.array([(c.confidence, c.entity == truth) for c, truth in found]).T


@pytest.fixture(scope="module")
def finished():
    study = Study(Shape())
    return study, study.run()


@pytest.mark.parametrize(
    "shape",
    [
        Shape(),
        Shape(careless=0.5),
        Shape(skill=3, careless=0, overconfidence=0.7),
        Shape(skill=0.8, careless=0.15, sway=0.7, lucky=True),
        Shape(stubborn=True, overconfidence=3),
        Shape(eager=0.5),
    ],
    ids=["usual", "half careless", "experts", "weak and swayed", "stubborn", "eager"],
)
def test_claimed_accuracy_is_true_under_adaptive_asking(shape):
    study = Study(shape)
    _, linker_right = study.judged(fit(study.groups))
    confidence, right = study.judged(study.run())
    gaps = np.bincount(np.minimum(confidence * 10, 9).astype(int), confidence - right)
    assert right.mean() > linker_right.mean() + 0.03
    # So small a study has a standard error near 0.01, and claiming too little does less harm.
    assert -0.035 < confidence.mean() - right.mean() < 0.015
    assert np.abs(gaps).sum() / len(right) < 0.04


def test_careless_workers_show_within_a_dozen_answers_and_honest_ones_do_not():
    study, crowd = Study(Shape(), names=300, workers=200), Crowd()
    caught = {habit: [] for habit in [*CARELESS, "tries"]}
    for number, worker in enumerate(study.workers):
        standing, at = NEWCOMER, math.inf
        for count, g in enumerate(study.rng.sample(range(len(study.groups)), 30), 1):
            answer = study.answer(g, number, blind=count % 2)
            standing = standing + judge(crowd, study.groups[g], 0, answer, {number: standing})
            if reliability(crowd, standing).careless >= quality.CARELESS:
                at = count
                break
        caught[worker.habit].append(at)
    assert all(median(caught[habit]) <= 12 for habit in CARELESS)
    assert fmean(at < math.inf for at in caught["tries"]) < 0.02


def test_fit_does_not_depend_on_the_order_of_rows(finished):
    study, _ = finished
    backwards = [
        [replace(item, answers=item.answers[::-1]) for item in group[::-1]] for group in study.groups
    ]
    one, other = fit(study.groups), fit(backwards[::-1])
    assert [c.confidence for group in one.consensus for c in group] == pytest.approx(
        [c.confidence for group in other.consensus for c in group][::-1], abs=1e-6
    )


def test_live_weighing_agrees_with_the_fit(finished):
    study, result = finished
    gaps = [
        abs(weigh_all(result.crowd, [group], result.standings)[0].confidence - fitted[0].confidence)
        for group, fitted in zip(study.groups, result.consensus, strict=True)
    ]
    assert fmean(gaps) < 0.005


def test_sway_shows_against_blind_tasks(finished):
    _, result = finished
    assert result.sway > result.blind_sway + 0.2


def test_audited_estimate_covers_the_true_accuracy():
    study = Study(Shape())
    crowd = study.run(rounds=4).crowd
    earlier = {(g, i): len(study.groups[g][i].answers) for g, i in study.rng.sample(study.places, 200)}
    for place in [*earlier] * 2:
        study.ask(*place)
    result = fit(study.groups, crowd)
    audits = audit(
        result.crowd, [Picked(study.groups[g], i, n) for (g, i), n in earlier.items()], result.standings
    )
    confidence, right = study.judged(result)
    estimate = estimate_accuracy(confidence, audits)
    assert estimate.low < right.mean() < estimate.high < estimate.low + 0.09


def test_fit_works_before_any_answer():
    assert fit([]).consensus == []
    result = fit([[Item({"a": 0.9}, [])], [Item({}, [], gold="b")]])
    assert [group[0].entity for group in result.consensus] == ["a", "b"]
    assert (result.crowd, result.standings, result.sway) == (Crowd(), {}, None)
