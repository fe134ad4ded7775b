"""Joining a study, withdrawing from it, and being blocked from it or let back in."""

import secrets

from django.utils.crypto import salted_hmac

from annotation.actions.changes import lock_project, note_change, note_new_evidence
from annotation.actions.leasing import held_tasks, lock_worker, take_back
from annotation.database import writing
from annotation.errors import InputError
from annotation.models import Project, Task, Worker
from annotation.models.work import ERASED
from annotation.prolific import Arrival
from annotation.queries.paying import prolific_study
from annotation.queries.workers import token_digest


def join(project: Project, *, consent: bool = False, arrival: Arrival | None = None) -> tuple[Worker, str]:
    """A new worker and their token. Someone from Prolific is the same worker each time they come."""
    if project.consent and not consent:
        raise InputError('This study has a consent text. Send "consent": true to agree to it.')
    study = prolific_study(project)
    if study and (arrival is None or (study.verifies and not arrival.verified)):
        raise InputError("This study is open only through Prolific.")
    with writing():
        worker = _returning_worker(project, arrival) if arrival else None
        if arrival and not worker:
            lock_project(project.pk)  # the same person may be joining in another tab
            worker = _returning_worker(project, arrival)
        token = secrets.token_urlsafe(32)
        if not worker:
            worker = project.workers.create(
                token_digest=token_digest(token), consented_to=project.consent, pay=project.pay_per_answer
            )
            if arrival:
                project.participants.create(worker=worker, **arrival._asdict())
            note_change(project)
        if arrival:
            token = _participant_token(worker, arrival)
            own = Worker.objects.filter(pk=worker.pk).exclude(token_digest__startswith=ERASED)
            own.exclude(token_digest=token_digest(token)).update(token_digest=token_digest(token))
    return worker, token


def _participant_token(worker: Worker, arrival: Arrival) -> str:
    """Derived, not drawn: the same on every device, yet never stored. After an erasure it is another."""
    person = f"{worker.pk} {arrival.prolific_id}"
    return salted_hmac("crowdlink.participant", person, algorithm="sha256").hexdigest()


def _returning_worker(project: Project, arrival: Arrival) -> Worker | None:
    participant = project.participants.filter(prolific_id=arrival.prolific_id).first()
    if participant is None:
        return None
    # A participant's id is known to every requester they have worked for, so alone it proves nothing.
    if not arrival.verified and participant.submission_id != arrival.submission_id:
        raise InputError("This participant has already joined, under another submission.")
    if arrival.verified:
        project.participants.filter(pk=participant.pk).update(**arrival._asdict())
    return participant.worker


def withdraw(worker: Worker) -> None:
    """Their answers leave the consensus and the exports, for good. Their work stays credited."""
    _set_status(worker, Worker.Status.WITHDRAWN)


def block(worker: Worker) -> None:
    """Their answers no longer count and their mentions reopen. Their work stays credited."""
    _set_status(worker, Worker.Status.BLOCKED)


def unblock(worker: Worker) -> None:
    _set_status(worker, Worker.Status.TRUSTED)


def _set_status(worker: Worker, status: Worker.Status) -> None:
    with writing():
        worker = lock_worker(worker.pk, even_if_erased=True)
        withdrawn = status == Worker.Status.WITHDRAWN
        if worker.status == Worker.Status.WITHDRAWN and not withdrawn:
            raise InputError(f"{worker} has withdrawn their consent, which nobody else can change.")
        worker.status = status
        worker.save(update_fields=["status"])
        if worker.stopped:
            take_back(held_tasks(worker), Task.State.RELEASED if withdrawn else Task.State.EXPIRED)
        note_new_evidence(worker.project, corrections=worker.answered)
