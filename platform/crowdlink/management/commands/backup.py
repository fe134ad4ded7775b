import sys
from argparse import ArgumentParser
from contextlib import nullcontext
from pathlib import Path
from typing import Any
from zipfile import ZipFile, is_zipfile

from django.conf import settings

from annotation.errors import InputError
from annotation.management import base
from annotation.restores import follow_restore
from crowdlink.backups.archive import MANIFEST
from crowdlink.backups.saving import back_up, private_file
from crowdlink.backups.tables import applied_migrations

STREAM = Path("-")


class Command(base.Command):
    help = "Write the database, the files and the secret key to one file. The server may be running."
    uses_database = False  # it is not migrated, so that a backup can come before an upgrade

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", metavar="FILE", type=Path, help="such as crowdlink.zip, or - for stdout")

    def handle(self, file: Path, **options: Any) -> None:
        if not applied_migrations():
            raise InputError(
                f"There is nothing to back up in {settings.DATA}. Set CROWDLINK_DATA and DATABASE_URL as the "
                "server has them."
            )
        follow_restore()
        _check_target(file)
        target = nullcontext(sys.stdout.buffer) if file == STREAM else private_file(file.resolve())
        with target as out, base.progress_bar() as progress:
            manifest = back_up(out, progress)
        if file != STREAM:
            self.stdout.write(f"{file} holds {manifest}. Keep it private: the secret key is in it.")


def _check_target(file: Path) -> None:
    if file == STREAM:
        if sys.stdout.isatty():
            raise InputError("A backup cannot be written to a terminal. Name a file, or redirect it.")
    elif not file.parent.is_dir():
        raise InputError(f"{file}: there is no folder {file.parent}.")
    elif _in_storage(file.resolve()):
        raise InputError(f"{file} would lie among the files that it holds. Choose another folder.")
    elif file.exists() and not _may_be_replaced(file):
        raise InputError(f"{file} exists and is not a backup, so it is left alone. Name another file.")


def _in_storage(path: Path) -> bool:
    return any(path.is_relative_to(settings.DATA / folder) for folder in ("files", "projects"))


def _may_be_replaced(file: Path) -> bool:
    if file.is_file() and is_zipfile(file):
        with ZipFile(file) as earlier:
            return MANIFEST in earlier.namelist()
    return file.is_file() and not file.stat().st_size
