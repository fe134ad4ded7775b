"""Trying a job again."""

from annotation.actions.dropping import load_files
from annotation.actions.exporting import repeat_export
from annotation.database import writing
from annotation.errors import InputError
from annotation.jobs import enqueue
from annotation.models import Job


def retry(job: Job) -> Job:
    """A new job with the same arguments. An upload takes its files as they stand on the page."""
    if job.inline or job.state not in (Job.State.FAILED, Job.State.CANCELLED):
        raise InputError("Only a job that a page started, and that failed or was cancelled, can be retried.")
    if job.kind == Job.Kind.LOAD and job.arguments and not job.arguments.get("kb_address"):
        return load_files(job.project, job.arguments["labels"])
    if job.kind == Job.Kind.EXPORT:
        return repeat_export(job)
    with writing():
        under_way = job.project.jobs.filter(kind=job.kind, state__in=Job.UNFINISHED).first()
        return under_way or enqueue(job.project, Job.Kind(job.kind), **job.arguments)
