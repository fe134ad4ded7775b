"""Answers web processes' questions, inside the helper process."""

import logging
import socketserver
import threading
import time
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from django.db import connection
from msgspec import msgpack

from annotation.errors import InputError
from annotation.models import Project
from annotation.remote.calls import Unavailable
from learning.actions.linking import Linking
from learning.service import messages

IDLE_SECONDS = 15 * 60
PROJECTS_LOADED = 3

logger = logging.getLogger(__name__)


class Loaded:
    """A project's linker. It takes one question at a time, so that loading holds up no other project."""

    def __init__(self) -> None:
        self._turn = threading.Lock()
        self._version: tuple[object, ...] = ()

    def answer(self, question: messages.Question) -> messages.Linked | None:
        """None if the asker has given up by the time that it is their turn."""
        if not self._turn.acquire(timeout=max(0, question.deadline - time.time())):
            return None
        try:
            return self._link(question)
        finally:
            self._turn.release()

    def _link(self, question: messages.Question) -> messages.Linked:
        project = Project.objects.filter(pk=question.project).first()
        if project is None or project.run is None:
            raise InputError("The project or its linker has just been removed.")
        version = project.run, project.content_version, project.ner_model, project.device
        if version != self._version:
            self._linking, self._version = Linking(project), version
        suggestions = self._linking.suggest(question.documents)
        documents = [
            [
                messages.Suggestion(mention.start, mention.end, {id: float(p) for id, p in chances.items()})
                for mention, chances in zip(document.mentions or [], found, strict=True)
            ]
            for document, found in zip(question.documents, suggestions, strict=True)
        ]
        return messages.Linked(project.run, documents)


@lru_cache(PROJECTS_LOADED)
def _loaded(project: int) -> Loaded:
    return Loaded()


def reply_to(question: messages.Question) -> messages.Reply | None:
    try:
        return _loaded(question.project).answer(question)
    except Unavailable as error:
        return messages.KbAway(str(error), error.retry_after)
    except InputError as error:
        return messages.Refused(str(error))
    except Exception:
        logger.exception("Linking failed in project %s", question.project)
        return messages.Failed()
    finally:
        connection.close()


class _Handler(socketserver.StreamRequestHandler):
    def handle(self) -> None:
        if reply := reply_to(msgpack.decode(self.rfile.read(), type=messages.Question)):
            with suppress(ConnectionError):  # the asker has given up
                self.wfile.write(msgpack.encode(reply))


class _Server(socketserver.ThreadingUnixStreamServer):
    daemon_threads = True
    request_queue_size = 64
    idle = False

    def handle_timeout(self) -> None:
        self.idle = True


def serve(address: Path, idle_seconds: float = IDLE_SECONDS) -> None:
    with _Server(str(address), _Handler) as server:
        server.timeout = idle_seconds
        messages.ADDRESS_FILE.write_text(str(address))
        try:
            while not server.idle:
                server.handle_request()
        finally:
            messages.ADDRESS_FILE.unlink()
