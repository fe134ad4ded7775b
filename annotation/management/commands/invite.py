from argparse import ArgumentParser
from typing import Any

from annotation.actions.accounts import OPERATOR, account
from annotation.actions.members import INVITATION_DAYS, add_workers_link, invite_member
from annotation.actions.projects import invitation
from annotation.management.base import ProjectCommand, absolute_url, find_project
from annotation.models import Role

WORKER = "worker"


class Command(ProjectCommand):
    help = "Print the link that workers open, or an invitation for one member."

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("--role", choices=[WORKER, *Role.values], default=WORKER, help="default: worker")
        parser.add_argument(
            "--days",
            type=int,
            help=f"make a link that expires (default: never for workers, {INVITATION_DAYS} for a member)",
        )

    def handle(self, project: str, role: str, days: int | None, **options: Any) -> str:
        found = find_project(project)
        if role == WORKER:
            link = invitation(found) if days is None else add_workers_link(found, days)
            return absolute_url(link.get_absolute_url())
        invited = invite_member(found, account(OPERATOR), role, INVITATION_DAYS if days is None else days)
        return absolute_url(invited.get_absolute_url())
