"""An owner's answer to a worker's message or appeal."""

from annotation.actions.changes import note_change
from annotation.actions.workers import unblock
from annotation.database import writing
from annotation.models.feedback import Message


def reply(message: Message, text: str, *, grant: bool = False) -> None:
    """Empty text only marks it as handled. `grant` lets the worker back in."""
    with writing():
        if grant and message.worker.stopped:
            unblock(message.worker)
        message.reply, message.handled = text or message.reply, True
        message.save(update_fields=["reply", "handled"])
        note_change(message.project)
