from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from annotation.actions.exporting import EXPORT_FORMATS, write_export
from annotation.management.base import ProjectCommand, find_project, output, progress_bar


class Command(ProjectCommand):
    help = "Write a project's links or answers to a file."

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("--out", type=Path, required=True)
        parser.add_argument("--format", choices=list(EXPORT_FORMATS), default="jsonl")

    def handle(self, project: str, out: Path, format: str, **options: Any) -> None:
        with output(out) as file, progress_bar() as progress:
            write_export(find_project(project), format, file, progress)
