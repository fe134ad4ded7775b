"""Stores and undoes answers. Both take a worker whom the caller has locked."""

from dataclasses import dataclass

from django.db.models import QuerySet
from django.utils import timezone

from annotation import quality, records
from annotation.actions.changes import note_new_evidence
from annotation.actions.leasing import has_room, held_tasks
from annotation.actions.settling import lock_group, save_group
from annotation.consensus import Standing, judge_and_weigh
from annotation.database import insert_row, update_rows
from annotation.errors import InputError, NotFound
from annotation.merges import followed
from annotation.models import Answer, Entity, Mention, Purpose, Task, Worker
from annotation.prepared import prepared
from annotation.queries.retired import as_merged, successors
from annotation.queries.tallies import LEFT_OUT, Tallies, Tally, read_tallies
from annotation.records import Outcome

TESTS = (Purpose.CHECK, Purpose.QUALIFICATION)
WORKER_FIELDS = ["status", "credited", "checks", "checks_passed", "hasty", "last_answered", "stored_standing"]


@dataclass(frozen=True)
class Choice:
    outcome: Outcome
    entity: str | None = None
    comment: str = ""


def record_answer(worker: Worker, task_id: int, choice: Choice) -> Answer | None:
    """Store a choice. If the worker has answered this mention, change nothing and return that answer."""
    task, document_id, group = _own_task(worker, task_id)
    if task.state != Task.State.HELD:
        if earlier := worker.answers.filter(mention=task.mention_id, superseded=False).first():
            return earlier
        if worker.stopped and task.state != Task.State.EXPIRED:
            return None
    _check_entity(worker, task, choice)

    tallies = read_tallies(lock_group(document_id, group))
    tally = next(tally for tally in tallies if tally.mention.pk == task.mention_id)
    answer = _new_answer(worker, task, tally.mention, choice)
    if task.state == Task.State.HELD:
        tally.mention.held -= 1
    else:
        _admit_late(answer, tally.mention)
    insert_row(answer)
    task.state = Task.State.ANSWERED
    update_rows([task], ["state"])

    judgement, weighed = _judged(worker, tallies, tally, answer)
    tally.add(_as_record(answer), task.purpose, worker.status)
    save_group(worker.project, tallies, None if worker.status in LEFT_OUT else weighed)
    _count(worker, answer, judgement, 1)
    return answer


def undo_answer(worker: Worker, task_id: int) -> None:
    """Withdraw the worker's latest answer, and hand them its task again."""
    task, document_id, group = _own_task(worker, task_id)
    if task.state == Task.State.HELD:
        return
    answer = worker.answers.order_by("-id").first()
    if answer is None or answer.task_id != task.pk or answer.superseded or worker.stopped:
        raise InputError("Only your latest answer can be undone.")
    final = task.purpose == Purpose.QUALIFICATION or worker.project.archived
    if final or answer.surplus or not answer.credited:
        raise InputError("This answer can no longer be undone.")
    mentions = lock_group(document_id, group)
    Answer.objects.filter(pk=answer.pk).update(superseded=True)
    Task.objects.filter(pk=task.pk).update(state=Task.State.HELD)

    tallies = read_tallies(mentions)
    tally = next(tally for tally in tallies if tally.mention.pk == task.mention_id)
    tally.mention.held += 1
    save_group(worker.project, tallies)
    _count(worker, answer, _judged(worker, tallies, tally, answer)[0], -1)
    note_new_evidence(worker.project)


def _own_task(worker: Worker, task_id: int) -> tuple[Task, int, int]:
    """The task, and its mention's document and group."""
    for task in _task(task_id, worker.pk):
        ((document_id, group),) = _group_of(task.mention_id)
        return task, document_id, group
    raise NotFound(f"You have no task {task_id}.")


@prepared
def _task(task_id: int, worker_id: int) -> QuerySet[Task]:
    return Task.objects.filter(pk=task_id, worker=worker_id)


@prepared
def _group_of(mention_id: int) -> QuerySet[Mention, tuple[int, int]]:
    return Mention.objects.filter(pk=mention_id).values_list("document_id", "group")


def _check_entity(worker: Worker, task: Task, choice: Choice) -> None:
    if choice.entity is None or choice.entity in task.shown:
        return
    if not Entity.objects.filter(kb=worker.project.kb_id, key=choice.entity).exists():
        raise InputError(f"The knowledge base has no entity with the id {choice.entity!r}.")


def _new_answer(worker: Worker, task: Task, mention: Mention, choice: Choice) -> Answer:
    now = timezone.now()
    meant = records.meaning(choice.outcome, choice.entity)
    meant = followed(meant, successors(worker.project, [meant]))
    return Answer(
        project=worker.project,
        worker=worker,
        mention=mention,
        task=task,
        outcome=choice.outcome,
        entity=choice.entity,
        comment=choice.comment,
        created=now,
        seconds=(now - max(task.leased, worker.last_answered or task.leased)).total_seconds(),
        passed=meant == mention.entity if task.purpose in TESTS else None,
    )


def _admit_late(answer: Answer, mention: Mention) -> None:
    """Work is never thrown away. It is paid for unless the budget is spent or the task was given back."""
    worker, task = answer.worker, answer.task
    if held_tasks(worker).filter(mention=mention).update(state=Task.State.RELEASED):
        mention.held -= 1  # the worker was handed the same mention again, and this answers it
        return
    answer.surplus = task.purpose not in TESTS and mention.wanted <= mention.held
    deserved = task.state == Task.State.EXPIRED or not answer.surplus
    answer.credited = deserved and has_room(worker)


def _as_record(answer: Answer) -> records.Answer:
    task = answer.task
    given = records.Answer(
        answer.worker_id, task.shown, Outcome(answer.outcome), answer.entity, task.suggestion
    )
    return as_merged(answer.project, [given])[0]


def _judged(
    worker: Worker, tallies: Tallies, tally: Tally, answer: Answer
) -> tuple[Standing, list[records.Consensus]]:
    """What an answer, which the tallies do not hold, tells about its worker and about the mentions."""
    (group,) = tallies.groups
    tallies.standings[worker.pk] = worker.standing
    items = [member.item for member in group]
    return judge_and_weigh(
        worker.project.crowd, items, group.index(tally), _as_record(answer), tallies.standings
    )


def _count(worker: Worker, answer: Answer, judgement: Standing, sign: int) -> None:
    """Add an answer to the worker's record, or with a sign of -1 take it off."""
    worker.standing = worker.standing + sign * judgement
    worker.credited += sign * answer.credited
    worker.checks += sign * (answer.passed is not None)
    worker.checks_passed += sign * bool(answer.passed)
    worker.hasty += sign * quality.is_hasty(answer)
    worker.last_answered = timezone.now()
    worker.status = quality.status_earned(worker)
    update_rows([worker], WORKER_FIELDS)
