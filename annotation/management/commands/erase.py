from argparse import ArgumentParser
from typing import Any

from annotation.actions.erasing import erase, find_worker
from annotation.management.base import ProjectCommand, find_project


class Command(ProjectCommand):
    help = "Erase a worker's personal data, for good. Their answers stay."

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("who", metavar="WORKER", help="W12, a Prolific id, or a name in an imported file")
        parser.add_argument("--forfeit-bonus", action="store_true", help="erase although a bonus is due")

    def handle(self, project: str, who: str, forfeit_bonus: bool, **options: Any) -> str:
        worker = find_worker(find_project(project), who)
        erase(worker, forfeit_bonus=forfeit_bonus)
        self.logged["erased"] = str(worker)
        return f"The personal data of {worker} is erased. Backups and downloaded files still hold it."
