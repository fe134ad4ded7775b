"""The files on a project's upload page."""

from django.db.models import Case, Count, F, Q, QuerySet, Sum, When

from annotation.models import Job, Project
from annotation.models.projects import DroppedFile

BLAMED = Q(job__message__startswith=F("name"))  # a reader's error opens with the name of its file
# Without the test of the key, a preview that lacks it would match neither.
ANSWERS = Q(preview__has_key="kind", preview__kind="answers")
DOCUMENTS = Q(is_kb=False) & ~ANSWERS


def waiting_files(project: Project) -> QuerySet[DroppedFile]:
    """Those that no job has loaded or is loading."""
    taken = project.jobs.filter(kind=Job.Kind.LOAD, state__in=[Job.State.DONE, *Job.UNFINISHED])
    return project.dropped_files.exclude(job__in=taken)


def foreign_files(project: Project) -> QuerySet[DroppedFile]:
    """The waiting files that are not Unicode, whether or not their encoding has been chosen."""
    return waiting_files(project).exclude(preview__foreign="")


def kind_of(file: DroppedFile) -> str:
    """What it holds: a key of `previews.FORMATS`."""
    return "entities" if file.is_kb else file.preview.get("kind", "documents")


def blamed_first(files: QuerySet[DroppedFile]) -> QuerySet[DroppedFile]:
    """The file that made a job fail must be within reach, among however many."""
    return files.order_by(Case(When(BLAMED, then=0), default=1), "name")


def dropped_documents(files: QuerySet[DroppedFile]) -> dict[str, int]:
    return files.aggregate(
        files=Count("id"),
        documents=Sum("records", default=0),
        more=Count("id", filter=Q(preview__more=True)),
        with_gold=Sum("gold", default=0),
    )
