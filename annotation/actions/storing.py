"""Files that jobs leave in storage. A job's row names its file before it is written, so none is ever lost."""

import secrets
from pathlib import Path

from django.core.files import File
from django.core.files.storage import default_storage

from annotation.database import writing
from annotation.folders import stored_files
from annotation.jobs import Cancelled
from annotation.models import Job, Project


def store_result(job: Job, path: Path) -> None:
    """Under the name in `job.arguments["stored"]`."""
    discard_result(job)  # of an attempt that was killed
    name = job.arguments["stored"] = f"exports/{secrets.token_hex(16)}"
    save_arguments(job)
    try:
        with path.open("rb") as file:
            default_storage.save(name, File(file))
        save_arguments(job)
    except BaseException:
        default_storage.delete(name)
        raise


def save_arguments(job: Job) -> None:
    with writing():
        own = Job.objects.filter(pk=job.pk, attempt=job.attempt, state=Job.State.RUNNING)
        if not own.update(arguments=job.arguments):
            raise Cancelled  # another process has taken it over, or its project is gone


def discard_result(job: Job) -> None:
    """With the piece that a killed process left under a longer name."""
    if name := job.arguments.get("stored"):
        for found in list(stored_files(default_storage, name.partition("/")[0])):
            if found.startswith(name):
                default_storage.delete(found)


def discard_leftovers(project: Project) -> None:
    """The files of jobs that were killed and never run again."""
    released = set(project.releases.values_list("stored", flat=True))
    ended = project.jobs.filter(
        state__in=[Job.State.FAILED, Job.State.CANCELLED], arguments__has_key="stored"
    )
    for job in ended.filter(kind__in=[Job.Kind.EXPORT, Job.Kind.RELEASE]):
        if job.arguments["stored"] not in released:
            discard_result(job)


def discard_files(project: Project) -> None:
    """Of a project that is being deleted."""
    for job in project.jobs.filter(arguments__has_key="stored"):
        discard_result(job)
    for name in project.releases.values_list("stored", flat=True):
        default_storage.delete(name)
