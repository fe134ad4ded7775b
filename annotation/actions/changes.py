"""Marks that other processes look for, after a write."""

from django.db.models import F

from annotation.models import Project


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
