"""Errors that are nobody's mistake: the disk is full, or a server that Crowdlink needs is away."""

import errno
import logging
import time

from django.db import InterfaceError, OperationalError

FULL_DISK = "The server's disk is full, so nothing new can be stored until its operator frees some space."
NO_DATABASE = "The database cannot be reached."
NO_REDIS = "Redis cannot be reached, so background jobs and live updates wait. Answers are still taken."
NO_STORAGE = "The file storage cannot be reached."

SQLITE_NO_SPACE = ("SQLITE_FULL", "SQLITE_IOERR_SHMSIZE", "SQLITE_IOERR_WRITE")
POSTGRES_NO_SPACE = "53100"
POSTGRES_AWAY = ("08", "53", "57P")  # lost connections, a lack of resources, and shutdowns
# By name, as their libraries are loaded only where they are used.
AWAY = {
    "redis.exceptions.ConnectionError": NO_REDIS,
    "redis.exceptions.TimeoutError": NO_REDIS,
    "botocore.exceptions.ConnectionError": NO_STORAGE,
    "botocore.exceptions.HTTPClientError": NO_STORAGE,
}
QUIET_SECONDS = 30


def outage(error: BaseException | None) -> str | None:
    """What to tell people, if the error is an outage."""
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return FULL_DISK
    if isinstance(error, OperationalError | InterfaceError):
        return _of_database(error.__cause__)
    names = (f"{kind.__module__}.{kind.__name__}" for kind in type(error).__mro__)
    return next((AWAY[name] for name in names if name in AWAY), None)


def _of_database(cause: BaseException | None) -> str | None:
    if hasattr(cause, "pgcode"):
        code = cause.pgcode  # type: ignore[union-attr]
        if code == POSTGRES_NO_SPACE:
            return FULL_DISK
        return NO_DATABASE if code is None or code.startswith(POSTGRES_AWAY) else None
    return FULL_DISK if getattr(cause, "sqlite_errorname", "") in SQLITE_NO_SPACE else None


class Brief(logging.Filter):
    """Logs an outage as one clear line now and then, and not as a traceback for each attempt."""

    def __init__(self) -> None:
        super().__init__()
        self._quiet_until: dict[str, float] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        error = record.exc_info[1] if record.exc_info else None
        if not (message := outage(error)):
            return True
        if time.monotonic() < self._quiet_until.get(message, 0):
            return False
        self._quiet_until[message] = time.monotonic() + QUIET_SECONDS
        record.msg, record.args = "%s (%s)", (message, " ".join(str(error).split()))
        record.exc_info = record.exc_text = None
        return True
