"""Asks this host's helper process, and starts it if there is none."""

import os
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from msgspec import msgpack

from annotation.errors import InputError
from annotation.models import Project
from annotation.records import Document
from annotation.remote.calls import Unavailable
from learning.service import messages

CALLS_AT_ONCE = 3  # of a web process, whose other threads are thus left to the workers
WAIT_SECONDS = 50  # under the minute that proxies allow
RETRY_SECONDS = 0.1

_places = threading.BoundedSemaphore(CALLS_AT_ONCE)
_running = threading.Lock()  # held while a helper that this process started is alive


class Busy(Exception):
    """Too many calls are under way."""


class NoReply(Exception):
    """The helper took too long, or ended."""


@contextmanager
def place() -> Iterator[None]:
    """Hold one for the whole of a call, as a slow sender takes a thread too. Nobody queues for it."""
    if not _places.acquire(blocking=False):
        raise Busy(f"The linker takes {CALLS_AT_ONCE} calls at a time.")
    try:
        yield
    finally:
        _places.release()


def link(project: Project, documents: list[Document]) -> messages.Linked:
    if project.run is None:
        raise InputError("The project has no trained linker yet. Train one first: it needs no answers.")
    deadline = time.time() + WAIT_SECONDS
    question = msgpack.encode(messages.Question(project.pk, documents, deadline))
    match msgpack.decode(_exchange(question, deadline), type=messages.Reply):
        case messages.Linked() as linked:
            return linked
        case messages.Refused(message):
            raise InputError(message)
        case messages.KbAway(message, retry_after):
            raise Unavailable(message, retry_after)
    raise RuntimeError("The linker's process failed, and has logged why.")


def _exchange(question: bytes, deadline: float) -> bytes:
    while (left := deadline - time.time()) > 0:
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(left)
            try:
                connection.connect(messages.ADDRESS_FILE.read_text())
            except OSError:
                _start_helper()
                time.sleep(RETRY_SECONDS)
                continue
            with suppress(OSError), connection.makefile("rb") as replies:
                connection.sendall(question)
                connection.shutdown(socket.SHUT_WR)
                if reply := replies.read():
                    return reply
            break  # asking again could end the next helper too
    if deadline > time.time():
        raise NoReply("The linker's process ended. It may have run out of memory. The next call starts it.")
    raise NoReply(f"The linker gave no reply in {WAIT_SECONDS} seconds. It may still be loading.")


def _start_helper() -> None:
    if _running.acquire(blocking=False):
        threading.Thread(target=_run_helper, daemon=True).start()


def _run_helper() -> None:
    """It ends when its input closes, so it never outlives the code that started it."""
    command = [sys.executable, "-P", "-m", "learning.service.helper"]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    try:
        with subprocess.Popen(command, stdin=subprocess.PIPE, env=environment) as helper:
            helper.wait()
        time.sleep(1)  # one that cannot start is not tried ten times a second
    finally:
        _running.release()
