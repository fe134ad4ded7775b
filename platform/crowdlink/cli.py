"""The `crowdlink` command, and `manage.py` in a checkout."""

import os

from django.core.management import execute_from_command_line


def main() -> None:
    os.environ["DJANGO_SETTINGS_MODULE"] = "crowdlink.settings"
    execute_from_command_line()
