"""Installations of a test's own, which it uses only through commands and HTTP."""

import os
import secrets
import subprocess
import sys
from contextlib import closing, contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import psycopg2

from tests.support import MANAGE, serving

POSTGRES = os.environ.get("TEST_DATABASE_URL", "")
PRELUDE = f"""
import os, sys, django
sys.path[:0] = [{str(Path(MANAGE[1]).parent)!r}, {str(Path(MANAGE[1]).parent / "platform")!r}]
django.setup()
from django.core.management import call_command
"""


@contextmanager
def postgres_database():
    name = f"test_{secrets.token_hex(4)}"
    with closing(psycopg2.connect(POSTGRES)) as admin:
        admin.autocommit = True
        admin.cursor().execute(f"CREATE DATABASE {name}")
        yield urlsplit(POSTGRES)._replace(path=f"/{name}").geturl()
        admin.cursor().execute(f"DROP DATABASE {name} WITH (FORCE)")


class Installation:
    def __init__(self, data, **env):
        self.data = data
        alone = dict.fromkeys(["DATABASE_URL", "REDIS_URL", "STORAGE_URL", "CROWDLINK_SECRET_KEY"], "")
        self.env = {**alone, "CROWDLINK_DATA": str(data), **env}

    def attempt(self, *words, program=MANAGE, **options):
        env = {**os.environ, **self.env}
        return subprocess.run([*program, *map(str, words)], env=env, capture_output=True, **options)

    def run(self, *words, **options):
        done = self.attempt(*words, **options)
        assert done.returncode == 0, done.stderr.decode()
        return done.stdout.decode()

    def refusal(self, *words):
        done = self.attempt(*words)
        assert done.returncode == 1
        assert b"Traceback" not in done.stderr, done.stderr.decode()
        return done.stderr.decode()

    def python(self, code):
        return self.run(PRELUDE + code, program=[sys.executable, "-c"])

    def killed_at(self, step, *words):
        """Runs a command, which gets SIGKILL when it reports this step."""
        code = f"""
from contextlib import nullcontext
from annotation.management import base
base.progress_bar = lambda: nullcontext(lambda step, done: step == {step!r} and os.kill(os.getpid(), 9))
call_command(*sys.argv[1:])
"""
        assert self.attempt(PRELUDE + code, *words, program=[sys.executable, "-c"]).returncode == -9

    def exports(self, slug):
        """The links and the answers."""
        paths = {name: self.data / f"export.{name}" for name in ("jsonl", "answers")}
        calls = (f"call_command('export', {slug!r}, '--format={n}', '--out={p}')" for n, p in paths.items())
        self.python("from annotation.restores import follow_restore; follow_restore()\n" + "\n".join(calls))
        return [path.read_text() for path in paths.values()]

    def files(self):
        found = (path for folder in ("files", "projects") for path in (self.data / folder).rglob("*"))
        return {path.relative_to(self.data): path.read_bytes() for path in found if path.is_file()}

    @contextmanager
    def serving(self):
        with serving(**self.env) as (url, _), httpx.Client(base_url=url, timeout=60) as client:
            yield client


def join(client, code):
    token = client.post(f"/api/v1/invitations/{code}/join", json={}).json()["token"]
    return {"Authorization": f"Bearer {token}"}


def answer(client, slug, worker):
    """False if there is no task."""
    state = client.post(f"/api/v1/projects/{slug}/next", json={}, headers=worker).raise_for_status().json()
    if state["state"] != "task":
        return False
    choice = {"task": state["task"]["id"], "outcome": "entity", "entity": "port", "more": False}
    client.post(f"/api/v1/projects/{slug}/answers", json=choice, headers=worker).raise_for_status()
    return True
