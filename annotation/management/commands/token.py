from argparse import ArgumentParser
from datetime import datetime
from typing import Any

from annotation.actions.accounts import OPERATOR, account
from annotation.actions.tokens import OPENING_CHARACTERS, create_token, revoke_tokens
from annotation.errors import InputError
from annotation.management import base
from annotation.models.tokens import Access, Token
from annotation.queries.access import find_account


class Command(base.Command):
    help = "Print a new API token, or list or revoke an account's tokens."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("project", nargs="?", metavar="PROJECT", help="default: all the account's")
        parser.add_argument("--scope", choices=Access.values, default=Access.READ.value, help="default: read")
        parser.add_argument("--account", default=OPERATOR, help=f"whose it is (default: {OPERATOR})")
        parser.add_argument("--name", default="", help="what it is for")
        parser.add_argument("--days", type=int, help="until it expires (default: never)")
        instead = parser.add_mutually_exclusive_group()
        instead.add_argument("--list", action="store_true", help="list the tokens, and make none")
        instead.add_argument("--revoke", metavar="TOKEN", help="a token, or its start as listed")

    def handle(self, project: str | None, **options: Any) -> str:
        who = options["account"]
        user = account(who) if who == OPERATOR else find_account(who)
        if user is None:
            raise InputError(f"There is no account {who!r}. `signin {who}` makes one.")
        if options["list"]:
            tokens = user.api_tokens.select_related("project").order_by("id")
            return "\n".join(map(_line, tokens)) or f"{user.username} has no tokens."
        if options["revoke"] is not None:
            if not revoke_tokens(user.api_tokens.filter(opening=options["revoke"][:OPENING_CHARACTERS])):
                raise InputError(f"{user.username} has no such token. --account names another account.")
            return "The token is revoked."
        only = base.find_project(project) if project else None
        return create_token(user, options["scope"], only, options["name"], options["days"])


def _line(token: Token) -> str:
    reach = token.project.slug if token.project else "all projects"
    times = f"expires {_day(token.expires)}", f"last used {_day(token.last_used)}"
    return "\t".join([token.opening, token.scope, reach, *times, token.name])


def _day(time: datetime | None) -> str:
    return time.date().isoformat() if time else "never"
