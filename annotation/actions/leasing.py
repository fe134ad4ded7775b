"""Hands out tasks, and takes them back."""

import random
from collections import Counter
from collections.abc import Collection
from datetime import timedelta
from functools import partial

from django.db.models import Exists, F, OuterRef, Q, QuerySet
from django.utils import timezone

from annotation import quality
from annotation.actions.changes import lock_project
from annotation.consensus import Reliability
from annotation.database import insert_row, locked, update_rows, writing
from annotation.errors import Erased
from annotation.models import Mention, Project, Purpose, Source, Task, Worker
from annotation.prepared import prepared
from annotation.queries.progress import within_budget
from annotation.queries.retired import retired_entities
from annotation.records import NIL

CHECKS_TO_CHOOSE_FROM = 4


def lock_worker(worker_id: int, *, even_if_erased: bool = False) -> Worker:
    """Every change to a worker's tasks starts here, so that their requests take turns."""
    for worker in _locked_worker(worker_id):
        if worker.erased and not even_if_erased:
            raise Erased
        (worker.project,) = _project(worker.project_id)
        return worker
    raise Worker.DoesNotExist


@prepared
def _locked_worker(worker_id: int) -> QuerySet[Worker]:
    return locked(Worker.objects.filter(pk=worker_id))


@prepared
def _project(project_id: int) -> QuerySet[Project]:
    return Project.objects.filter(pk=project_id)


def held_tasks(worker: Worker) -> QuerySet[Task]:
    return Task.objects.filter(worker=worker.pk, state=Task.State.HELD)


@prepared
def _held_in_order(worker_id: int) -> QuerySet[Task]:
    return held_tasks(Worker(pk=worker_id)).order_by("id")


def top_up(worker: Worker, count: int, *, patient: bool = False) -> list[Task]:
    """The tasks that a locked worker holds, oldest first, after leasing more until there are `count`.

    Mentions that another request has locked are passed over, unless `patient`. Only a transaction that
    holds no mention may be patient, or two could wait for each other.
    """
    if worker.project.archived:
        return []
    project, tasks = worker.project, _held_in_order(worker.pk)
    deadline = timezone.now() + timedelta(minutes=project.lease_minutes)
    if any(deadline - task.expires > timedelta(minutes=project.lease_minutes / 2) for task in tasks):
        held_tasks(worker).update(expires=deadline)
    if project.paused or project.settled_rules != project.rules_version:
        return tasks
    while len(tasks) < count and (task := _lease(worker, len(tasks), patient and not tasks)):
        task.expires = deadline
        insert_row(task)
        tasks.append(task)
    return tasks


def unseen_by(worker: Worker) -> QuerySet[Mention]:
    taken = Task.objects.filter(mention=OuterRef("pk"), worker=worker.pk, state__in=Task.TAKEN)
    return Mention.objects.filter(~Exists(taken), project=worker.project_id)


def has_room(worker: Worker) -> bool:
    """Whether the budget pays for one more answer of theirs. It then stays so until the transaction ends."""
    if worker.project.answer_limit is not None:
        lock_project(worker.project_id)
    return within_budget(worker.project, worker.pay)


def _lease(worker: Worker, held: int, patient: bool) -> Task | None:
    project, reliability = worker.project, worker.reliability
    mention = _most_wanted(worker, reliability, patient)
    if mention is None or not has_room(worker):
        return None  # and no check either: a check is only worth its price if real work follows
    purpose = Purpose.LABEL if mention.source == Source.OPEN else Purpose.AUDIT
    # Before a check takes the task's place, or a marked suggestion or its run would tell the two apart.
    blind, run = quality.is_blind(project, reliability, mention, purpose), mention.run
    if (test := quality.test_due(worker, reliability, held)) and (known := _known_mention(worker, test)):
        mention, purpose = known, test
        mention.revealed |= purpose == Purpose.QUALIFICATION
    mention.held += 1
    update_rows([mention], ["held", "revealed"])

    shown, suggestion = _offer(project, mention, purpose), quality.suggested(mention)
    if blind or purpose == Purpose.QUALIFICATION or (suggestion and mention.run != run):
        random.shuffle(shown)
        suggestion = None
    return Task(
        project=project,
        worker=worker,
        mention=mention,
        purpose=purpose,
        leased=timezone.now(),
        shown=shown,
        suggestion=suggestion if suggestion in shown else None,
        run=run,
    )


def _most_wanted(worker: Worker, reliability: Reliability, patient: bool) -> Mention | None:
    """Hard mentions go to trusted workers first, and to others only when nothing else is left."""
    trusted = quality.is_trusted(reliability) and not worker.project.fixed_overlap
    for hard in (trusted, not trusted):
        for mention in _HEAD_OF_QUEUE[patient](worker.pk, worker.project_id, hard):
            return mention
    return None


def _head_of_queue(worker_id: int, project_id: int, hard: bool, *, patient: bool) -> QuerySet[Mention]:
    queue = unseen_by(Worker(pk=worker_id, project_id=project_id)).filter(wanted__gt=F("held"), hard=hard)
    return locked(queue, skip_busy=not patient).order_by("-priority", "id")[:1]


_HEAD_OF_QUEUE = {patient: prepared(partial(_head_of_queue, patient=patient)) for patient in (False, True)}


def _known_mention(worker: Worker, purpose: Purpose) -> Mention | None:
    """A mention whose answer was shown in a qualification is never again a hidden check."""
    has_space = Q(gold__isnull=False) | Q(counted__lt=worker.project.max_answers - F("held"))
    known = locked(unseen_by(worker).filter(has_space, known=True), skip_busy=True).order_by("lot")
    # `__in`, because SQLite cannot use the index for Django's bare `WHERE NOT revealed`.
    hidden = known.filter(revealed__in=[False])
    pools = [hidden.filter(lot__gte=random.random()), hidden]
    if purpose == Purpose.QUALIFICATION:
        pools.insert(0, known.filter(revealed__in=[True]))
    for pool in pools:
        if mentions := list(pool[:CHECKS_TO_CHOOSE_FROM]):
            return max(mentions, key=lambda mention: len(mention.candidates))  # the hardest to guess
    return None


def _offer(project: Project, mention: Mention, purpose: Purpose) -> list[str]:
    """The candidates to show, the likeliest first."""
    if purpose in (Purpose.LABEL, Purpose.AUDIT) and mention.votes and not project.fixed_overlap:
        # Shuffled later. It drops what earlier workers rejected, and has what they found by search.
        ranked = quality.worth_showing(mention.ranking)
    else:
        ranked = quality.worth_showing(mention.prior.items())
    ranked = ranked[: 2 * project.candidates_shown]
    is_test = purpose in (Purpose.CHECK, Purpose.QUALIFICATION)
    answer = [mention.entity] if is_test and mention.entity != NIL else []
    retired = retired_entities(project, ranked + answer)
    shown = [entity for entity in ranked if entity not in retired][: project.candidates_shown]
    if missing := [entity for entity in answer if entity not in retired and entity not in shown]:
        shown = shown[: project.candidates_shown - 1] + missing  # a check must be fair
    return shown


def take_back(tasks: QuerySet[Task], state: Task.State) -> None:
    """Return a locked worker's held tasks to the pool."""
    if leases := dict(tasks.values_list("id", "mention_id")):
        Task.objects.filter(pk__in=leases).update(state=state)
        freed = Counter(leases.values())
        mentions = list(locked(Mention.objects.filter(pk__in=freed).only("held")).order_by("id"))
        for mention in mentions:
            mention.held -= freed[mention.pk]
        update_rows(mentions, ["held"])


def release_outdated(worker: Worker, task_ids: Collection[int]) -> None:
    """Give back those of these tasks that were made before the live run."""
    if task_ids and worker.project.run is not None:
        outdated = held_tasks(worker).filter(pk__in=task_ids).exclude(run=worker.project.run)
        take_back(outdated, Task.State.RELEASED)


def expire_leases(project: Project) -> None:
    overdue = Task.objects.filter(project=project, state=Task.State.HELD, expires__lte=timezone.now())
    for worker_id in set(overdue.values_list("worker_id", flat=True)):
        with writing():
            worker = lock_worker(worker_id, even_if_erased=True)
            take_back(overdue.filter(worker=worker), Task.State.EXPIRED)
