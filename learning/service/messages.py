"""What a web process and the helper say to each other. A connection carries one question and its reply."""

import socket

from django.conf import settings
from msgspec import Struct

from annotation.records import Distribution, Document

# Containers may share the data folder, and still cannot reach each other's sockets.
ADDRESS_FILE = settings.DATA / f"linker-{socket.gethostname()}.address"
LOCK_FILE = ADDRESS_FILE.with_suffix(".lock")


class Question(Struct):
    project: int
    documents: list[Document]
    deadline: float  # by `time.time`; nobody waits for the reply after it


class Suggestion(Struct):
    start: int
    end: int
    chances: Distribution


class Linked(Struct, tag=True):
    run: int
    documents: list[list[Suggestion]]


class Refused(Struct, tag=True):
    message: str


class KbAway(Struct, tag=True):
    message: str
    retry_after: float | None


class Failed(Struct, tag=True):
    """The helper has logged why."""


Reply = Linked | Refused | KbAway | Failed
