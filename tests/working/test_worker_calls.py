"""The calls that the workers' page adds to the basic three."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from annotation.actions.workers import block, unblock
from annotation.errors import InputError
from annotation.models import Task, Worker
from annotation.queries.knowledge import cards
from tests.support import KB, ApiWorker, configure, document, exported, make_project, settle

pytestmark = pytest.mark.usefixtures("projects")


def test_cards_name_the_facts_that_tell_candidates_apart():
    def facts(*pairs):
        return [{"relation": relation, "target": target} for relation, target in pairs]

    shared = [("near", "orbo"), ("seen from", "ship"), ("named after", "stars")]
    kb = [
        {
            **KB[0],
            "facts": facts(*shared, ("/sport/home_of", "club")),
            "types": ["https://kb.example/port_town"],
        },
        {**KB[2], "facts": facts(*shared), "types": ["TV/radio"], "url": "javascript:alert(1)"},
        KB[1],
        *KB[3:],
    ]
    found = cards(make_project(0, kb), ["port", "club"])
    assert found["port"]["facts"][0] == {"relation": "home of", "target": "Vela United"}
    assert len(found["port"]["facts"]) == 3
    assert (found["port"]["types"], found["club"]["types"]) == (["port town"], ["TV/radio"])
    assert found["club"]["url"] == ""


def test_context_is_cut_in_code_points_and_says_whether_there_is_more():
    text = "😀" * 400 + "\r\nVela" + "." * 350
    worker = ApiWorker(make_project([document(1, text)]))
    task = worker.task()
    assert task["context"] == {
        "before": "😀" * 348 + "\r\n",
        "mention": "Vela",
        "after": "." * 350,
        "more_before": True,
        "more_after": False,
    }
    assert "".join(worker.get(f"tasks/{task['id']}/document").json().values()) == text


def test_tasks_that_the_page_has_are_not_described_again():
    worker = ApiWorker(make_project(6))
    first = worker.next(ahead=2)
    have = [task["id"] for task in first["ahead"]]
    with CaptureQueriesContext(connection) as queries:
        reply = worker.answer(first["task"], ahead=2, have=have)
    assert [reply["task"], reply["ahead"][0]] == [{"id": task} for task in have]
    assert reply["ahead"][1]["context"]["mention"] == "Vela"
    if connection.vendor == "sqlite":  # on PostgreSQL a prepared query shows only its name
        assert sum("annotation_document" in query["sql"] for query in queries) == 1


def test_a_state_without_a_task_has_a_code_for_its_reason():
    project = make_project(paused=True)
    assert ApiWorker(project).next()["why"] == "paused"


def test_qualification_explains_its_answer():
    known = document("known", gold="port", explanation="Only a town has a harbour.")
    worker = ApiWorker(make_project([known, document("open")], qualification_tasks=1))
    task = worker.task()
    assert "harbour." not in str(task)
    feedback = worker.answer(task, "stars")["saved"]["feedback"]
    assert (feedback["right"], feedback["entity"]["name"]) == (False, "Port Vela")
    assert feedback["explanation"] == "Only a town has a harbour."


def test_withdrawal_is_final_and_takes_answers_out_but_not_credit():
    project = make_project(consent="May we?")
    worker = ApiWorker(project, consent=True)
    held = worker.answer(worker.task())["task"]
    reply = worker.call("withdraw")
    assert (reply["state"], reply["why"], reply["answered"]) == ("stopped", "withdrew", 1)
    assert worker.call("withdraw") == reply
    assert "saved" not in worker.answer(held)
    for change in (block, unblock):
        with pytest.raises(InputError, match="withdrawn"):
            change(worker.row)

    settle(project)
    worker.row.refresh_from_db()
    assert (worker.row.status, worker.row.consented_to) == (Worker.Status.WITHDRAWN, "May we?")
    assert {mention["source"] for mention in exported(project)} == {"open"}
    assert not project.tasks.filter(state=Task.State.HELD).exists()


def test_stopped_worker_appeals_once_and_alone_reads_the_reply():
    project = make_project()
    worker, other = ApiWorker(project), ApiWorker(project)
    block(worker.row)
    for _ in range(2):
        worker.call("messages", text="I did read them.")
    project.messages.update(reply="Sorry.")
    expected = [{"text": "I did read them.", "appeal": True, "reply": "Sorry."}]
    assert worker.get("messages").json()["messages"] == worker.next(inbox=True)["messages"] == expected
    assert other.get("messages").json()["messages"] == []


def test_messages_are_limited_in_size_rate_and_number():
    project = make_project(pace_checks=True)
    worker = ApiWorker(project)
    assert [worker.post("messages", text=text).status_code for text in (" ", "x" * 2001, "\0")] == [400] * 3
    assert [worker.post("messages", text=str(n)).status_code for n in range(11)] == [200] * 10 + [429]
    configure(project, pace_checks=False)
    assert [worker.post("messages", text=f"b{n}").status_code for n in range(11)] == [200] * 10 + [400]


def test_proposals_are_stored_once_and_change_no_mention():
    project = make_project([document(1, "😀 Port Vela on the Orbo")])
    worker = ApiWorker(project)
    task = worker.task()["id"]
    for _ in range(2):
        worker.call("proposals", task=task, kind="span", start=2, end=11)
        worker.call("proposals", task=task, kind="missed", start=19, end=23)
        worker.call("proposals", task=task, kind="entity", name="Vela Bay", description="A bay")
    assert worker.call("proposals", task=task, kind="missed", start=7, end=11) == {"proposal": None}
    assert list(project.proposals.order_by("id").values_list("kind", "start", "end", "name", "state")) == [
        ("span", 2, 11, "Port Vela", "open"),
        ("missed", 19, 23, "Orbo", "open"),
        ("entity", 7, 11, "Vela Bay", "open"),
    ]
    assert list(project.mentions.values_list("start", "end")) == [(7, 11)]


def test_bad_proposals_are_refused():
    project = make_project([document(1, "A Vela " + "x" * 400)])
    worker, other = ApiWorker(project), ApiWorker(project)
    task = worker.task()["id"]
    spans = [(5, 5), (6, 2), (1, 2), (0, 301), (400, 420), (-1, 3), (0, 2**40), (None, 3)]
    for start, end in spans:
        assert worker.post("proposals", task=task, kind="span", start=start, end=end).status_code == 400
    assert worker.post("proposals", task=task, kind="entity").status_code == 400
    assert other.post("proposals", task=task, kind="entity", name="Mine").status_code == 404
    block(worker.row)
    assert worker.post("proposals", task=task, kind="entity", name="Late").status_code == 403
    assert not project.proposals.exists()
