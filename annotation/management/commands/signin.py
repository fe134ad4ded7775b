from argparse import ArgumentParser
from typing import Any

from annotation.actions.accounts import OPERATOR, account, sign_in_path
from annotation.management import base


class Command(base.Command):
    help = "Print a one-time sign-in link. A new name becomes a requester's account."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name", nargs="?", default=OPERATOR, help=f"default: {OPERATOR}, the operator")

    def handle(self, name: str, **options: Any) -> str:
        return base.absolute_url(sign_in_path(account(name)))
