import shutil
import sys
import tempfile
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.conf import settings

from annotation.management import base
from crowdlink.backups import restoring
from crowdlink.backups.archive import Reader
from crowdlink.management.commands.backup import STREAM


class Command(base.Command):
    help = "Make this installation what a backup holds, on either database. Stop its server first."
    uses_database = False  # it builds the tables itself

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", metavar="FILE", type=Path, help="from `backup`, or - for stdin")
        parser.add_argument("--check", action="store_true", help="only check the file")
        parser.add_argument(
            "--replace", action="store_true", help="replace the data that is here, and keep a backup of it"
        )
        parser.add_argument(
            "--keep-secret-key", action="store_true", help="keep this installation's key, not the backup's"
        )

    def handle(self, file: Path, check: bool, replace: bool, keep_secret_key: bool, **options: Any) -> None:
        piped = file == STREAM
        with tempfile.TemporaryFile(dir=settings.DATA) if piped else file.open("rb") as stream:
            if piped:
                shutil.copyfileobj(sys.stdin.buffer, stream)  # it is read twice
            backup = Reader(stream, "standard input" if piped else str(file))
            with base.progress_bar() as progress:
                if check:
                    restoring.check(backup, progress)
                    said = f"{backup.name} is whole. It holds {backup.manifest}."
                else:
                    kept = restoring.restore(backup, progress, replace=replace, keep_key=keep_secret_key)
                    said = f"Restored {backup.manifest}." + (f" What was here is in {kept}." if kept else "")
        self.stdout.write(said)
