"""Starts a run when a project has enough that is new."""

from datetime import timedelta

from django.db.models import Exists, OuterRef
from django.utils import timezone

from annotation.jobs import enqueue_once
from annotation.models import Job, Project
from annotation.queries.progress import wants_answers
from learning.actions.training import adds_little, live_run, planned_run
from learning.models import Run

GROWTH, LEAST_NEW_LABELS = 0.25, 10
LULL = timedelta(seconds=30)  # after which fewer new answers are worth a run
REST_AFTER_FAILURE = timedelta(minutes=30)


def start_due_runs() -> None:
    busy = Job.objects.filter(project=OuterRef("pk"), kind__in=["train", "load"], state__in=Job.UNFINISHED)
    for project in Project.objects.filter(
        ~Exists(busy), auto_train=True, archived=False, simulates=None, kb__isnull=False
    ):
        if is_due(project):
            enqueue_once(project, Job.Kind.TRAIN)


def is_due(project: Project) -> bool:
    run, last = planned_run(project), project.runs.order_by("-number").first()
    if (live := live_run(project)) and adds_little(run, live):
        return False
    job = project.jobs.filter(kind=Job.Kind.TRAIN).order_by("-id").first()
    gave_up = (
        job
        and job.state != Job.State.DONE
        and job.finished
        and timezone.now() - job.finished < REST_AFTER_FAILURE
    )
    if gave_up and (last is None or run.same_inputs(last)):
        return False
    if last is None or not run.same_inputs(last) or last.state == Run.State.FAILED:
        return project.mentions.exists()
    if not project.fixed_overlap and not wants_answers(project):
        return False  # the workers are told that they are done, and a run could reopen mentions
    new = run.labels - last.labels
    if new >= max(LEAST_NEW_LABELS, GROWTH * last.labels):
        return True
    answered = project.answers.order_by("-id").values_list("created", flat=True).first()
    return not adds_little(run, last) and (answered is None or timezone.now() - answered > LULL)
