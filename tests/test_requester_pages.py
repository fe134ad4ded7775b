"""The requester's pages without a browser. No job worker runs here: `run_queued` stands in for one."""

import csv
import io
import re
from datetime import timedelta
from pathlib import Path

import openpyxl
import pytest
from django.conf import settings
from django.core.files.uploadedfile import SimpleUploadedFile
from django.utils import timezone
from hypothesis import given
from hypothesis import strategies as st

from annotation.actions.projects import create_draft
from annotation.jobs import run_job
from annotation.models import Job, JobWorker, Project, Worker
from annotation.models.projects import OPERATOR_SETTINGS, SETTING_NAMES
from annotation.views.settings import LABELS
from learning.plotting import ticks
from tests.support import ApiWorker, configure, document, exported, make_project, member, settle, web_client

pytestmark = pytest.mark.usefixtures("projects")


class Member:
    def __init__(self, project=None, role="owner"):
        self.user = member(project, role)
        self.project = project or create_draft("Harbours", self.user)
        self.client = web_client(self.user)

    def get(self, page="", **query):
        return self.client.get(f"{self.project.get_absolute_url()}/{page}".rstrip("/"), query)

    def text(self, page="", **query):
        response = self.get(page, **query)
        assert response.status_code == 200
        return " ".join(re.sub(r"<[^>]+>", "", response.content.decode()).split())

    def post(self, page, **data):
        response = self.client.post(f"{self.project.get_absolute_url()}/{page}", data)
        self.project.refresh_from_db()
        return response

    def drop(self, files):
        sent = [SimpleUploadedFile("file", content) for content in files.values()]
        assert self.post("upload/files", path=list(files), file=sent).status_code == 204

    def run_queued(self):
        for job in self.project.jobs.filter(state=Job.State.QUEUED):
            run_job(job.pk)
        self.project.refresh_from_db()
        return self.project.jobs.latest("id")

    def load(self):
        assert self.post("upload/load").status_code == 204
        return self.run_queued()

    def export(self, format):
        self.post(f"export/{format}")
        return f"export/files/{self.run_queued().pk}"

    def form(self, page):
        """What a browser would send from the page as it stands."""
        html = self.get(page).content.decode()
        hidden = dict(re.findall(r'name="initial-(\w+)"(?: value="([^"]*)")?', html))
        sent = {name: value for name, value in hidden.items() if value != "False"}
        return sent | {f"initial-{name}": value for name, value in hidden.items()}


def answer_all(project, entities):
    workers = [ApiWorker(project) for _ in entities]
    for worker, entity in zip(workers, entities, strict=True):
        state = worker.next()
        while state["state"] == "task":
            state = worker.answer(state["task"], entity)
    settle(project)
    return workers


def stored_files():
    return {path for path in (settings.DATA / "files").rglob("*") if path.is_file()}


def test_a_workbook_loads_with_its_ids_as_typed():
    book = openpyxl.Workbook()
    for row in (
        ["Our ports"],
        [],
        ["Port no", "Name", "Synonyms"],
        [7, "Port Vela", "Vela\nPV"],
        [12.0, 1984],
    ):
        book.active.append(row)
    book.active["A4"].number_format = "000"
    book.save(file := io.BytesIO())
    owner = Member()
    owner.drop({"ports.xlsx": file.getvalue(), "a.txt": b"Ships leave Vela."})
    assert owner.load().state == Job.State.DONE
    entities = owner.project.kb.entities.order_by("id")
    assert [(e.key, e.name, [text for text, _ in e.aliases]) for e in entities] == [
        ("007", "Port Vela", ["Vela", "PV"]),
        ("12", "1984", []),
    ]
    assert owner.project.mentions.get().candidates[0][0] == "007"


@pytest.mark.parametrize(
    ("name", "content", "problem"),
    [
        ("kb.xlsx", b"id,name", "kb.xlsx: this is not an Excel workbook"),
        ("kb.ods", b"PK", "save this spreadsheet as .xlsx or as CSV"),
        ("kb.csv", b"", "kb.csv: the file is empty"),
        (
            "kb.csv",
            b'code,place,x\n1,A,"a\nb"\n\n1,B,',
            "kb.csv, line 5: the id &#x27;1&#x27; is already used on line 2",
        ),
        ("posts.csv", b"id,text\n1,", "posts.csv, line 2: the `text` cell is empty"),
        ("news.jsonl", b'{"text": "a"}\n{"text": 1', "news.jsonl, line 2"),
        ("<b>.txt", b" ", "&lt;b&gt;.txt: the file holds no documents"),
    ],
)
def test_the_preview_names_a_files_problem_and_nothing_is_loaded(name, content, problem):
    owner = Member()
    owner.drop({name: content})
    assert problem in owner.text("upload")
    assert owner.post("upload/load").status_code == 400
    assert not owner.project.jobs.exists()


def test_a_semicolon_table_with_a_byte_order_mark_is_previewed_and_can_be_remapped():
    owner = Member()
    owner.drop({"kb.csv": "\ufeffid;label;english\nE1;Vela, Port;Port Vela".encode()})
    assert "E1Vela, Port" in owner.text("upload")
    owner.post(f"upload/files/{owner.project.dropped_files.get().pk}/columns", id="id", name="english")
    owner.load()
    assert owner.project.kb.entities.get().name == "Port Vela"


def test_loading_needs_exactly_one_knowledge_base():
    owner = Member()
    owner.drop({"a.txt": b"Vela"})
    assert b"Add the entities" in owner.post("upload/load").content
    owner.drop({"a.csv": b"name\nVela", "b.csv": b"name\nOrbo"})
    assert b"one knowledge base" in owner.post("upload/load").content


def test_a_mended_file_takes_the_place_of_its_bad_copy_in_a_folder():
    owner = Member()
    owner.drop({"news/a.txt": b"", "news/b.txt": b"Vela"})
    owner.drop({"a.txt": b"Orbo", "b.txt": b"Another"})
    assert {file.name for file in owner.project.dropped_files.all()} == {"a.txt", "b.txt", "news/b.txt"}


def test_the_file_that_failed_a_job_is_listed_first_among_many():
    owner = Member(make_project(0))
    owner.drop({"z.txt": b"Vela"})
    owner.load()
    owner.drop({f"{n}.txt": b"Orbo" for n in range(20)} | {"z.txt": b"Another text"})
    assert owner.load().state == Job.State.FAILED
    assert "Remove z.txt" in owner.text("upload")
    assert owner.project.documents.count() == 1


def test_a_waiting_job_names_the_missing_command_and_can_be_cancelled_and_retried():
    JobWorker.objects.all().delete()
    owner = Member()
    owner.drop({"kb.csv": b"id,name\nE1,Vela"})
    owner.post("upload/load")
    assert "crowdlink work --queue default" in owner.text("upload")
    JobWorker.objects.create(queue="default", heartbeat=timezone.now())
    assert "No job worker" not in owner.text("upload")

    job = owner.project.jobs.get()
    assert Member(owner.project, "reviewer").post(f"jobs/{job.pk}/cancel").status_code == 403
    assert owner.post(f"jobs/{job.pk}/retry").status_code == 400
    owner.post(f"jobs/{job.pk}/cancel")
    assert "Retry" in owner.text("jobs")
    owner.post(f"jobs/{job.pk}/retry")
    assert owner.run_queued().message == "Loaded 1 entity."


def test_a_study_launches_only_with_mentions_and_never_waits_for_its_forecast():
    owner = Member()
    owner.post("start/plan", **owner.form("start/plan"), launch="")
    assert "nothing for workers to link" in owner.text("start/plan")
    assert owner.project.paused

    owner.drop({"kb.csv": b"id,name\nE1,Vela", "a.txt": b"Ships leave Vela."})
    owner.load()
    owner.post("start/plan", **owner.form("start/plan"), forecast="")
    owner.post("start/plan", **owner.form("start/plan"), launch="")
    assert owner.project.jobs.get(kind="simulate").state == Job.State.QUEUED
    assert owner.project.launched
    assert ApiWorker(owner.project).next()["state"] == "task"


def test_a_worked_example_must_name_an_entity():
    owner = Member(make_project(1))
    form = owner.form("start/task")
    refused = owner.post("start/task", **form | {"guidelines": "[[Vela|harbour]]"})
    assert "“harbour”, which no entity has" in refused.content.decode()
    assert not owner.project.guidelines
    owner.post("start/task", **form | {"guidelines": "[[Vela|port]], [[Orbo|]] and [[Vela]]"})
    assert owner.project.guidelines


def test_the_table_of_links_has_each_mention_with_its_entitys_name():
    documents = [document("a", "😀 =Vela", "=Vela", gold="port"), document("b", gold=None)]
    owner = Member(make_project(documents), "researcher")
    rows = csv.reader(io.StringIO(owner.get(owner.export("csv")).getvalue().decode()))
    assert [",".join(row) for row in rows] == [
        "document,start,end,mention,entity,entity_name,confidence,source,answers",
        "a,2,7,'=Vela,port,Port Vela,1.0,gold,0",
        "b,16,20,Vela,,,1.0,gold,0",
    ]


def test_a_forecast_is_scaled_to_the_project_and_marked_when_settings_change():
    owner = Member(make_project(10, pay_per_answer="0.1", budget_answers=20))
    copy = Project.objects.create(slug=f"{owner.project.slug}-copy", simulates=owner.project)
    figures = {"sample": 5, "answers_per_mention": 2.5, "accuracy": 0.96}
    owner.project.forecasts.create(
        simulation=copy, curve=[[0, 0.6], [2.5, 0.96]], majority=[[3, 0.8]], **figures
    )
    text = owner.text("start/plan")
    assert "Simulated workers" in text
    assert "about 25 answers, or 2.50 USD" in text
    assert "it will run out" in text
    assert "have changed since" not in text
    configure(owner.project, target_accuracy=0.99)
    assert "have changed since" in owner.text("start/plan")


def test_settings_apply_at_once_and_a_stale_page_undoes_nothing():
    owner = Member(make_project(2))
    form = owner.form("settings")
    configure(owner.project, paused=True, batch_size=7)
    changes = {"min_answers": 3, "max_answers": 3, "target_accuracy": "98.5", "currency": "eur"}
    assert owner.post("settings", **form | changes).status_code == 302
    project = owner.project
    assert (project.target_accuracy, project.currency) == (0.985, "EUR")
    assert (project.paused, project.batch_size, project.check_share) == (True, 7, 0.02)
    assert [mention.wanted for mention in project.mentions.all()] == [3, 3]


@pytest.mark.parametrize(
    "bad",
    [
        {"min_answers": 9},
        {"target_accuracy": "0.95"},
        {"check_share": "nan"},
        {"budget_money": 5},
        {"currency": "$"},
    ],
)
def test_one_bad_setting_saves_none(bad):
    owner = Member()
    response = owner.post("settings", **owner.form("settings") | bad | {"title": "Changed"})
    assert b"Nothing was saved" in response.content
    assert owner.project.title == "Harbours"


def test_only_the_operator_chooses_models():
    owner = Member()
    changes = {"encoder": "someone/else", "initial-encoder": ""}
    owner.post("settings", **owner.form("settings") | changes)
    assert owner.project.encoder != "someone/else"
    assert not set(OPERATOR_SETTINGS) & set(owner.form("settings"))
    owner.user.is_superuser = True
    owner.user.save()
    owner.post("settings", **owner.form("settings") | changes)
    assert owner.project.encoder == "someone/else"


def test_the_page_and_the_docs_have_every_setting():
    docs = (Path(__file__).parents[1] / "docs" / "settings.md").read_text()
    assert sorted(LABELS) == sorted(SETTING_NAMES)
    assert dict(re.findall(r"^\| `(\w+)` \| ([^|]+) \|", docs, re.MULTILINE)) == LABELS


def test_only_owners_change_a_project_and_strangers_see_nothing():
    project = make_project(1)
    stranger = Member()
    stranger.project = project
    for role in ("reviewer", "researcher"):
        person = Member(project, role)
        for page in ("settings", "upload/load", "start/plan", "start/task", "pause", "archive", "delete"):
            assert person.post(page).status_code == 403
        assert "Workers' link" not in person.text()
    assert [stranger.get(page).status_code for page in ("", "jobs", person.export("jsonl"))] == [404] * 3

    stranger.user.is_staff = False
    stranger.user.save()
    assert stranger.client.post("/", {"title": "Mine"}).status_code == 403


def test_projects_of_one_title_or_of_no_latin_letters_get_their_own_address():
    user = member()
    assert len({create_draft(title, user).slug for title in ("News", "News", "أخبار", "新闻")}) == 4


def test_archiving_ends_the_work_until_it_is_restored():
    owner = Member(make_project(1))
    worker = ApiWorker(owner.project)
    owner.post("archive")
    assert worker.next()["state"] == "done"
    owner.post("restore")
    assert worker.next()["state"] == "task"


def test_deleting_takes_a_confirmation_and_leaves_no_file():
    before = stored_files()
    owner = Member(make_project(2))
    answer_all(owner.project, ["port"])
    owner.drop({"a.txt": b"Vela"})
    owner.export("jsonl")
    owner.post("delete", confirmation="yes")
    assert owner.project.answers.exists()
    folder = owner.project.folder
    owner.client.post(f"{owner.project.get_absolute_url()}/delete", {"confirmation": owner.project.slug})
    assert stored_files() <= before
    assert not folder.exists()


def test_exports_have_one_result_a_mention_and_no_answer_of_a_worker_who_withdrew():
    researcher = Member(make_project(1, min_answers=3, max_answers=3), "researcher")
    workers = answer_all(researcher.project, ["port", "port", "club"])

    def rows(page):
        return list(csv.DictReader(researcher.get(page).getvalue().decode().splitlines()))

    earlier = researcher.export("answers")
    assert [row["choice"] for row in rows(earlier)] == ["port", "port", "club"]
    assert [mention["answers"] for mention in exported(researcher.project)] == [3]

    Worker.objects.filter(pk=workers[2].row.pk).update(status=Worker.Status.WITHDRAWN)
    assert researcher.get(earlier).status_code == 302
    assert [row["choice"] for row in rows(researcher.export("answers"))] == ["port", "port"]
    assert [mention["answers"] for mention in exported(researcher.project)] == [2]


def test_only_the_latest_exports_are_kept():
    researcher = Member(make_project(1), "researcher")
    before = stored_files()
    pages = [researcher.export("jsonl") for _ in range(7)]
    assert researcher.get(pages[0]).status_code == 404
    assert len(stored_files() - before) == 6


def test_the_overview_says_when_the_budget_ends_the_study_short_of_its_target():
    owner = Member(make_project(8, budget_answers=3))
    answer_all(owner.project, ["club"])
    owner.project.reports.update(accuracy=0.8, high=0.9)
    assert "The budget is spent, so the target cannot be met" in owner.text()
    owner.project.reports.update(high=0.99)
    assert "The budget is spent, and the target is probably not met" in owner.text()


def test_the_overview_says_when_mentions_are_exhausted():
    owner = Member(make_project(4, max_answers=2, quality_control="off", target_accuracy=0.999))
    answer_all(owner.project, ["club", "ship"])
    text = owner.text()
    assert "Workers could not settle 4 of the mentions" in text
    assert "4 to review" in text
    assert "Too little overlap" in text


def test_the_overview_claims_the_target_only_on_a_reviewers_sample():
    owner = Member(make_project(4, min_answers=3, max_answers=3, target_accuracy=0.6))
    answer_all(owner.project, ["port"] * 3)
    assert "cannot be known without a reviewer" in owner.text()
    assert "The target is met" not in owner.text()
    owner.project.reports.update(basis="review", low=0.9)
    assert "The target is met" in owner.text()


def test_time_left_follows_the_pace_and_is_unknown_once_workers_leave():
    owner = Member(make_project(30, min_answers=1, max_answers=1))
    worker = ApiWorker(owner.project)
    for minutes_ago in range(9, -1, -1):
        worker.answer(worker.task(), more=False)
        latest = owner.project.answers.latest("id")
        latest.created = timezone.now() - timedelta(minutes=minutes_ago)
        latest.save()
    assert "Time left 20 min" in owner.text()
    owner.project.answers.update(created=timezone.now() - timedelta(minutes=10))
    assert "Time left –" in owner.text()


@given(st.lists(st.floats(0, 1e7).map(lambda value: round(value, 4)), min_size=1, max_size=4), st.booleans())
def test_an_axis_spans_its_values_with_a_few_ticks(values, whole):
    found = ticks(values, whole=whole)
    assert 2 <= len(found) <= 6
    assert found[0] <= min(values) + 1e-6
    assert found[-1] >= max(values) - 1e-6
