"""An owner's requests to train, roll back or simulate, which a job then carries out."""

from typing import Any

from annotation.actions.changes import lock_project
from annotation.database import writing
from annotation.errors import InputError
from annotation.jobs import enqueue
from annotation.models import Job, Project
from learning.models import Run


def request_training(project: Project, roll_back_to: Run | None = None) -> Job:
    if project.archived:
        raise InputError("The project is archived, so its linker stays as it is.")
    if project.kb_id is None:
        raise InputError("The linker needs a knowledge base. Upload one first.")
    if roll_back_to and not roll_back_to.has_weights:
        raise InputError(f"Run {roll_back_to.number} cannot go live, because its weights are not kept.")
    arguments = {"roll_back_to": roll_back_to.number} if roll_back_to else {}
    return _enqueue_unless_under_way(project, Job.Kind.TRAIN, arguments)


def request_simulation(project: Project, **arguments: Any) -> Job:
    """The arguments are those of `jobs.simulate`."""
    return _enqueue_unless_under_way(project, Job.Kind.SIMULATE, arguments)


def _enqueue_unless_under_way(project: Project, kind: Job.Kind, arguments: dict[str, Any]) -> Job:
    with writing():
        lock_project(project.pk)
        for job in project.jobs.filter(kind=kind, state__in=Job.UNFINISHED):
            if job.arguments == arguments:
                return job
        return enqueue(project, kind, **arguments)
