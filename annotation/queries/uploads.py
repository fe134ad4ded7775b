"""The files on a project's upload page."""

from django.db.models import Count, Max, QuerySet, Sum

from annotation.models import Job, Project
from annotation.models.projects import DroppedFile


def waiting_files(project: Project) -> QuerySet[DroppedFile]:
    """Those that no job has loaded or is loading."""
    taken = project.jobs.filter(kind=Job.Kind.LOAD, state__in=[Job.State.DONE, *Job.UNFINISHED])
    return project.dropped_files.exclude(job__in=taken)


def dropped_documents(files: QuerySet[DroppedFile]) -> dict[str, int]:
    return files.aggregate(
        files=Count("id"),
        documents=Sum("records", default=0),
        most=Max("records", default=0),
        with_gold=Sum("gold", default=0),
    )
