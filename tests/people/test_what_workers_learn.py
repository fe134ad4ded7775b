"""What a worker can read from all of their calls, and how often they may call."""

import pytest

from annotation.actions.projects import invitation
from annotation.api.access import JoinLimit, SearchLimit
from tests.support import ApiWorker, document, load, make_project, web_client

pytestmark = pytest.mark.usefixtures("projects")

CHECKED = {"qualification_tasks": 0, "check_share": 0.5, "blind_share": 0}


def tasks_of(worker, most):
    """Each with the reply to its answer, by whether it was a check."""
    reply, seen = worker.next(), {True: [], False: []}
    while reply["state"] == "task" and sum(map(len, seen.values())) < most:
        task = reply["task"]
        reply = worker.answer(task)
        seen[worker.row.tasks.get(pk=task["id"]).purpose == "check"].append((task, reply["saved"]))
    return seen


def looks(task):
    return task | {"id": 0, "document": "", "candidates": sorted(task["candidates"], key=str)}


def test_check_differs_from_other_tasks_in_nothing_but_its_text():
    gold = [document(n, gold="port", explanation="SECRET") for n in range(30)]
    project = make_project(gold, **CHECKED)
    project.mentions.update(
        run=1, suggestion=[("port", 0.97), ("stars", 0.01), ("club", 0.01), ("ship", 0.01)]
    )
    load(project.slug, [document(n) for n in range(30, 60)])  # after the run, so it has not seen them
    seen = tasks_of(ApiWorker(project), 30)
    first, first_saved = seen[False][0]
    assert seen[True]
    for task, saved in seen[True]:
        assert looks(task) == looks(first)
        assert saved | {"task": 0} == first_saved | {"task": 0}
    assert "SECRET" not in str(seen)


def test_only_the_document_of_an_own_unanswered_task_can_be_read():
    project = make_project(4, min_answers=1, max_answers=1)
    worker, other = ApiWorker(project), ApiWorker(project)
    answered, foreign = worker.task(), other.task()
    held = worker.answer(answered)["task"]
    statuses = [worker.get(f"tasks/{task['id']}/document").status_code for task in (held, answered, foreign)]
    assert statuses == [200, 404, 404]
    span = {"task": foreign["id"], "kind": "missed", "start": 0, "end": 5}
    assert worker.post("proposals", **span).status_code == 404
    worker.call("leave")
    assert worker.get(f"tasks/{held['id']}/document").status_code == 404


def test_a_class_joins_from_one_address_and_only_a_flood_is_stopped(monkeypatch):
    assert JoinLimit.rate == "300/hour"
    monkeypatch.setattr(JoinLimit, "rate", "30/hour")
    url = f"/api/v1/invitations/{invitation(make_project(1, pace_checks=True)).code}/join"
    client = web_client()

    def joined(address, **headers):
        return client.post(url, {}, "application/json", REMOTE_ADDR=address, **headers).status_code

    assert {joined("192.0.2.1") for _ in range(30)} == {200}
    assert joined("192.0.2.1", HTTP_X_FORWARDED_FOR="192.0.2.9") == 429
    assert joined("192.0.2.2") == 200


def test_one_workers_flood_of_searches_leaves_their_classmates_alone(monkeypatch):
    monkeypatch.setattr(SearchLimit, "rate", "5/minute")
    project = make_project(1, pace_checks=True)
    flooder, classmate = ApiWorker(project), ApiWorker(project)
    assert [flooder.get("search", q="vela").status_code for _ in range(6)] == [200] * 5 + [429]
    assert classmate.get("search", q="vela").status_code == 200
