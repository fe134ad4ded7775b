"""Small studies for tests, and the means to take part in them."""

import json
import os
import secrets
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from io import StringIO
from pathlib import Path

from django.conf import settings
from django.core.management import call_command
from django.test import Client

from annotation.actions.accounts import account
from annotation.actions.projects import invitation
from annotation.jobs import run_now
from annotation.models import Job, Project

MANAGE = [sys.executable, str(Path(__file__).parents[1] / "manage.py")]
DEMO = settings.PACKAGE / "demo"

KB = [
    {
        "id": "port",
        "name": "Port Vela",
        "description": "A harbour town",
        "aliases": [{"text": "Vela", "count": 9}],
    },
    {
        "id": "stars",
        "name": "Vela",
        "description": "A constellation",
        "aliases": [{"text": "Vela", "count": 5}],
    },
    {"id": "club", "name": "Vela United", "description": "A football club", "aliases": [{"text": "Vela"}]},
    {"id": "ship", "name": "The Vela", "description": "A sailing ship", "aliases": [{"text": "Vela"}]},
    {"id": "orbo", "name": "Orbo", "description": "A river"},
]


def document(key, text="Ships sail from Vela at dawn.", name="Vela", **mention):
    start = text.index(name)
    return {"id": str(key), "text": text, "mentions": [{"start": start, "end": start + len(name), **mention}]}


def jsonl(rows):
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows).encode()


def write_jsonl(path, rows):
    path.write_bytes(jsonl(rows))
    return path


def read_jsonl(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def command(*words):
    """What a command prints."""
    printed = StringIO()
    call_command(*map(str, words), stdout=printed)
    return printed.getvalue()


def load(slug, documents=(), kb=(), labels="gold"):
    """`documents` and `kb` are rows, or the path of a file."""
    with tempfile.TemporaryDirectory() as folder:
        words = []
        for option, rows in (("kb", kb), ("documents", documents)):
            if rows:
                path = rows if isinstance(rows, Path) else write_jsonl(Path(folder, f"{option}.jsonl"), rows)
                words += [f"--{option}", path]
        return command("load", slug, *words, "--labels", labels)


def configure(project, **changes):
    command("configure", project.slug, *(f"{name}={value}" for name, value in changes.items()))
    project.refresh_from_db()


def make_project(documents=3, kb=KB, labels="gold", **changes):
    """Use it with the `projects` fixture. `documents` may be a number of one-mention documents."""
    slug = f"test-{secrets.token_hex(4)}"
    load(slug, kb=kb)
    project = Project.objects.get(slug=slug)
    configure(project, **{"auto_train": False, "pace_checks": False, "encoder": "", **changes})
    if documents:
        load(
            slug,
            [document(n) for n in range(documents)] if isinstance(documents, int) else documents,
            (),
            labels,
        )
    project.refresh_from_db()
    return project


def make_demo(labels="spans", **changes):
    return make_project(DEMO / "documents.jsonl", DEMO / "kb.jsonl", labels, **changes)


def settle(project):
    run_now(project, Job.Kind.SETTLE)
    project.refresh_from_db()


def exported(project):
    """The mentions of an export."""
    with tempfile.TemporaryDirectory() as folder:
        command("export", project.slug, "--out", Path(folder, "out.jsonl"))
        return [mention for row in read_jsonl(Path(folder, "out.jsonl")) for mention in row["mentions"]]


def member(project=None, role="owner"):
    """A new account, with a role in the project if there is one."""
    user = account(f"user-{secrets.token_hex(4)}")
    if project:
        project.memberships.create(user=user, role=role)
    return user


def web_client(user=None):
    client = Client(headers={"host": "localhost"})
    if user:
        client.force_login(user)
    return client


class ApiWorker:
    """A worker who uses the API, in this process."""

    def __init__(self, project, **body):
        self.client, self.base = web_client(), f"/api/v1/projects/{project.slug}"
        url = f"/api/v1/invitations/{invitation(project).code}/join"
        self.token = self.client.post(url, body, "application/json").json()["token"]
        self.headers = {"authorization": f"Bearer {self.token}"}
        self.row = project.workers.latest("id")

    def post(self, call, **body):
        return self.client.post(f"{self.base}/{call}", body, "application/json", headers=self.headers)

    def get(self, call, **query):
        return self.client.get(f"{self.base}/{call}", query, headers=self.headers)

    def call(self, call, **body):
        response = self.post(call, **body)
        assert response.status_code == 200, response.content
        return response.json()

    def next(self, **body):
        return self.call("next", **body)

    def task(self):
        return self.next()["task"]

    def answer(self, task, entity="port", outcome=None, **body):
        choice = {"outcome": outcome} if outcome else {"outcome": "entity", "entity": entity}
        return self.call("answers", task=task["id"], **choice, **body)


def eventually(condition, pause=0.1):
    """Waits for another process. The limit is only there to end a test that has failed."""
    deadline = time.monotonic() + 180
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(pause)


@contextmanager
def serving(name="serve", port=0, **env):
    """Starts the real command. Gives its address and its process."""
    process = subprocess.Popen(
        [*MANAGE, name, "--port", str(port)],
        env={**os.environ, **env},
        stdout=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )
    try:
        line = next(line for line in process.stdout if line.startswith("Crowdlink is at"))
        yield line.split()[3].rstrip(",/"), process
    finally:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        process.stdout.close()
