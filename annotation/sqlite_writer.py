"""SQLite has one writer at a time, and leaves the others to sleep and poll. Here they queue instead."""

import fcntl
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

from django.db import OperationalError, connection, transaction

T = TypeVar("T")

REST, LONGEST_REST_SECONDS = 3, 1  # times as long as the turn, so a job leaves workers most of the time

_writer, _thread = threading.Lock(), threading.local()
_waiting: deque[tuple[Callable[[], Any], Future[Any]]] = deque()


@contextmanager
def turn() -> Iterator[None]:
    """Wait until no other thread or process writes. A thread that has kept another process waiting rests."""
    if connection.in_atomic_block:
        yield
        return
    time.sleep(max(0, getattr(_thread, "rests_until", 0) - time.monotonic()))
    with _writer, _only_process() as is_awaited:
        start = time.monotonic()
        yield
        if is_awaited():
            _thread.rests_until = (now := time.monotonic()) + min(REST * (now - start), LONGEST_REST_SECONDS)


def in_company(work: Callable[[], T]) -> T:
    """The first thread to get its turn does the work of all who wait, and commits once.

    Nobody returns before that commit is on the disk, and work that raises is undone alone.
    """
    outcome: Future[T] = Future()
    _waiting.append((work, outcome))
    with _writer:
        if not outcome.done():
            _do_waiting()
    return outcome.result()


def _do_waiting() -> None:
    company: list[tuple[Callable[[], Any], Future[Any]]] = []
    try:
        with _only_process(), transaction.atomic():
            company = _take_waiting()
            attempts = [_attempt(work) for work, _ in company]
    except BaseException as error:
        for _, outcome in company or _take_waiting():
            outcome.set_exception(error)
        return
    for (_, outcome), (result, failure) in zip(company, attempts, strict=True):
        if failure:
            outcome.set_exception(failure)
        else:
            outcome.set_result(result)


def _take_waiting() -> list[tuple[Callable[[], Any], Future[Any]]]:
    return [_waiting.popleft() for _ in range(len(_waiting))]


def _attempt(work: Callable[[], T]) -> tuple[T | None, Exception | None]:
    try:
        with transaction.atomic():
            return work(), None
    except Exception as error:
        if isinstance(error, OperationalError) or connection.needs_rollback:
            raise  # such as a full disk, on which SQLite undoes the others' work too
        return None, error


@contextmanager
def _only_process() -> Iterator[Callable[[], bool]]:
    """Whoever waits holds the gate, so a busy process cannot take two turns in a row.

    Gives a test of whether anyone waits.
    """
    database = connection.settings_dict["NAME"]
    with Path(f"{database}-gate").open("ab") as gate, Path(f"{database}-turn").open("ab") as writer:
        fcntl.flock(gate, fcntl.LOCK_EX)
        fcntl.flock(writer, fcntl.LOCK_EX)
        fcntl.flock(gate, fcntl.LOCK_UN)
        yield lambda: _is_held(gate)


def _is_held(lock: BinaryIO) -> bool:
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    return False
