"""Has simulated workers carry out a study on a copy of a project, through the same actions as real ones."""

import random
from collections import deque
from collections.abc import Mapping
from statistics import fmean

from annotation.actions import turns
from annotation.actions.answering import Choice
from annotation.actions.projects import delete_project
from annotation.actions.workers import join
from annotation.database import writing
from annotation.errors import InputError
from annotation.jobs import run_now
from annotation.models import Job, Project, Source
from annotation.records import Progress, part_of
from learning.actions.copying import Copy, Span, copy_for_simulation
from learning.crowd.simulated import CrowdMix, SimulatedWorker, majority_accuracy
from learning.models import Forecast

SAMPLE = 1000
ONLINE = 8
FIRST_RUN, RUN_GROWTH = 100, 2.0  # answers
LOOKS = 12  # at the accuracy, for each answer per mention
MOST_IDLE_ROUNDS = 200
MAJORITIES = (1, 3, 5, 7)


def simulate(
    project: Project,
    progress: Progress,
    *,
    sample: int = SAMPLE,
    mix: CrowdMix = CrowdMix(),  # noqa: B008  (frozen)
    seed: int = 0,
    truth: Mapping[Span, str] = {},
) -> Forecast:
    """Replaces the project's forecast. Where `truth` is silent, it is drawn from the project's consensus."""
    if project.simulates_id:
        raise InputError(f"{project.slug} is itself a simulation.")
    if project.mentions.filter(run=None).exists():
        run_now(project, Job.Kind.TRAIN, part_of(progress, 0, 0.2))
        project.refresh_from_db()
    rng = random.Random(seed)
    progress("Copying a sample of the project", 0.2)
    copy = copy_for_simulation(project, sample, truth, rng)
    try:
        forecast = _forecast(project, copy, mix, rng, part_of(progress, 0.2, 1))
    except BaseException:
        delete_project(copy.project)
        raise
    for earlier in project.simulations.exclude(pk=copy.project.pk):
        delete_project(earlier)
    return forecast


def _forecast(
    project: Project, copy: Copy, mix: CrowdMix, rng: random.Random, progress: Progress
) -> Forecast:
    study = _Study(copy, mix, rng, progress)
    study.run()
    cases = [copy.cases[mention] for mention in study.to_link]
    majority = [(n, majority_accuracy(cases, n, project.candidates_shown, mix, rng)) for n in MAJORITIES]
    answers_per_mention, accuracy = study.curve[-1]
    with writing():
        return project.forecasts.create(
            simulation=copy.project,
            sample=len(cases),
            answers_per_mention=answers_per_mention,
            accuracy=accuracy,
            curve=study.curve,
            majority=majority,
        )


class _Study:
    def __init__(self, copy: Copy, mix: CrowdMix, rng: random.Random, progress: Progress) -> None:
        self._project, self._cases, self._mix, self._rng = copy.project, copy.cases, mix, rng
        self._progress = progress
        self.to_link = list(copy.project.mentions.filter(gold=None).values_list("id", flat=True))
        self.curve: list[tuple[float, float]] = []
        self._answers, self._next_look, self._next_run = 0, 0.0, float(FIRST_RUN)

    def run(self) -> None:
        """Newcomers replace those who leave, until one is told that the study is done."""
        online: deque[tuple[SimulatedWorker, turns.Turn]] = deque()
        recruiting, idle = True, 0
        while recruiting or online:
            if recruiting and len(online) < ONLINE:
                turn = turns.next_task(join(self._project)[0].pk)
                recruiting = turn.state != "done"
                online.append((SimulatedWorker(self._mix, self._rng), turn))
                continue
            if self._answers >= self._next_look or idle % ONLINE == ONLINE - 1:
                self._look()
            worker, turn = online.popleft()
            idle = 0 if turn.state == "task" else idle + 1
            if idle > MOST_IDLE_ROUNDS * ONLINE:
                raise InputError(f"The simulated study does not end. Its workers are told: {turn.reason}")
            if turn.state == "task":
                online.append((worker, self._answer(worker, turn)))
            elif turn.state == "wait":
                online.append((worker, turns.next_task(turn.worker.pk)))
        self._look()

    def _answer(self, worker: SimulatedWorker, turn: turns.Turn) -> turns.Turn:
        task = turn.tasks[0]
        choice = Choice(*worker.choose(self._cases[task.mention_id], task.shown, task.suggestion))
        self._answers += 1
        worker.answers_left -= 1
        return turns.answer_task(task.worker_id, task.pk, choice, more=worker.answers_left > 0)

    def _look(self) -> None:
        """Do what the background jobs would have done by now, and note the accuracy."""
        rows = self._project.mentions.filter(gold=None)
        done = 1 - rows.filter(source=Source.OPEN).count() / len(self.to_link)
        self._progress(f"Simulated workers have given {self._answers:,} answers", done)
        if self._answers >= self._next_run:
            run_now(self._project, Job.Kind.TRAIN)
            self._next_run = self._answers * RUN_GROWTH
        else:
            run_now(self._project, Job.Kind.SETTLE)
        self._next_look = self._answers + max(ONLINE, len(self.to_link) / LOOKS)
        accuracy = fmean(entity == self._cases[pk].truth for pk, entity in rows.values_list("id", "entity"))
        self.curve.append((self._answers / len(self.to_link), accuracy))
