"""The `crowdlink` command, and `manage.py` in a checkout."""

import atexit
import gc
import os

from django.core.management import execute_from_command_line


def collect_seldom() -> None:
    """Jobs and linkers make millions of objects and few cycles, which Python would look for all the time."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)  # and once more on the way out


def main() -> None:
    collect_seldom()
    os.environ["DJANGO_SETTINGS_MODULE"] = "crowdlink.settings"
    execute_from_command_line()
