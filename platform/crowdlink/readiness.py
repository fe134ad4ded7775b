"""Whether this host can serve workers. `degraded`: answers are taken, but something needs mending."""

import logging
import shutil
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from typing import Literal

from django.conf import settings
from django.core.files.storage import default_storage
from django.db import connection
from django.db.migrations.loader import MigrationLoader
from django.db.migrations.recorder import MigrationRecorder
from django.utils import timezone

from annotation.job_worker import THREADS
from annotation.models import JobWorker
from annotation.models.jobs import SILENCE

State = Literal["ok", "degraded", "failing"]
Check = Callable[[], None]

FRESH_SECONDS = 1  # anyone may ask, so the checks run no more often than this
LOW_DISK = 2**30
FULL_DISK = 2**25
PATIENCE_SECONDS = 1.5  # with Redis and with a bucket

logger = logging.getLogger(__name__)
_asking = ThreadPoolExecutor(1)


class Degraded(Exception):
    """From a check that otherwise fails the host."""


def database() -> None:
    with connection.cursor() as cursor:
        cursor.execute("SELECT 1")


def migrations() -> None:
    if missing := _last_migrations() - set(MigrationRecorder(connection).applied_migrations()):
        raise RuntimeError(f"Not applied: {sorted(missing)}")


@cache
def _last_migrations() -> set[tuple[str, str]]:
    return set(MigrationLoader(None).graph.leaf_nodes())


def storage() -> None:
    """A silent bucket must not hold up the reply until a load balancer gives the host up."""
    asked = _asking.submit(default_storage.listdir, "readiness")
    try:
        with suppress(FileNotFoundError):  # nothing is there, but a bucket must answer to say so
            asked.result(PATIENCE_SECONDS)
    except TimeoutError:
        asked.cancel()
        raise TimeoutError(f"No reply in {PATIENCE_SECONDS} s") from None


def disk() -> None:
    tempfile.TemporaryFile(dir=settings.DATA).close()
    if (free := shutil.disk_usage(settings.DATA).free) < LOW_DISK:
        raise (OSError if free < FULL_DISK else Degraded)(f"{free // 2**20} MB are free in {settings.DATA}")


def redis() -> None:
    from redis import Redis

    timeouts = {"socket_timeout": PATIENCE_SECONDS, "socket_connect_timeout": PATIENCE_SECONDS}
    with Redis.from_url(settings.REDIS_URL, **timeouts) as server:
        server.ping()


def job_workers() -> None:
    alive = JobWorker.objects.filter(heartbeat__gt=timezone.now() - SILENCE).values_list("queue", flat=True)
    if missing := sorted(set(THREADS) - set(alive)):
        raise RuntimeError("Start " + " and ".join(f"`crowdlink work --queue {queue}`" for queue in missing))


def _checks() -> dict[Check, State]:
    """With what each one's failure means."""
    checks: dict[Check, State] = dict.fromkeys([database, migrations, disk], "failing")
    not_for_answers = [storage, job_workers, redis] if settings.REDIS_URL else [storage, job_workers]
    return checks | dict.fromkeys(not_for_answers, "degraded")


class Readiness:
    """Reasons may name hosts and paths, so they go to the log, when a state changes."""

    def __init__(self) -> None:
        self._checking = threading.Lock()
        self._states: dict[str, State] = {}
        self._checked = float("-inf")

    def states(self) -> dict[str, State]:
        # A check that hangs must not take a thread for each further probe.
        if self._checking.acquire(blocking=not self._states):
            try:
                if time.monotonic() - self._checked >= FRESH_SECONDS:
                    self._states = {check.__name__: self._run(check, bad) for check, bad in _checks().items()}
                    self._checked = time.monotonic()
            finally:
                self._checking.release()
        return self._states

    def _run(self, check: Check, bad: State) -> State:
        state: State = "ok"
        reason = ""
        try:
            check()
        except Exception as error:  # each library has its own
            state, reason = "degraded" if isinstance(error, Degraded) else bad, f": {error}"
        if state != self._states.get(check.__name__, "ok"):
            logger.warning("The check of %s is %s%s", check.__name__, state, reason, extra={"state": state})
        return state


def overall(states: dict[str, State]) -> State:
    return max(states.values(), key=["ok", "degraded", "failing"].index)


readiness = Readiness()
