"""Joining a study, and being blocked from it or let back in."""

import secrets

from annotation.actions.changes import note_change, note_new_evidence
from annotation.actions.leasing import held_tasks, lock_worker, take_back
from annotation.database import writing
from annotation.errors import InputError
from annotation.models import Project, Task, Worker
from annotation.queries.workers import token_digest


def join(project: Project, *, consent: bool = False) -> tuple[Worker, str]:
    """A new worker and their token."""
    if project.consent and not consent:
        raise InputError('This study has a consent text. Send "consent": true to agree to it.')
    token = secrets.token_urlsafe(32)
    with writing():
        worker = project.workers.create(token_digest=token_digest(token), consented_to=project.consent)
        note_change(project)
    return worker, token


def block(worker: Worker) -> None:
    """Their answers no longer count and their mentions reopen. Their work stays credited."""
    _set_status(worker, Worker.Status.BLOCKED)


def unblock(worker: Worker) -> None:
    _set_status(worker, Worker.Status.TRUSTED)


def _set_status(worker: Worker, status: Worker.Status) -> None:
    with writing():
        worker = lock_worker(worker.pk)
        worker.status = status
        worker.save(update_fields=["status"])
        if worker.stopped:
            take_back(held_tasks(worker), Task.State.EXPIRED)
        note_new_evidence(worker.project)
