"""A worker's personal data goes, and their answers stay."""

import secrets
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.apps import apps
from django.conf import settings
from django.core.files.storage import default_storage
from django.core.management import CommandError
from django.db import connection

from annotation.actions.amending import accept, decline
from annotation.actions.erasing import erase
from annotation.actions.exporting import request_export, run_export
from annotation.actions.paying import list_bonuses, mark_bonuses_paid
from annotation.actions.replying import reply
from annotation.actions.workers import join
from annotation.exports.format import Options
from annotation.jobs import Cancelled, run_job
from annotation.models.paying import ProlificStudy
from annotation.prolific import Arrival
from tests.api.callers import Caller
from tests.support import ApiWorker, command, exported, make_project, member, settle, web_client

pytestmark = pytest.mark.usefixtures("projects")


def paid_project(answers_required=50):
    project = make_project(5, pay_per_answer="0.5", min_answers=2, max_answers=2)
    ProlificStudy.objects.create(project=project, answers_required=answers_required)
    return project


def participant(project, arrival=None):
    arrival = arrival or Arrival(secrets.token_hex(12), secrets.token_hex(12), False)
    worker = ApiWorker(project, ticket=arrival.ticket(project.pk))
    worker.arrival = arrival
    return worker


def all_rows():
    return str([list(model._default_manager.values_list()) for model in apps.get_models()])


def test_nothing_that_a_worker_wrote_or_is_known_by_stays_in_a_row_or_file(tmp_path):
    project, mark = paid_project(), secrets.token_hex(6)
    worker, other = participant(project), participant(project)
    other.answer(other.task(), comment="A classmate's remark")
    task = worker.task()
    for state in ("open", "declined", "accepted"):
        worker.call("proposals", task=task["id"], kind="entity", name=f"{state} {mark}", description=mark)
    worker.answer(task, comment=f"{mark} " * 150)
    worker.call("messages", text=f"I am {mark}")
    reply(worker.row.messages.get(), f"Dear {mark}", grant=False)
    _, declined, accepted = worker.row.proposals.order_by("id")
    decline(project, declined, None)
    accept(project, accepted, None, "Vela Ferries", "A company")
    job = request_export(project, "archive", Options(identified=True), owner=True)
    run_job(job.pk)
    job.refresh_from_db()
    command("release", project.slug, "v1", "--out", tmp_path / "v1.zip")
    settle(project)
    personal = [mark, *worker.arrival[:2], worker.row.token_digest]
    links, answers = exported(project), list(project.answers.values_list("worker", "entity").order_by("id"))
    assert all(text in all_rows() for text in personal)

    assert str(worker.row) in command("erase", project.slug, worker.arrival.prolific_id.upper())

    rows = all_rows()
    assert not [text for text in personal if text in rows]
    assert not default_storage.exists(job.arguments["stored"])
    on_disk = b"".join(path.read_bytes() for path in settings.DATA.glob("crowdlink.sqlite3*"))
    assert not [text for text in personal if text.encode() in on_disk]
    with zipfile.ZipFile(tmp_path / "v1.zip") as release:
        assert not [name for name in release.namelist() if mark.encode() in release.read(name)]
    assert "classmate's remark" in rows
    assert other.arrival.prolific_id in rows
    assert list(project.answers.values_list("worker", "entity").order_by("id")) == answers
    assert exported(project) == links
    assert project.log.filter(action=f"Erased the personal data of {worker.row}").exists()


def test_token_ends_at_once_and_held_tasks_go_back():
    project = make_project(2, min_answers=1, max_answers=1)
    worker, owner = ApiWorker(project), Caller(project)
    task = worker.next(ahead=1)["task"]
    owner.post(f"workers/{worker.row.pk}/erase")
    late = worker.post("answers", task=task["id"], outcome="none", comment="It is me again")
    others = [
        worker.post("next"),
        worker.post("withdraw"),
        worker.post("messages", text="Me"),
        worker.get("search", q="v"),
    ]
    assert {response.status_code for response in (late, *others)} == {401}
    assert len(ApiWorker(project).next(ahead=1)["ahead"]) == 1
    assert owner.post(f"workers/{worker.row.pk}/block")["status"] == "blocked"


def test_bonus_that_is_due_must_be_paid_or_forfeited_first():
    project = paid_project(answers_required=1)
    first, second = participant(project), participant(project)
    for worker in (first, first, second, second):
        worker.answer(worker.task())
    browser, page = web_client(member(project)), f"/projects/{project.slug}/workers/{first.row.pk}"
    assert "0.50 USD" in browser.get(f"{page}/erase").text
    assert "Pay it and mark it as paid" in browser.post(f"{page}/erase", follow=True).text
    with pytest.raises(CommandError, match="owed a bonus"):
        command("erase", project.slug, first.row)
    assert project.participants.count() == 2
    assert "Personal data erased" in browser.post(f"{page}/erase", {"forfeit_bonus": "on"}, follow=True).text
    assert [person for person, _ in list_bonuses(project, project.prolific)] == [second.arrival.prolific_id]
    mark_bonuses_paid(project)
    erase(second.row)
    assert f"{first.row},active,2,1.00" in browser.get(f"/projects/{project.slug}/pay/earnings.csv").text


def test_participant_who_comes_back_is_a_new_worker():
    project = paid_project()
    before = participant(project)
    before.answer(before.task())
    erase(before.row)
    after = participant(project, before.arrival)
    assert (after.next()["answered"], before.post("next").status_code) == (0, 401)


def test_participant_who_joins_in_many_tabs_at_once_is_one_worker():
    project, arrival = paid_project(), Arrival("a" * 24, "b" * 24, False)

    def token(_):
        try:
            return join(project, arrival=arrival)[1]
        finally:
            connection.close()

    with ThreadPoolExecutor(6) as tabs:
        assert len(set(tabs.map(token, range(6)))) == 1
    assert project.workers.count() == 1


def test_imported_worker_is_found_by_the_name_in_the_file_only_once(tmp_path):
    project = make_project()
    table = tmp_path / "answers.csv"
    table.write_text("document,start,end,worker,entity\n0,16,20,A2XQ7,port\n0,16,20,A9ZZ1,ship\n")
    command("load", project.slug, "--answers", table)
    command("erase", project.slug, "A2XQ7")
    assert list(project.answers.filter(worker__token_digest__startswith="erased").values_list("entity")) == [
        ("port",)
    ]
    with pytest.raises(CommandError, match="has no worker"):
        command("erase", project.slug, "A2XQ7")


def test_worker_of_another_project_is_not_found():
    worker = ApiWorker(make_project())
    with pytest.raises(CommandError, match="has no worker"):
        command("erase", make_project().slug, worker.row)


def test_export_under_way_leaves_no_file():
    project = make_project()
    worker = ApiWorker(project)
    worker.answer(worker.task(), comment="It is me")
    job = request_export(project, "answers")
    project.jobs.filter(pk=job.pk).update(state="running")
    erase(worker.row)
    with pytest.raises(Cancelled):
        run_export(job, lambda *_: None)
    assert not default_storage.exists(job.arguments["stored"])
