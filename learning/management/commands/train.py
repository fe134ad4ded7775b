from argparse import ArgumentParser
from typing import Any

from annotation.jobs import run_now
from annotation.management.base import ProjectCommand, find_project, progress_bar
from annotation.models import Job


class Command(ProjectCommand):
    help = "Learn whom to trust, train the linker, and push its suggestions into the tasks."

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        parser.add_argument(
            "--roll-back-to", type=int, metavar="RUN", help="make an earlier run live instead"
        )

    def handle(self, project: str, roll_back_to: int | None, **options: Any) -> str:
        with progress_bar() as progress:
            return run_now(find_project(project), Job.Kind.TRAIN, progress, roll_back_to=roll_back_to)
