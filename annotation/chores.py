"""What a job worker sees to every second. It follows from the stored state, so nothing is ever missed."""

from datetime import timedelta

from django.db.models import Exists, F, OuterRef, Q
from django.utils import timezone

from annotation.actions.leasing import expire_leases
from annotation.jobs import enqueue_once
from annotation.models import Answer, Job, Project, Task

REST_AFTER_FAILURE = timedelta(minutes=1)


def tend_projects() -> None:
    now = timezone.now()
    projects = Project.objects.filter(simulates=None)

    overdue = Task.objects.filter(project=OuterRef("pk"), state=Task.State.HELD, expires__lte=now)
    for project in projects.filter(Exists(overdue)):
        expire_leases(project)

    # A load with no files finishes what a killed one had accepted. One that is running does so itself.
    failures = Job.objects.filter(
        project=OuterRef("pk"), state=Job.State.FAILED, finished__gt=now - REST_AFTER_FAILURE
    )
    could_not = Exists(failures.filter(kind=Job.Kind.LOAD, arguments={}))
    for project in projects.filter(~could_not, opening=True, archived=False):
        enqueue_once(project, Job.Kind.LOAD)

    new_answers = Exists(Answer.objects.filter(project=OuterRef("pk"), id__gt=OuterRef("settled_answer")))
    new_evidence = Q(new_answers) | ~Q(settled_evidence=F("evidence_version"))
    rested = Q(settle_after=None) | Q(settle_after__lte=now)
    just_failed = failures.filter(kind=Job.Kind.SETTLE)
    behind = ~Q(settled_rules=F("rules_version")) | (new_evidence & rested)
    for project in projects.filter(behind, ~Exists(just_failed), opening=False):
        enqueue_once(project, Job.Kind.SETTLE)
