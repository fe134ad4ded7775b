"""An installation of a benchmark's own, in this process."""

import os
import sys
from pathlib import Path

import django


def set_up(folder: Path) -> None:
    """On SQLite, whatever the environment names. Import Django's models only after this."""
    sys.path.append(str(Path(__file__).parents[1] / "platform"))
    os.environ.update(CROWDLINK_DATA=str(folder), CROWDLINK_URL="", DATABASE_URL="")
    os.environ["DJANGO_SETTINGS_MODULE"] = "crowdlink.settings"
    django.setup()
