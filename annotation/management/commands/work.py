from argparse import ArgumentParser
from typing import Any

from annotation.job_worker import THREADS, work
from annotation.management import base


class Command(base.Command):
    help = "Run background jobs. `serve` starts one of these for each queue."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--queue", choices=list(THREADS), default="default")

    def handle(self, queue: str, **options: Any) -> None:
        work(queue)
