"""What all of Crowdlink's commands share."""

import gzip
import secrets
from argparse import ArgumentParser
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any, BinaryIO, cast

from django.conf import settings
from django.core.files import File
from django.core.management import BaseCommand, CommandError, call_command
from django.db import OperationalError, connection
from django.db.migrations.executor import MigrationExecutor
from tqdm import tqdm

from annotation.actions import uploads
from annotation.audit.commands import logging_command
from annotation.database import alone
from annotation.errors import InputError
from annotation.models import Project
from annotation.outages import outage
from annotation.records import Progress
from annotation.restores import follow_restore

DEFAULT_URL = "http://127.0.0.1:8000"
ADDRESS_FILE = "address"  # where the server last listened
INTERRUPTED = 130


class Command(BaseCommand):
    """Needs no set-up step, and ends on bad input with a message, not a traceback."""

    requires_system_checks: list[str] = []
    suppressed_base_arguments = {
        *(
            "--version",
            "--verbosity",
            "--settings",
            "--pythonpath",
            "--traceback",
            "--no-color",
            "--force-color",
        )
    }
    uses_database = True
    logged: dict[str, str]  # for the words of its entry in the log

    def execute(self, *args: Any, **options: Any) -> Any:
        try:
            if self.uses_database:
                follow_restore()
                migrate()
            with logging_command(self.__module__.rpartition(".")[2], options) as self.logged:
                return super().execute(*args, **options)
        except InputError as error:
            raise CommandError(str(error)) from error
        except OSError as error:
            if cause := outage(error):
                raise CommandError(cause) from error
            raise CommandError(
                f"{error.filename}: {error.strerror}." if error.filename else str(error)
            ) from error
        except Exception as error:
            unusable = "The database cannot be used." if isinstance(error, OperationalError) else None
            if cause := outage(error) or unusable:
                raise CommandError(f"{cause} ({' '.join(str(error).split())})") from error
            raise
        except KeyboardInterrupt:
            raise CommandError("Interrupted.", returncode=INTERRUPTED) from None


class ProjectCommand(Command):
    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("project", metavar="PROJECT", help="the project's short name")


def migrate() -> None:
    with alone("migrate"):
        executor = MigrationExecutor(connection)
        if executor.migration_plan(executor.loader.graph.leaf_nodes()):
            call_command("migrate", verbosity=0, interactive=False, skip_checks=True)


def find_project(slug: str) -> Project:
    if project := Project.objects.filter(slug=slug).first():
        return project
    known = ", ".join(Project.objects.order_by("slug").values_list("slug", flat=True)[:20])
    hint = f"There are: {known}." if known else "`load` creates one."
    raise InputError(f"There is no project {slug!r} in {settings.DATA}. {hint}")


def absolute_url(path: str) -> str:
    served = settings.DATA / ADDRESS_FILE
    return (settings.PUBLIC_URL or (served.read_text() if served.exists() else DEFAULT_URL)) + path


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """Shown only on a terminal."""
    shape = "{desc} {percentage:3.0f}% {bar} {elapsed}"
    with tqdm(total=1, disable=None, leave=False, bar_format=shape, miniters=0) as bar:

        def show(step: str, done: float) -> None:
            bar.set_description_str(step, refresh=False)
            bar.update(min(done, 1) - bar.n)

        yield show


def upload(path: Path) -> uploads.Upload:
    with path.open("rb") as file:
        return uploads.store(File(file), str(path))


@contextmanager
def output(path: Path) -> Iterator[BinaryIO]:
    """A file that replaces `path` only once it is whole."""
    if path.exists() and not path.is_file():  # such as /dev/stdout
        with path.open("wb") as out:
            yield out
        return
    if not path.parent.is_dir():
        raise InputError(f"{path}: there is no folder {path.parent}.")
    partial = path.with_name(f".{path.name}.{secrets.token_hex(4)}")
    try:
        with partial.open("wb") as out:
            if path.suffix == ".gz":
                with gzip.GzipFile(path.name, "wb", 6, out) as packed:
                    yield cast(BinaryIO, packed)
            else:
                yield out
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def json_lines_output(path: Path) -> AbstractContextManager[BinaryIO]:
    """`output`, unless the name promises a table."""
    if {suffix.lower() for suffix in path.suffixes[-2:]} & {".csv", ".tsv", ".xlsx"}:
        raise InputError(f"{path}: this command writes JSON Lines. Give --out a name that ends in .jsonl.")
    return output(path)
