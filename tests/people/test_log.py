"""The log of what members do."""

import json
import re
from unittest.mock import patch

import pytest
from django.core.management import CommandError, get_commands
from django.db import OperationalError
from django.test import Client

from annotation.actions.accounts import OPERATOR, account, allow_projects
from annotation.actions.members import invite_member
from annotation.actions.projects import delete_project, invitation
from annotation.actions.tokens import create_token
from annotation.audit import acts, commands
from annotation.jobs import run_job
from annotation.models import Project
from annotation.models.audit import LogEntry
from tests.api.callers import Caller
from tests.api.furnishing import CALLS
from tests.api.test_who_may_call import BODIES
from tests.people.furnished import Study
from tests.people.steps import PASSWORD, fresh_name, twice
from tests.people.test_who_reaches_what import ROUTES, address, undone
from tests.support import ApiWorker, command, make_project, member, web_client

MEMBERS_ROUTES = [
    *((method, f"api/v1/{route}") for method, route in CALLS if "/services/" not in route),
    *((method, route) for route in ROUTES for method in ("GET", "POST") if not route.startswith("api/")),
]
# What a route needs before it does anything.
SENT = {
    "days": "7",
    "entity": "ship",
    "overrule": "on",
    "words": "from Vela",
    "role": "reviewer",
    "reply": "Thanks",
    "name": "v2",
    "title": "Another",
    "scope": "",
    "encoding": "cp1252",
}
CHANGES = {"prolific": '{"reward": "2"}', "settings": '{"seed": 1}', "<int:link_id>": '{"days": 7}'}


@pytest.fixture(scope="module")
def study(database):
    study = Study()
    study.secrets = {name: create_token(user, "write") for name, user in study.users.items()}
    yield study
    for project in (study.project, study.other):
        delete_project(project)


def tried(study, visitor, method, route):
    """Whether the request changed a row or got a file, and the entries that it left."""
    client, path = Client(headers={"host": "localhost"}), address(study, route)
    with undone() as writes:
        stopped = route.endswith(("/launch", "/resume", "/restore"))
        Project.objects.filter(pk=study.project.pk).update(paused=stopped, archived=stopped)
        writes.clear()
        last = LogEntry.objects.latest("id").pk
        if route.startswith("api/"):
            body, headers = (
                (BODIES | CHANGES).get(route.rpartition("/")[2], ""),
                {"authorization": f"Bearer {study.secrets[visitor]}"},
            )
            response = client.generic(method, path, body, "application/json", headers=headers)
        else:
            sent = SENT | {"confirmation": study.project.slug} if method == "POST" else {}
            response = getattr(client, method.lower())(path, sent, headers=study.headers(visitor))
        response.getvalue()
        entries = list(LogEntry.objects.filter(pk__gt=last))
    changed = [sql for sql in writes if not re.match(r'UPDATE "annotation_token"|.*SET "revision"', sql)]
    return response, bool(changed or "Content-Disposition" in response), entries


def test_every_write_and_download_leaves_one_entry_in_words_and_a_refusal_none(study):
    logged, forgotten = set(), set()
    for method, route in MEMBERS_ROUTES:
        short = acts.short_route(route)
        if acts.UNLOGGED.fullmatch(short):
            continue
        response, did, entries = tried(study, "owner", method, route)
        assert len(entries) <= (response.status_code < 400), (method, route)
        if did and not entries and response.status_code < 400:
            forgotten.add((method, route))
        assert (
            method == "GET" or not route.startswith("api/") or "Sent" not in acts.act_of(method, route).words
        )
        for entry in entries:
            assert not did or not entry.action.startswith("Sent"), f"Put {method} {route} into words in ACTS."
            assert entry.account == study.users["owner"].username
            assert entry.through == ("token" if route.startswith("api/") else "page")
            assert entry.slug == study.project.slug or "~" not in short
            said = json.dumps([entry.action, entry.changes])
            assert not [what for what, text in study.owners_secrets.items() if text in said]
            logged.add((method, route))
        if entries and "~" in short:
            assert not tried(study, "outsider", method, route)[2], (method, route)
    assert not forgotten
    assert len(logged) > 50


def test_every_act_has_a_route_and_every_command_is_logged_or_only_reads():
    routes = {f"{method} {acts.short_route(route)}".removeprefix("POST ") for method, route in MEMBERS_ROUTES}
    assert {route for named in acts.ACTS for route in named.split("|")} <= routes
    own = {name for name, app in get_commands().items() if app in ("annotation", "learning", "crowdlink")}
    assert own == {*commands.COMMANDS, *commands.UNLOGGED}


def latest(project=None):
    entry = (project.log if project else LogEntry.objects).latest("id")
    return entry.action, [tuple(change[key] for key in ("name", "old", "new")) for change in entry.changes]


def test_settings_have_their_old_and_new_values_by_page_token_and_command(project):
    owner = Caller(project)
    web_client(owner.user).post(
        f"/projects/{project.slug}/pay/rates", {"pay_per_answer": "0.05", "currency": "USD"}
    )
    owner.call("patch", "settings", target_accuracy=0.9)
    command("configure", project.slug, "max_answers=5", "encoder=private/path")
    entries = owner.every("members/log", limit=2)
    assert [(entry["account"], entry["through"], entry["changes"][0]) for entry in entries] == [
        (owner.user.username, "page", {"name": "pay_per_answer", "old": "0", "new": "0.05"}),
        (owner.user.username, "token", {"name": "target_accuracy", "old": "0.95", "new": "0.9"}),
        ("", "command", {"name": "max_answers", "old": "7", "new": "5"}),
    ]
    page = web_client(owner.user).get(f"/projects/{project.slug}/members/log").text
    assert "0.05</ins>" in page
    assert "private/path" not in page


def test_what_is_refused_or_changes_nothing_leaves_no_entry(project):
    owner = Caller(project)
    browser, base = web_client(owner.user), project.get_absolute_url()
    browser.post(f"{base}/pay/rates", {"pay_per_answer": "much"})
    browser.post(f"{base}/delete", {"confirmation": "another"})
    browser.post(f"{base}/members", {"role": "king"})
    browser.post(f"{base}/members/{project.memberships.get().pk}/remove")  # the last owner
    owner.refusal("patch", "settings", min_answers=40)
    command("configure", project.slug)
    with pytest.raises(CommandError):
        command("erase", project.slug, "W0")
    assert not project.log.exists()


def test_error_that_was_left_unread_hides_no_later_act(project):
    browser = web_client(member(project))
    browser.post(f"/projects/{project.slug}/delete")
    browser.post(f"/projects/{project.slug}/delete", {"confirmation": project.slug})
    assert latest() == ("Deleted the project", [])
    assert project.slug in web_client(account(OPERATOR)).get("/accounts/log").text


def test_secrets_are_said_to_have_changed_and_are_not_shown(project):
    owner = Caller(project)
    owner.call("patch", "pay/prolific", api_token="hunter2", completed_code="OPENSESAME")
    assert ("api_token", "", "(not shown)") in latest(project)[1]
    link = owner.post("worker-links")["code"]
    secret = command("token", project.slug).strip()
    sign_in = command("signin", owner.user.username).strip().rpartition("/")[2]
    stored = str(list(LogEntry.objects.values()))
    assert not [text for text in ("hunter2", "OPENSESAME", link, secret[-20:], sign_in) if text in stored]


def test_download_says_whether_it_identifies_workers(projects, tmp_path):
    project = make_project()
    owner = Caller(project)
    job = owner.post("exports", format="workers", identified=True)["id"]
    run_job(job)
    owner.send("get", f"exports/{job}/file").getvalue()
    assert latest(project)[0] == f"Downloaded export {job} (workers, with who the workers are)"
    command("export", project.slug, "--out", tmp_path / "links.jsonl")
    assert latest(project)[0] == "Exported to links.jsonl"


def test_accounts_new_members_and_new_projects_are_logged(project):
    operator, name = web_client(account(OPERATOR)), fresh_name()
    operator.post("/accounts", {"action": "create", "name": name})
    assert (f"{name}: may create projects", "", "yes") in latest()[1]
    operator.post("/accounts", {"action": "off", "name": name})
    assert latest() == ("Changed an account", [(f"{name}: may sign in", "yes", "no")])
    name = fresh_name()
    invited = invite_member(project, member(project), "reviewer")
    web_client().post(invited.get_absolute_url(), {"name": name, **twice(PASSWORD)})
    assert (f"role of {name}", "", "reviewer") in latest(project)[1]
    operator.post("/accounts", {"action": "link", "name": name})
    assert latest()[0] == f"Made a sign-in link for {name}"
    allow_projects(account(name), True)
    web_client(account(name)).post("/", {"title": name})
    assert LogEntry.objects.latest("id").project.title == name


def test_workers_leave_no_entry(projects):
    project = make_project()
    invitation(project)
    before = LogEntry.objects.count()
    worker = ApiWorker(project)
    worker.answer(worker.task())
    worker.call("messages", text="Hello")
    assert LogEntry.objects.count() == before


def test_act_stands_and_goes_to_the_servers_log_if_its_entry_cannot_be_stored(project, caplog):
    with patch.object(LogEntry, "save", side_effect=OperationalError("database or disk is full")):
        assert Caller(project).post("pause")["paused"]
    assert "Paused the study" in caplog.text
