"""Takes workers' messages and proposals. Sending one again changes nothing."""

from django.db.models.functions import Substr

from annotation.actions.changes import note_change
from annotation.actions.leasing import lock_worker
from annotation.database import writing
from annotation.errors import InputError, NotFound
from annotation.models import Document, Mention, Worker
from annotation.models.feedback import Proposal

PROPOSED_CHARACTERS = 300  # of a span or a name
MOST_UNREAD = 20  # of one worker's messages
MOST_FOR_A_TASK = 20


def send_message(worker: Worker, text: str) -> None:
    with writing():
        worker = lock_worker(worker.pk)
        unread = worker.messages.filter(handled=False)
        if unread.filter(text=text).exists():
            return
        if unread.count() >= MOST_UNREAD:
            raise InputError(f"{MOST_UNREAD} of your messages are still waiting for the requester.")
        appeal = worker.stopped and worker.status != Worker.Status.WITHDRAWN
        worker.messages.create(project=worker.project, text=text, appeal=appeal)
        note_change(worker.project)


def propose_entity(worker: Worker, task_id: int, name: str, description: str) -> Proposal:
    mention = _mention_of(worker, task_id)
    return _store(worker, mention, Proposal.Kind.ENTITY, mention.start, mention.end, name, description)


def propose_span(worker: Worker, task_id: int, kind: str, start: int, end: int) -> Proposal | None:
    """A fix of the task's span, or a mention missed in its document. None if that is a mention already."""
    mention = _mention_of(worker, task_id)
    if not 0 < end - start <= PROPOSED_CHARACTERS:
        raise InputError(f"A span has from 1 to {PROPOSED_CHARACTERS} characters.")
    document = Document.objects.filter(pk=mention.document_id)
    text = document.values_list(Substr("text", start + 1, end - start), flat=True).get()
    if len(text) < end - start or not text.strip():
        raise InputError(f"The document has no words at {start}-{end}.")
    if Mention.objects.filter(document=mention.document_id, start=start, end=end).exists():
        return None
    return _store(worker, mention, kind, start, end, text)


def _mention_of(worker: Worker, task_id: int) -> Mention:
    if mention := Mention.objects.filter(tasks=task_id, tasks__worker=worker).first():
        return mention
    raise NotFound(f"You have no task {task_id}.")


def _store(
    worker: Worker, mention: Mention, kind: str, start: int, end: int, name: str, description: str = ""
) -> Proposal:
    with writing():
        earlier = mention.proposals.filter(worker=lock_worker(worker.pk))
        if same := earlier.filter(kind=kind, start=start, end=end, name=name).first():
            return same
        if earlier.count() >= MOST_FOR_A_TASK:
            raise InputError(f"A task takes at most {MOST_FOR_A_TASK} proposals.")
        note_change(worker.project)
        return mention.proposals.create(
            project=worker.project,
            worker=worker,
            document_id=mention.document_id,
            kind=kind,
            start=start,
            end=end,
            name=name,
            description=description,
        )
