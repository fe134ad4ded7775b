from argparse import ArgumentParser
from typing import Any

from annotation.actions.accounts import OPERATOR, account, sign_in_path
from annotation.management import base
from annotation.queries.access import find_account


class Command(base.Command):
    help = "Print a one-time sign-in link. A new name becomes an account that may create projects."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name", nargs="?", default=OPERATOR, help=f"default: {OPERATOR}, the operator")

    def handle(self, name: str, **options: Any) -> str:
        user = find_account(name)
        if user is None:
            user = account(name)
            self.stderr.write(f"Made the account {user.username}, which may create projects.", str)
        return base.absolute_url(sign_in_path(user))
