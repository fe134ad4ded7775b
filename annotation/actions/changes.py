"""Marks that other processes look for, after a write."""

from django.db.models import F, QuerySet

from annotation.database import locked
from annotation.models import Project
from annotation.prepared import prepared


def lock_project(project_id: int) -> Project:
    """The project as it stands, and will until `writing` ends."""
    for project in _locked_project(project_id):
        return project
    raise Project.DoesNotExist


@prepared
def _locked_project(project_id: int) -> QuerySet[Project]:
    return locked(Project.objects.filter(pk=project_id))


def note_change(project: Project) -> None:
    """Have open pages show the project again."""
    Project.objects.filter(pk=project.pk).update(revision=F("revision") + 1)


def note_new_evidence(project: Project, corrections: int = 0) -> None:
    """Have the `settle` job look at everything again. `corrections` counts the labels that this changes."""
    Project.objects.filter(pk=project.pk).update(
        evidence_version=F("evidence_version") + 1,
        corrections=F("corrections") + corrections,
        revision=F("revision") + 1,
    )
