"""A small study with something of everything, and the means to export it."""

import csv
import io
import tempfile
from pathlib import Path

from django.core.management import call_command

from annotation.actions.reviewing import decide
from annotation.jobs import run_job
from annotation.models import Job
from tests.support import KB, ApiWorker, document, make_project, member, settle, web_client

TEXT = "😀 Ships sail\r\nfrom Vela at dawn."
ODD_IDS = [{"id": "007", "name": "=1+1"}, {"id": "New Vela", "name": "Nueva Vela", "aliases": ["Vela"]}]


def make_study(documents=12, **changes):
    """Three workers answer everything. Document 0 is NIL, 1 has a skip, 2 is reviewed and 3 has gold."""
    rows = [document(n, TEXT, **({"gold": "007"} if n == 3 else {})) for n in range(documents)]
    rows[4] |= {"author": "Ana", "tags": ["sea"], "year": 1999, "about": {"b": 1, "a": [None]}}
    rows[4]["mentions"][0] |= {"candidates": [{"id": "port", "prior": 0.75}, {"id": "club", "prior": 0.25}]}
    project = make_project(rows, KB + ODD_IDS, **{"min_answers": 3, "max_answers": 3, **changes})
    for place in range(3):
        worker = ApiWorker(project)
        state = worker.next()
        while state["state"] == "task":
            key = state["task"]["document"]
            if key == "0" or (key, place) == ("1", 2):
                state = worker.answer(state["task"], outcome="not_in_kb" if key == "0" else "unsure")
            else:
                state = worker.answer(state["task"], "club" if place == 2 and int(key) % 2 else "port")
    decide(project, project.mentions.get(document__key="2"), "stars")
    settle(project)
    return project


def export(project, out, format, *words):
    """Gives what the command says beside the file."""
    said = io.StringIO()
    call_command("export", project.slug, "--out", out, "--format", format, *words, stderr=said)
    return said.getvalue()


def contents(project, format, *words):
    with tempfile.TemporaryDirectory() as folder:
        export(project, Path(folder, "out.zip"), format, *words)
        return Path(folder, "out.zip").read_bytes()


def table(project, format, *words):
    return list(csv.DictReader(io.StringIO(contents(project, format, *words).decode(), newline="")))


def run_queued():
    """Stands in for a job worker."""
    for job in Job.objects.filter(state=Job.State.QUEUED, kind__in=["export", "release", "import"]):
        run_job(job.pk)


class Visitor:
    def __init__(self, project, role):
        self.project, self.client = project, web_client(member(project, role))

    def get(self, page):
        return self.client.get(f"{self.project.get_absolute_url()}/{page}")

    def post(self, page, **form):
        response = self.client.post(f"{self.project.get_absolute_url()}/{page}", form)
        run_queued()
        return response

    def export(self, format, **form):
        """The page of the file."""
        assert self.post(f"export/{format}", **form).status_code == 204
        return f"export/files/{self.project.jobs.filter(kind='export').latest('id').pk}"
