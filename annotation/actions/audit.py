"""Adds to the log."""

import logging

from django.db import Error

from annotation.database import writing
from annotation.models.audit import LogEntry

logger = logging.getLogger(__name__)


def record(entry: LogEntry) -> None:
    """The act is done by now, so a full disk must not make it look undone."""
    try:
        with writing():
            entry.save()
    except (Error, OSError):
        who = entry.account or entry.through
        logger.exception("Not stored in the log: %s, %s: %s", who, entry.slug, entry.action)
