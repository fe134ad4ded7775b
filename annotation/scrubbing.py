"""Takes deleted text out of the database's files, as far as a live database allows."""

from django.db import connection

from annotation import sqlite_writer

PATIENCE_MILLISECONDS = 1000  # with a long reader, such as an export. Workers wait meanwhile


def scrub() -> None:
    """SQLite zeroes what it deletes (`secure_delete`), but its write-ahead log holds the earlier pages."""
    if connection.vendor != "sqlite" or connection.in_atomic_block:
        return
    with sqlite_writer.turn(), connection.cursor() as cursor:
        (usual,) = cursor.execute("PRAGMA busy_timeout").fetchone()
        cursor.execute(f"PRAGMA busy_timeout = {PATIENCE_MILLISECONDS}")
        try:
            cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        finally:
            cursor.execute(f"PRAGMA busy_timeout = {usual}")
