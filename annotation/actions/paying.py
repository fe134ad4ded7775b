"""Setting a study up for Prolific, and keeping track of bonuses."""

from decimal import Decimal

from django.db.models import F

from annotation.actions.changes import note_change
from annotation.database import writing
from annotation.models import Project
from annotation.models.paying import Participant, ProlificStudy
from annotation.queries.paying import bonuses


def save_study(study: ProlificStudy) -> None:
    with writing():
        study.save()
        note_change(study.project)


def remove_study(project: Project) -> None:
    """The links admit anyone again. Participants and what they were paid are kept."""
    with writing():
        ProlificStudy.objects.filter(project=project).delete()
        note_change(project)


def list_bonuses(project: Project, study: ProlificStudy) -> list[tuple[str, Decimal]]:
    """What is due, by Prolific id. The list is remembered, as answers go on arriving while it is paid."""
    with writing():
        due = bonuses(project, study)
        project.participants.update(bonus_listed=F("bonus_paid"))
        for participant, total in due:
            participant.bonus_listed = total
        Participant.objects.bulk_update([participant for participant, _ in due], ["bonus_listed"], 500)
    return [(participant.prolific_id, total - participant.bonus_paid) for participant, total in due]


def mark_bonuses_paid(project: Project) -> int:
    """Those of the last list. Returns how many people that was."""
    with writing():
        note_change(project)
        listed = project.participants.filter(bonus_listed__gt=F("bonus_paid"))
        return listed.update(bonus_paid=F("bonus_listed"))
