"""Erases who a worker is and all that they wrote. Their answers stay, and count as before."""

import secrets
from decimal import Decimal

from annotation.actions.changes import note_change
from annotation.actions.imported import pseudonym
from annotation.actions.leasing import held_tasks, lock_worker, take_back
from annotation.actions.storing import discard_result
from annotation.database import locked, writing
from annotation.errors import InputError, NotFound
from annotation.models import Job, Project, Task, Worker
from annotation.models.feedback import Proposal
from annotation.models.paying import Participant
from annotation.models.work import ERASED
from annotation.queries.paying import bonuses, prolific_study
from annotation.scrubbing import scrub


def find_worker(project: Project, who: str) -> Worker:
    """By what a person's request names: W12, their Prolific id, or their name in an imported file."""
    who = who.strip()
    found = project.workers.filter(participant__prolific_id=who.lower().removesuffix("@email.prolific.com"))
    matches = {*found, *project.workers.filter(token_digest=pseudonym(project.pk, who))}
    if who[:1] in ("W", "w") and who[1:].isdecimal() and len(who) < 18:
        matches.update(project.workers.filter(pk=int(who[1:])))
    if len(matches) > 1:
        raise InputError(f"{who} fits {' and '.join(sorted(map(str, matches)))}. Use that worker's page.")
    if not matches:
        raise NotFound(f"{project.slug} has no worker with that number, Prolific id or imported name.")
    return matches.pop()


def bonus_due(worker: Worker) -> Decimal:
    study = prolific_study(worker.project)
    owed = bonuses(worker.project, study) if study else []
    return sum((total - p.bonus_paid for p, total in owed if p.worker_id == worker.pk), Decimal(0))


def erase(worker: Worker, *, forfeit_bonus: bool = False) -> None:
    with writing():
        worker = lock_worker(worker.pk, even_if_erased=True)
        project = worker.project
        if not forfeit_bonus and (due := bonus_due(worker)):
            raise InputError(
                f"{worker} is owed a bonus of {due} {project.currency}, which cannot be paid without their "
                "Prolific id. Pay it and mark it as paid first, or choose to forfeit it."
            )
        take_back(held_tasks(worker), Task.State.RELEASED)
        Worker.objects.filter(pk=worker.pk).update(token_digest=ERASED + secrets.token_hex(16))
        Participant.objects.filter(worker=worker).delete()
        worker.messages.all().delete()
        worker.answers.exclude(comment="").update(comment="")
        _erase_proposed_entities(worker)
        _discard_exports(project)
        note_change(project)
    scrub()


def _erase_proposed_entities(worker: Worker) -> None:
    """An accepted one stays in the KB. Proposed spans stay too, as their words are the document's."""
    proposals = worker.proposals.filter(kind=Proposal.Kind.ENTITY)
    own = set(proposals.values_list("id", flat=True))
    steps = worker.project.reviews.filter(mention__in=proposals.values("mention"))
    for step in steps.filter(summary__startswith="Declined"):  # it quotes the name
        if own.intersection(step.proposals):
            step.summary = "Declined a new entity."
            step.save(update_fields=["summary"])
    proposals.delete()


def _discard_exports(project: Project) -> None:
    """They may hold comments, messages or Prolific ids. One under way stops when it finds its row gone."""
    for job in locked(project.jobs.filter(kind=Job.Kind.EXPORT)):
        discard_result(job)
        job.delete()
