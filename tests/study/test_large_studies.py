"""The short cuts that the settle job takes on a large project, here taken on a small one."""

import random

import pytest

from tests.study.test_asking import MEANINGS, ambiguous, honest, work
from tests.support import ApiWorker, settle

pytestmark = pytest.mark.usefixtures("projects")


def test_answers_beyond_the_fitted_sample_still_tell_who_is_careless(monkeypatch):
    monkeypatch.setattr("learning.actions.reliability.MOST_FITTED", 12)
    project, rng = ambiguous(40, min_answers=4, max_answers=4), random.Random(0)
    workers = [ApiWorker(project) for _ in range(4)]
    for worker, pick in zip(workers, [honest] * 3 + [lambda task: rng.choice(MEANINGS)], strict=True):
        work(worker, pick)
    settle(project)
    careless = [worker.reliability.careless for worker in project.workers.order_by("id")]
    assert max(careless[:3]) < 0.001
    assert careless[3] > 0.9


def test_unanswered_documents_are_swept_once_enough_is_new_or_nothing_is_wanted(monkeypatch):
    monkeypatch.setattr("annotation.actions.settling.ALWAYS_SWEPT", 5)
    monkeypatch.setattr("annotation.actions.settling.SWEPT_FOR_AN_ANSWER", 3)
    project = ambiguous(12, min_answers=1, max_answers=1)
    worker, swept = ApiWorker(project), []
    for answers in (2, 2, 7, 1):
        work(worker, most=answers)
        settle(project)
        swept.append(project.swept_answer == project.settled_answer == project.answers.latest("id").pk)
    assert swept == [False, True, True, True]
    assert project.reports.latest("id").answers == 12
