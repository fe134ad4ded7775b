"""Tests share one real installation in a temporary folder. Each makes projects of its own.

It runs on SQLite, or on the PostgreSQL database that TEST_DATABASE_URL names.
"""

import atexit
import os
import shutil
import tempfile

import django
import pytest
from hypothesis import Phase, settings

DATA = tempfile.mkdtemp(prefix="crowdlink-test-")
atexit.register(shutil.rmtree, DATA, ignore_errors=True)
os.environ.update(
    CROWDLINK_DATA=DATA,
    CROWDLINK_URL="",
    DATABASE_URL=os.environ.get("TEST_DATABASE_URL", ""),
    DJANGO_SETTINGS_MODULE="crowdlink.settings",
    DJANGO_ALLOW_ASYNC_UNSAFE="1",  # Playwright keeps an event loop in the tests' thread
)
django.setup()

settings.register_profile(
    "seeded",
    derandomize=True,
    phases=[Phase.explicit, Phase.generate, Phase.shrink],
    deadline=None,
    database=None,
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def database():
    from annotation.management.base import migrate

    migrate()


@pytest.fixture
def projects(database):
    """Deletes the projects that a test made."""
    from annotation.actions.projects import delete_project
    from annotation.models import Project

    before = set(Project.objects.values_list("id", flat=True))
    yield
    for project in Project.objects.exclude(pk__in=before).order_by("-id"):
        delete_project(project)


@pytest.fixture(scope="module")
def server(database):
    """The address of a real `serve`, with its job workers, on the tests' installation."""
    from tests.support import serving

    with serving() as (url, _):
        yield url
