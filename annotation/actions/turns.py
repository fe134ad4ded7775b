"""A worker's calls, each one turn: do what was asked, then say what comes next."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Literal

from annotation.actions.answering import Choice, record_answer, undo_answer
from annotation.actions.leasing import (
    expire_leases,
    held_tasks,
    lock_worker,
    release_outdated,
    take_back,
    top_up,
    unseen_by,
)
from annotation.database import writing, written
from annotation.jobs import enqueue_once
from annotation.models import Answer, Job, Task, Worker
from annotation.queries.progress import has_new_evidence, within_budget

SOON, LATER = 2, 15  # seconds until it is worth asking again

# By the code that pages translate. A stopped worker's code is their status.
REASONS = {
    "careless": "Too many of your answers differed from those of other workers, or from known ones.",
    "too_fast": "Your answers came faster than the tasks can be read.",
    "blocked": "The requester has ended your part in this study.",
    "withdrew": "You have withdrawn your consent.",
    "paused": "The study is paused.",
    "preparing": "The tasks are still being prepared.",
    "held": "Other workers hold the remaining tasks, and some may come back.",
    "weighing": "The answers so far are being weighed, and some mentions may need another look.",
    "training": "The linker is learning from the answers, and some mentions may need another look.",
    "freed": "A task has just come free.",
    "archived": "The study has ended.",
    "budget": "The study has all the answers that it can pay for.",
    "finished": "No mention needs your answer any more.",
}


@dataclass
class Turn:
    worker: Worker
    state: Literal["task", "wait", "done", "stopped", "left"]
    tasks: list[Task] = field(default_factory=list)  # the one to show, then those fetched ahead
    why: str = ""  # a key of REASONS, where there is no task
    retry_after: int | None = None
    answer: Answer | None = None

    @property
    def reason(self) -> str:
        return REASONS.get(self.why, "")


def next_task(worker_id: int, ahead: int = 0, refresh: Collection[int] = ()) -> Turn:
    """`refresh` names tasks that the page has not shown yet, and wants again with the latest suggestions."""

    def lease() -> tuple[Worker, list[Task]]:
        worker = lock_worker(worker_id)
        release_outdated(worker, refresh)
        return worker, [] if worker.stopped else top_up(worker, 1 + ahead)

    return _turn(*written(lease), ahead)


def answer_task(worker_id: int, task_id: int, choice: Choice, *, more: bool = True, ahead: int = 0) -> Turn:
    def store_and_lease() -> tuple[Worker, Answer | None, list[Task]]:
        worker = lock_worker(worker_id)
        answer = record_answer(worker, task_id, choice)
        return worker, answer, top_up(worker, 1 + ahead) if more and not worker.stopped else []

    worker, answer, tasks = written(store_and_lease)
    turn = _turn(worker, tasks, ahead) if more else leave(worker_id)
    turn.answer = answer
    return turn


def undo_task(worker_id: int, task_id: int, ahead: int = 0) -> Turn:
    with writing():
        undo_answer(lock_worker(worker_id), task_id)
    return next_task(worker_id, ahead)


def leave(worker_id: int) -> Turn:
    with writing():
        worker = lock_worker(worker_id)
        take_back(held_tasks(worker), Task.State.RELEASED)
    return Turn(worker, "left")


def _turn(worker: Worker, tasks: list[Task], ahead: int) -> Turn:
    if not tasks:
        expire_leases(worker.project)
        with writing():
            worker = lock_worker(worker.pk)
            if worker.stopped:
                take_back(held_tasks(worker), Task.State.EXPIRED)
                return Turn(worker, "stopped", why=worker.status)
            tasks = top_up(worker, 1 + ahead, patient=True)
    return Turn(worker, "task", tasks[: 1 + ahead]) if tasks else _idle(worker)


def _idle(worker: Worker) -> Turn:
    """Tell a worker who got no task whether one may yet come."""
    project = worker.project

    def wait(why: str, seconds: int = SOON) -> Turn:
        return Turn(worker, "wait", why=why, retry_after=seconds)

    if project.archived:
        return Turn(worker, "done", why="archived")
    if project.paused:
        return wait("paused", LATER)
    unfinished = set(project.jobs.filter(state__in=Job.UNFINISHED).values_list("kind", flat=True))
    if Job.Kind.LOAD in unfinished or not project.mentions.exists():
        return wait("preparing", LATER)
    others_hold = project.tasks.filter(state=Task.State.HELD).exists()
    if not within_budget(project, worker.pay):
        return wait("held") if others_hold else Turn(worker, "done", why="budget")

    unseen = unseen_by(worker).filter(gold=None, decision=None)
    # With a plain fixed overlap, a mention that has its answers never opens again.
    may_reopen = (project.controls_quality or not project.fixed_overlap) and unseen.exists()
    held_for_worker = project.tasks.filter(state=Task.State.HELD, mention__in=unseen.filter(wanted__gt=0))
    if (may_reopen and others_hold) or held_for_worker.exists():
        return wait("held")
    if project.settled_rules != project.rules_version or (may_reopen and has_new_evidence(project)):
        enqueue_once(project, Job.Kind.SETTLE)
        return wait("weighing")
    if may_reopen and Job.Kind.TRAIN in unfinished:
        return wait("training")
    if unseen.filter(wanted__gt=0).exists():
        return wait("freed", 0)
    return Turn(worker, "done", why="finished")
