"""Tests share one real installation in a temporary folder. Each makes projects of its own.

It runs on SQLite, or on the servers that TEST_DATABASE_URL and TEST_REDIS_URL name. There each of
pytest's processes takes a database of its own.
"""

import atexit
import os
import random
import shutil
import tempfile
from contextlib import closing
from urllib.parse import urlsplit

import django
import psycopg2
import pytest
from hypothesis import Phase, settings

DATA = tempfile.mkdtemp(prefix="crowdlink-test-")
atexit.register(shutil.rmtree, DATA, ignore_errors=True)
PROCESS = os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw")
REDIS = os.environ.get("TEST_REDIS_URL", "")


def own_database(url):
    name = f"crowdlink_test_{os.getpid()}"
    with closing(psycopg2.connect(url)) as server:
        server.autocommit = True
        server.cursor().execute(f"CREATE DATABASE {name}")
    return urlsplit(url)._replace(path=name).geturl()


os.environ.update(
    CROWDLINK_DATA=DATA,
    CROWDLINK_URL="",
    DATABASE_URL=own_database(url) if (url := os.environ.get("TEST_DATABASE_URL")) else "",
    REDIS_URL=REDIS and f"{REDIS}/{PROCESS}",
    STORAGE_URL="",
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


@pytest.fixture(autouse=True)
def seeded():
    """Tasks are blind, shuffled and checks by chance."""
    random.seed(0)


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
