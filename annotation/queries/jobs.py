"""Jobs as pages show them."""

from collections.abc import Iterable
from datetime import timedelta

from django.db.models import Exists, OuterRef, QuerySet
from django.utils import timezone

from annotation.models import Job, JobWorker, Project, Worker
from annotation.models.jobs import SILENCE

ROUTINE = timedelta(seconds=10)  # most jobs that settle are over sooner, and would only flicker


def listed_jobs(project: Project) -> QuerySet[Job]:
    """Newest first, each with whether a later one of its kind has been `tried_again`."""
    later = project.jobs.filter(kind=OuterRef("kind"), id__gt=OuterRef("id"))
    routine = project.jobs.filter(
        kind=Job.Kind.SETTLE, state__in=Job.UNFINISHED, created__gt=timezone.now() - ROUTINE
    )
    return project.jobs.exclude(pk__in=routine).annotate(tried_again=Exists(later)).order_by("-id")


def unserved_queues(jobs: Iterable[Job], *others: str) -> list[str]:
    """Of the queues in which these jobs wait, and the others named, those that no job worker serves."""
    needed = {*others, *(job.queue for job in jobs if job.state in Job.UNFINISHED and not job.inline)}
    served = JobWorker.objects.filter(heartbeat__gt=timezone.now() - SILENCE)
    return sorted(needed - set(served.values_list("queue", flat=True))) if needed else []


def withdrawals(project: Project) -> int:
    """An export that was made with fewer holds answers that may no longer be used."""
    return project.workers.filter(status=Worker.Status.WITHDRAWN).count()
