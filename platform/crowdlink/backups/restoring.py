"""Makes this installation what a backup holds."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from django.conf import settings
from django.contrib.auth.hashers import UNUSABLE_PASSWORD_PREFIX
from django.contrib.auth.models import User
from django.core.files import File
from django.core.files.storage import storages
from django.core.management import call_command
from django.db import DatabaseError, DataError, IntegrityError, connection, transaction
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.loader import MigrationLoader
from django.db.migrations.recorder import MigrationRecorder
from django.utils import timezone

from annotation import folders, restores
from annotation.actions.accounts import OPERATOR
from annotation.errors import InputError
from annotation.models import Project
from annotation.records import Progress
from crowdlink.backups import archive
from crowdlink.backups.archive import Reader, Rows, StoredFile
from crowdlink.backups.saving import all_files, back_up, private_file
from crowdlink.backups.tables import applied_migrations, database, own_tables, quote, run

ELSEWHERE = "Restore into an empty data folder, database and storage instead."


def check(backup: Reader, progress: Progress) -> None:
    loader = MigrationLoader(None)
    unknown = {app for app, name in backup.manifest.migrations if (app, name) not in loader.graph}
    if unknown & loader.migrated_apps:
        raise backup.newer()
    if unknown:
        raise InputError(
            f"{backup.name} has tables of {' and '.join(sorted(unknown))}, which are not in use here. Set "
            "the OIDC_* variables as they were, or upgrade Crowdlink. Nothing was changed."
        )
    backup.verify(progress)


def restore(backup: Reader, progress: Progress, *, replace: bool, keep_key: bool) -> Path | None:
    """Returns where the data that it replaced is kept, if there was any."""
    check(backup, progress)
    if not keep_key and os.environ.get("CROWDLINK_SECRET_KEY", "") not in ("", backup.secret_key()):
        raise InputError(
            "CROWDLINK_SECRET_KEY is not the backup's key, so members would be signed out and returning "
            f"Prolific participants would count as new. `unzip -p {backup.name} {archive.SECRET_KEY}` prints "
            "the right one. Add --keep-secret-key to go on with yours. Nothing was changed."
        )
    try:
        connection.ensure_connection()
    except DatabaseError as error:
        raise InputError(f"The database cannot be used: {error}. If it is damaged: {ELSEWHERE}") from error
    with (db := database()).alone():
        present = all_files()
        same = {file for file in present & set(backup.manifest.files) if _is_same(file, backup)}
        _, unfinished = restores.last_restore()
        kept = None
        if not unfinished and (found := _what_would_be_lost(present - same)):
            if not replace:
                raise InputError(
                    f"This installation has {found}. Add --replace to replace everything in it; a backup "
                    f"of it is then kept in {settings.DATA}. Nothing was changed."
                )
            kept = _keep_present_data(progress)
        with transaction.atomic():
            _replace_database(backup, progress)
            restores.note_rows_restored(backup.name)
            db.confirm_alone()  # a server that started meanwhile may have taken answers
        _replace_files(backup, present - same, same, progress)
        if not keep_key and not os.environ.get("CROWDLINK_SECRET_KEY"):
            with private_file(settings.DATA / "secret-key") as out:
                out.write(backup.secret_key().encode())
        os.sync()
        restores.note_files_restored()
    return kept


def _is_same(file: StoredFile, backup: Reader) -> bool:
    with storages[file[0]].open(file[1], "rb") as stream:
        return (
            archive.checksum(archive.chunks(stream)) == backup.manifest.checksums[archive.file_member(file)]
        )


def _what_would_be_lost(files: set[StoredFile]) -> str:
    """The operator's account, as a first start leaves it, is no loss."""
    counts, tables = {}, own_tables()
    if Project._meta.db_table in tables:
        untouched = {"username": OPERATOR, "password__startswith": UNUSABLE_PASSWORD_PREFIX}
        counts = {"project": Project.objects.count(), "account": User.objects.exclude(**untouched).count()}
    elif others := {app for app, _ in applied_migrations()} - MigrationLoader(None).migrated_apps:
        raise InputError(f"The database is another program's ({', '.join(sorted(others))}). {ELSEWHERE}")
    counts["stored file"] = len(files)
    return ", ".join(f"{count:,} {what}{'s' * (count > 1)}" for what, count in counts.items() if count)


def _keep_present_data(progress: Progress) -> Path:
    path = settings.DATA / f"before-restore-{timezone.now():%Y%m%d-%H%M%S}.zip"
    try:
        with private_file(path) as out:
            back_up(out, progress)
    except (DatabaseError, OSError) as error:
        raise InputError(
            f"The present data cannot be backed up ({error}), so it stays. {ELSEWHERE}"
        ) from error
    return path


def _replace_database(backup: Reader, progress: Progress) -> None:
    """Build the tables as they were then, fill them, and migrate them to what they are today."""
    db, manifest = database(), backup.manifest
    for name in [*own_tables(), MigrationRecorder.Migration._meta.db_table]:
        db.drop(name)
    executor = MigrationExecutor(connection)
    plan = executor.migration_plan(executor.loader.graph.leaf_nodes())
    then = [step for step in plan if (step[0].app_label, step[0].name) in manifest.migrations]
    executor.migrate([], then)

    built = {name: set(db.columns(name)) for name in own_tables()}
    if built != {name: set(table.columns) for name, table in manifest.tables.items()}:
        raise InputError(
            f"{backup.name} has other tables than its version of Crowdlink. Nothing was changed."
        )
    total, done = 1 + sum(table.rows for table in manifest.tables.values()), 0

    def batches(name: str) -> Iterator[Rows]:
        nonlocal done
        for rows in backup.rows(name):
            progress("Database", done / total)
            yield rows
            done += len(rows)

    try:
        with db.in_bulk(list(built)):
            for name, table in manifest.tables.items():
                run(f"DELETE FROM {quote(name)}")  # what a migration may have put there
                db.fill(name, table.columns, batches(name))
                if table.last_id is not None:
                    db.set_last_id(name, table.last_id)
            progress("Indexes", 1)
    except (DataError, IntegrityError) as error:
        raise InputError(
            f"The database refuses a row of {backup.name}: {error}\nNothing was changed."
        ) from error
    if len(then) < len(plan):
        progress("Upgrading", 1)
        call_command("migrate", verbosity=0, interactive=False, skip_checks=True)


def _replace_files(backup: Reader, stale: set[StoredFile], same: set[StoredFile], progress: Progress) -> None:
    for alias, name in stale:
        storages[alias].delete(name)
    for folder, _, _ in os.walk(folders.ROOT, topdown=False):
        with suppress(OSError):  # unless it is empty
            Path(folder).rmdir()
    for done, file in enumerate(missing := [file for file in backup.manifest.files if file not in same]):
        progress("Files", done / len(missing))
        with backup.open(archive.file_member(file)) as stream:
            storages[file[0]].save(file[1], File(stream))
