from typing import Any

from annotation.actions.projects import invitation
from annotation.management.base import ProjectCommand, absolute_url, find_project


class Command(ProjectCommand):
    help = "Print the link that workers open."

    def handle(self, project: str, **options: Any) -> str:
        return absolute_url(invitation(find_project(project)).get_absolute_url())
