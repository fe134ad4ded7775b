"""Studies with something to review, and ways to read their pages."""

import html
import re
from datetime import timedelta

from django.utils import timezone

from annotation.actions import proposing
from annotation.actions.settling import save_group
from annotation.database import writing
from annotation.models import Job, Project
from annotation.queries.tallies import read_tallies
from tests.support import ApiWorker, eventually, make_project, member, web_client

CANDIDATES = [{"id": "port", "prior": 0.45}, {"id": "stars", "prior": 0.45}]


def vela(key, text="Ships sail from Vela at dawn.", name="Vela", **fields):
    spans = [match.span() for match in re.finditer(name, text)]
    mentions = [{"start": start, "end": end, "candidates": CANDIDATES, **fields} for start, end in spans]
    return {"id": str(key), "text": text, "mentions": mentions}


def answer_all(worker, entity="port", **body):
    while (state := worker.next())["state"] == "task":
        worker.answer(state["task"], entity, **body)
    return worker


def tied(documents=3, **changes):
    """Each mention has one vote for the port and one for the stars."""
    rows = [vela(n) for n in range(documents)] if isinstance(documents, int) else documents
    project = make_project(rows, min_answers=2, max_answers=2, blind_share=1, **changes)
    # A running server would refit the workers, and so break the ties.
    eventually(lambda: not project.jobs.filter(state__in=Job.UNFINISHED).exists())
    Project.objects.filter(pk=project.pk).update(settle_after=timezone.now() + timedelta(days=1))
    answer_all(ApiWorker(project), "port", comment="A <b>harbour</b>, surely")
    answer_all(ApiWorker(project), "stars")
    project.workers.update(stored_standing=b"")  # else whoever came second counts for less
    with writing():
        save_group(project, read_tallies(list(project.mentions.all())))
    return project


def propose_entity(project, name="Vela Lighthouse", description="On the cape", worker=0):
    worker = project.workers.order_by("id")[worker]
    return proposing.propose_entity(worker, worker.tasks.earliest("mention").pk, name, description)


def propose_span(project, kind, start, end, worker=0):
    worker = project.workers.order_by("id")[worker]
    return proposing.propose_span(worker, worker.tasks.earliest("mention").pk, kind, start, end)


class Visitor:
    """A member who uses a project's pages. What they get is the page's words."""

    def __init__(self, project, role="owner"):
        self.user = member(project, role)
        self.client, self.base = web_client(self.user), project.get_absolute_url()

    def get(self, path, **query):
        return self._read(self.client.get(f"{self.base}/{path}", query, follow=True))

    def post(self, path, **form):
        return self._read(self.client.post(f"{self.base}/{path}", form, follow=True))

    def undo(self):
        return self.post(re.search(r"/(review/(sample/)?undo/\d+)", self.html)[1])

    def follow_next(self):
        """The path of the next page, if the last one offered it."""
        found = re.search(r'id="next-page"[^>]* href="([^"]*)"', self.html)
        return found and self.get(self.path + html.unescape(found[1]))

    def _read(self, response):
        assert response.status_code == 200, response.status_code
        self.html = response.content.decode()
        self.path = response.request["PATH_INFO"].removeprefix(f"{self.base}/")
        return " ".join(html.unescape(re.sub(r"<[^>]*>", "", self.html)).split())
