from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from decimal import Decimal

import pytest
from django.core.management import CommandError
from django.db import connection
from django.utils import timezone

from annotation.actions.leasing import expire_leases
from annotation.actions.projects import set_archived
from annotation.actions.reviewing import decide
from annotation.queries.progress import progress
from tests.support import ApiWorker, configure, document, exported, load, make_project

pytestmark = pytest.mark.usefixtures("projects")


def overlap(answers, documents=1, **changes):
    return make_project(documents, min_answers=answers, max_answers=answers, **changes)


def run_out(project):
    project.tasks.update(expires=timezone.now() - timedelta(minutes=2))
    expire_leases(project)


def at_once(call, workers):
    def on_own_connection(worker):
        try:
            return call(worker)
        finally:
            connection.close()

    with ThreadPoolExecutor(len(workers)) as pool:
        return list(pool.map(on_own_connection, workers))


def test_twenty_workers_at_once_get_exactly_the_overlap():
    project = overlap(3)
    replies = at_once(ApiWorker.next, [ApiWorker(project) for _ in range(20)])
    assert Counter(reply["state"] for reply in replies) == {"task": 3, "wait": 17}


def test_a_crowd_at_once_gives_each_mention_its_overlap_from_different_workers():
    project = overlap(3, documents=15)

    def work(worker):
        reply = worker.next()
        while reply["state"] == "task":
            reply = worker.answer(reply["task"])

    at_once(work, [ApiWorker(project) for _ in range(6)])
    pairs = list(project.answers.values_list("mention", "worker"))
    assert len(set(pairs)) == len(pairs)
    assert [mention["answers"] for mention in exported(project)] == [3] * 15


def test_asking_again_returns_the_task_already_held():
    worker = ApiWorker(overlap(1, documents=3))
    assert worker.task() == worker.task()


def test_a_worker_never_gets_a_mention_twice():
    worker = ApiWorker(overlap(3))
    assert worker.answer(worker.task())["state"] == "done"


def test_a_resent_answer_changes_nothing_and_gets_the_same_reply():
    project = overlap(2, documents=3)
    worker = ApiWorker(project)
    task = worker.task()
    assert worker.answer(task) == worker.answer(task)
    assert (project.answers.count(), project.workers.get().credited) == (1, 1)


def test_a_stale_tab_is_told_what_was_saved():
    project = overlap(2, documents=2)
    worker = ApiWorker(project)
    task = worker.task()
    worker.answer(task, "port")
    assert worker.answer(task, "stars")["saved"]["entity"] == "port"
    assert [answer.entity for answer in project.answers.all()] == ["port"]


def test_the_same_answer_from_two_tabs_at_once_is_stored_once():
    project = overlap(2, documents=2)
    worker = ApiWorker(project)
    task = worker.task()
    at_once(lambda tab: tab.answer(task), [worker] * 4)
    assert project.answers.count() == 1


def test_an_answer_keeps_what_was_shown():
    project = overlap(1)
    worker = ApiWorker(project)
    task = worker.task()
    worker.answer(task, "club")
    answer = project.answers.get()
    assert answer.task.shown == [candidate["id"] for candidate in task["candidates"]]
    assert (answer.worker, answer.entity, answer.task.suggestion) == (worker.row, "club", task["suggestion"])


def test_the_last_task_is_awaited_and_comes_back_when_its_lease_expires():
    project = overlap(1)
    first, second = ApiWorker(project), ApiWorker(project)
    held = first.task()
    waiting = second.next()
    assert waiting["state"] == "wait"
    assert waiting["retry_after"] > 0
    project.tasks.update(expires=timezone.now())
    assert second.task()["document"] == held["document"]


def test_late_answer_counts_while_its_slot_is_free():
    project = overlap(1)
    worker = ApiWorker(project)
    task = worker.task()
    run_out(project)
    saved = worker.answer(task)["saved"]
    assert (saved["surplus"], saved["credited"]) == (False, True)
    assert ApiWorker(project).next()["state"] == "done"


def test_late_answer_is_kept_as_surplus_and_credited_once_its_slot_is_taken():
    project = overlap(1)
    slow, quick = ApiWorker(project), ApiWorker(project)
    task = slow.task()
    run_out(project)
    quick.answer(quick.task())
    saved = slow.answer(task)["saved"]
    assert (saved["surplus"], saved["credited"]) == (True, True)


def test_expiry_leaves_finished_work_alone():
    project = overlap(1)
    worker = ApiWorker(project)
    worker.answer(worker.task())
    run_out(project)
    assert ApiWorker(project).next()["state"] == "done"
    assert exported(project)[0]["source"] == "crowd"


def test_leaving_returns_the_tasks_fetched_ahead_and_keeps_the_answers():
    project = overlap(1, documents=4)
    worker = ApiWorker(project)
    assert worker.answer(worker.next(ahead=2)["task"], more=False)["state"] == "left"
    reply = ApiWorker(project).next(ahead=2)
    assert {task["document"] for task in [reply["task"], *reply["ahead"]]} == {"1", "2", "3"}


def test_undo_hands_the_task_back_and_the_new_answer_replaces_the_old():
    project = overlap(1, documents=2)
    worker = ApiWorker(project)
    task = worker.task()
    worker.answer(task, "port")
    assert worker.call("undo", task=task["id"])["task"] == task
    worker.answer(task, "stars")
    assert (exported(project)[0]["entity"], exported(project)[0]["answers"]) == ("stars", 1)
    assert (project.answers.count(), project.workers.get().credited) == (2, 1)


def test_nobody_answers_another_workers_task():
    project = overlap(2)
    task = ApiWorker(project).task()
    assert ApiWorker(project).post("answers", task=task["id"], outcome="none").status_code == 404
    assert not project.answers.exists()


def test_an_entity_outside_the_kb_is_refused_and_the_task_stays():
    worker = ApiWorker(overlap(1))
    task = worker.task()
    refused = worker.post("answers", task=task["id"], outcome="entity", entity="nowhere")
    assert refused.status_code == 400
    assert "nowhere" in refused.text
    assert worker.task() == task


def test_a_second_worker_sees_no_trace_of_the_first():
    project = overlap(2, blind_share=0)
    first, second = ApiWorker(project), ApiWorker(project)
    task = first.task()
    first.answer(task, "orbo")
    assert {**second.task(), "id": 0} == {**task, "id": 0}


def test_later_documents_get_the_same_overlap():
    project = overlap(2)
    load(project.slug, [document("late")])
    assert list(project.mentions.values_list("wanted", flat=True)) == [2, 2]


def test_a_changed_overlap_applies_at_once_to_finished_mentions():
    project = overlap(1)
    worker = ApiWorker(project)
    worker.answer(worker.task())
    configure(project, min_answers=2, max_answers=2)
    assert ApiWorker(project).next()["state"] == "task"


def test_a_reviewers_decision_leaves_the_other_mentions_open():
    project = overlap(1, documents=2)
    decide(project, project.mentions.earliest("id"), "ship")
    assert ApiWorker(project).task()["document"] == "1"
    assert exported(project)[0].items() >= {"source": "review", "entity": "ship"}.items()


def test_a_paused_project_makes_workers_wait_and_still_takes_held_answers():
    project = overlap(1, documents=2)
    worker = ApiWorker(project)
    task = worker.task()
    configure(project, paused=True)
    assert worker.answer(task)["state"] == "wait"
    configure(project, paused=False)
    assert worker.task()["document"] == "1"


@pytest.mark.parametrize("budget", [{"budget_answers": 5}, {"pay_per_answer": 0.02, "budget_money": 0.11}])
def test_a_budget_is_never_passed(budget):
    project = overlap(3, documents=10, **budget)

    def work(worker):
        reply = worker.next(ahead=2)
        while reply["state"] == "task":
            reply = worker.answer(reply["task"], ahead=2)

    at_once(work, [ApiWorker(project) for _ in range(6)])
    assert project.answers.count() == 5
    assert ApiWorker(project).next()["state"] == "done"


def test_a_cut_in_pay_is_for_newcomers_and_a_rise_for_all_within_the_budget():
    project = overlap(1, documents=20, pay_per_answer=0.1, budget_money=1)
    early = ApiWorker(project)
    for _ in range(4):
        early.answer(early.task(), more=False)
    with pytest.raises(CommandError, match="Raise the budget"):
        configure(project, pay_per_answer=0.3)
    configure(project, pay_per_answer=0.2)
    configure(project, pay_per_answer=0.05)
    assert progress(project).spent == Decimal("0.8")
    late = ApiWorker(project)
    for _ in range(4):
        late.answer(late.task(), more=False)
    assert (late.next()["state"], progress(project).spent) == ("done", 1)


def test_workers_wait_while_leases_fill_the_budget():
    project = overlap(2, documents=3, budget_answers=1)
    ApiWorker(project).task()
    assert ApiWorker(project).next()["why"] == "held"


def test_an_archived_project_hands_out_nothing():
    project = overlap(1)
    worker = ApiWorker(project)
    worker.task()
    set_archived(project, True)
    assert worker.next()["state"] == "done"


def test_an_export_straight_after_a_withdrawal_has_no_trace_of_the_answer():
    project = overlap(1)
    worker = ApiWorker(project)
    worker.answer(worker.task(), "orbo")
    worker.call("withdraw")
    assert exported(project)[0].items() >= {"source": "open", "entity": "port", "answers": 0}.items()
