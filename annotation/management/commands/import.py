from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.files import File

from annotation.actions.importing import import_now
from annotation.management import base


class Command(base.Command):
    help = "Make a project of an archive, which `export --format archive` writes."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("archive", type=Path, metavar="ARCHIVE")
        parser.add_argument("--project", default="", help="its short name (default: the one it had, if free)")

    def handle(self, archive: Path, project: str, **options: Any) -> None:
        with archive.open("rb") as file, base.progress_bar() as progress:
            summary = import_now(File(file), str(archive), project, progress)
        self.stdout.write(summary)
