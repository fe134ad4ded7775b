"""What the last `restore` left in the database, for every host to find.

Storage has no transactions, so a restore commits the rows together with a note that the files are still to
come. The note's table is no model: it describes this installation, and belongs in no backup.
"""

import secrets
import shutil

from django.conf import settings
from django.core.files.storage import FileSystemStorage, storages
from django.db import connection
from filelock import FileLock

from annotation.errors import InputError
from annotation.folders import ROOT

TABLE = "crowdlink_restore"


def note_rows_restored(backup: str) -> None:
    with connection.cursor() as cursor:
        cursor.execute(f"DROP TABLE IF EXISTS {TABLE}")
        cursor.execute(f"CREATE TABLE {TABLE} (token text, unfinished text)")
        cursor.execute(f"INSERT INTO {TABLE} VALUES (%s, %s)", [secrets.token_hex(8), backup])


def note_files_restored() -> None:
    with connection.cursor() as cursor:
        cursor.execute(f"UPDATE {TABLE} SET unfinished = ''")


def last_restore() -> tuple[str, str]:
    """Its token, and the backup's name if it is unfinished."""
    if TABLE not in connection.introspection.table_names():
        return "", ""
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT token, unfinished FROM {TABLE}")
        return cursor.fetchone()


def follow_restore() -> None:
    """Refuse half an installation, and drop this host's copies of folders from before the restore."""
    token, unfinished = last_restore()
    if unfinished:
        raise InputError(
            f"The restore of {unfinished} has not finished. If it was cut short, run `restore` again."
        )
    if token:
        seen = settings.DATA / "restored"
        with FileLock(seen.with_suffix(".lock")):
            if not seen.exists() or seen.read_text() != token:
                if not isinstance(storages["projects"], FileSystemStorage):
                    shutil.rmtree(ROOT, ignore_errors=True)
                seen.write_text(token)
