import json
from argparse import ArgumentParser
from typing import Any

from annotation.actions.projects import configure
from annotation.actions.settling import plan_project
from annotation.errors import InputError
from annotation.management.base import ProjectCommand, find_project
from annotation.models.projects import SETTING_NAMES


class Command(ProjectCommand):
    help = "Change a project's settings, then print them all."

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("changes", nargs="*", metavar="KEY=VALUE")

    def handle(self, changes: list[str], **options: Any) -> str:
        pairs = [change.partition("=") for change in changes]
        if malformed := [name for name, equals, _ in pairs if not equals]:
            raise InputError(f"Write a setting as KEY=VALUE, not as {malformed[0]!r}.")
        project = configure(find_project(options["project"]), {name: value for name, _, value in pairs})
        if project.settled_rules != project.rules_version:
            plan_project(project)
        return "\n".join(f"{name}={_spelled(getattr(project, name))}" for name in SETTING_NAMES)


def _spelled(value: object) -> str:
    if isinstance(value, bool) or "\n" in str(value):
        return json.dumps(value, ensure_ascii=False)
    return "" if value is None else str(value)
