"""When mentions are asked about and when they stop, and how workers are checked."""

import random
from datetime import timedelta

import pytest
from django.utils import timezone

from annotation.actions.workers import block, unblock
from annotation.models import Mention, Purpose, Worker
from tests.support import KB, ApiWorker, configure, document, exported, load, make_project, settle

pytestmark = pytest.mark.usefixtures("projects")

MEANINGS = ["port", "stars", "club", "ship"]
EVEN = [{"id": entity, "prior": 0.25} for entity in MEANINGS]


def truth(key):
    return MEANINGS[int(key.lstrip("g")) % len(MEANINGS)]


def ambiguous(count, gold=0, **changes):
    documents = [document(n, candidates=EVEN) for n in range(count)]
    checks = [document(f"g{n}", candidates=EVEN, gold=truth(f"g{n}"), explanation="Why") for n in range(gold)]
    return make_project([*documents, *checks], **changes)


def honest(task):
    return truth(task["document"])


def work(worker, pick=honest, most=1000):
    reply = worker.next()
    for _ in range(most):
        if reply["state"] != "task":
            break
        reply = worker.answer(reply["task"], pick(reply["task"]))
    return reply


def finish(project):
    """Honest workers come until one is told that the study is done."""
    for _ in range(30):
        worker = ApiWorker(project)
        if worker.next()["state"] == "done":
            return
        work(worker)
        settle(project)
    raise AssertionError("The study does not end.")


def suggest(project, entity, probability):
    rest = [[other, (1 - probability) / 4] for other in [*MEANINGS, ""] if other != entity]
    project.mentions.update(suggestion=[[entity, probability], *rest], run=1)
    type(project).objects.filter(pk=project.pk).update(evidence_version=project.evidence_version + 1, run=1)
    settle(project)


def test_a_higher_target_asks_for_more_answers_and_both_are_met():
    paid = []
    for target in (0.8, 0.995):
        project = ambiguous(20, target_accuracy=target)
        finish(project)
        mentions = exported(project)
        assert [mention["entity"] for mention in mentions] == [truth(str(n)) for n in range(20)]
        assert sum(mention["confidence"] for mention in mentions) / 20 >= target
        paid.append(project.answers.count())
    assert paid[0] < paid[1] < 20 * 5


def test_a_raised_target_reopens_a_finished_study_at_once():
    project = ambiguous(8, target_accuracy=0.7)
    finish(project)
    configure(project, target_accuracy=0.999)
    assert ApiWorker(project).next()["state"] == "task"


def test_a_sure_linker_settles_mentions_and_workers_audit_a_sample_blind():
    project = make_project(120, min_answers=0)
    suggest(project, "port", 0.995)
    worker = ApiWorker(project)
    assert worker.task()["suggestion"] is None
    work(worker, lambda task: "port")
    assert set(project.tasks.values_list("purpose", flat=True)) >= {Purpose.AUDIT}
    assert 60 < sum(mention["source"] == "machine" for mention in exported(project)) < 120


def test_audits_that_refute_the_linker_reopen_what_it_settled():
    project = make_project(120, min_answers=0, quality_control="off")
    suggest(project, "port", 0.995)
    assert not project.mentions.filter(source="open").exists()
    for _ in range(3):
        work(ApiWorker(project))
    settle(project)
    assert project.mentions.filter(source="open", votes=0).count() > 60
    assert project.reports.latest("id").high < 0.9


def test_a_suggestion_is_no_vote():
    project = make_project(1, min_answers=2, max_answers=2, blind_share=0)
    suggest(project, "port", 0.99)
    worker = ApiWorker(project)
    assert worker.task()["suggestion"] == "port"
    worker.answer(worker.task())
    assert [(m["source"], m["answers"]) for m in exported(project)] == [("open", 1)]


def test_one_answer_informs_the_same_name_in_its_document():
    spans = [{"start": start, "end": start + 4, "candidates": EVEN} for start in (0, 9)]
    project = make_project([{"id": "0", "text": "Vela and Vela", "mentions": spans}], min_answers=0)
    worker = ApiWorker(project)
    worker.answer(worker.task(), "club", more=False)
    assert [mention["entity"] for mention in exported(project)] == ["club", "club"]


def test_a_name_that_recurs_is_asked_before_one_that_does_not():
    rare = document("rare", "Orbo", "Orbo", candidates=EVEN)
    project = make_project([rare, *(document(n, candidates=EVEN) for n in range(6))], min_answers=0)
    assert ApiWorker(project).task()["document"] != "rare"


def test_after_none_other_candidates_are_offered():
    project = ambiguous(1, candidates_shown=2)
    first = ApiWorker(project)
    task = first.task()
    first.answer(task, outcome="none")
    offered = [*task["candidates"], *ApiWorker(project).task()["candidates"]]
    assert {candidate["id"] for candidate in offered} == set(MEANINGS)


def test_an_entity_found_by_search_is_offered_to_the_next_worker():
    project = ambiguous(1, min_answers=2)
    first = ApiWorker(project)
    first.answer(first.task(), "orbo")
    assert "orbo" in [candidate["id"] for candidate in ApiWorker(project).task()["candidates"]]


@pytest.mark.parametrize(
    ("answers", "concern"),
    [
        ([{"entity": entity} for entity in MEANINGS], "tie"),
        ([{"outcome": "unsure"}] * 4, "exhausted"),
        ([{"outcome": "bad_span"}] * 4, "bad_span"),
    ],
)
def test_what_the_crowd_cannot_settle_goes_to_review(answers, concern):
    project = ambiguous(1, max_answers=4)
    for answer in answers:
        worker = ApiWorker(project)
        if task := worker.next().get("task"):
            worker.answer(task, **answer)
    settle(project)
    assert project.mentions.get().concern == concern
    assert ApiWorker(project).next()["state"] == "done"


def test_a_crowd_that_overrules_a_sure_linker_is_shown_to_a_reviewer():
    project = make_project(1, min_answers=4, max_answers=4)
    suggest(project, "port", 0.97)
    for _ in range(4):
        work(ApiWorker(project), lambda task: "ship")
    assert project.mentions.values_list("entity", "concern").get() == ("ship", "disagreement")


def test_qualification_explains_and_a_check_looks_like_any_task():
    project = ambiguous(30, gold=20, qualification_tasks=1, check_share=0.5)
    worker = ApiWorker(project)
    first = worker.task()
    reply = worker.answer(first, "orbo")
    assert reply["saved"]["feedback"]["entity"]["id"] == honest(first)
    assert (reply["saved"]["feedback"]["right"], reply["saved"]["feedback"]["explanation"]) == (False, "Why")
    shapes = {}
    for _ in range(16):
        task = reply["task"]
        reply = worker.answer(task, honest(task))
        shapes[task["document"].startswith("g")] = (set(task), task["qualification"], set(reply["saved"]))
    assert shapes[True] == shapes[False]


def test_without_gold_firm_consensus_serves_for_checks():
    project = ambiguous(12, min_answers=4, qualification_tasks=0)
    for _ in range(4):
        work(ApiWorker(project))
    settle(project)
    configure(project, qualification_tasks=1)
    load(project.slug, [document(12, candidates=EVEN)])
    assert ApiWorker(project).task()["qualification"]


def test_a_fixed_overlap_has_no_checks_and_stops_nobody():
    project = ambiguous(15, gold=5, min_answers=1, max_answers=1)
    assert work(ApiWorker(project), lambda task: task["candidates"][0]["id"])["state"] == "done"
    assert set(project.tasks.values_list("purpose", flat=True)) == {Purpose.LABEL}


HABITS = {
    "random": lambda task: random.choice(task["candidates"])["id"],
    "first": lambda task: task["candidates"][0]["id"],
    "copies": lambda task: task["suggestion"] or random.choice(task["candidates"])["id"],
}


@pytest.mark.parametrize("habit", HABITS)
def test_a_careless_worker_is_stopped_and_credited_and_their_mentions_reopen(habit):
    project = ambiguous(60, gold=30)
    suggest(project, "port", 0.7)
    careless = ApiWorker(project)
    reply = work(careless, HABITS[habit])
    settle(project)
    assert reply["state"] == "stopped"
    assert reply["reason"]
    assert project.workers.get().credited == project.answers.count() < 50
    assert set(project.mentions.filter(gold=None).values_list("source", "votes")) == {("open", 0)}


def test_an_honest_worker_is_not_stopped_and_earns_trust():
    project = ambiguous(40, gold=30, check_share=0.3)
    assert work(ApiWorker(project))["state"] != "stopped"
    settle(project)
    assert project.workers.get().reliability.low > 0.6


def test_a_worker_too_fast_to_have_read_is_stopped():
    project = ambiguous(40, pace_checks=True)
    assert work(ApiWorker(project))["state"] == "stopped"
    assert project.workers.get().status == Worker.Status.TOO_FAST


def test_hard_mentions_go_to_trusted_workers():
    project = ambiguous(40, gold=30, check_share=0.5, min_answers=1)
    veteran = ApiWorker(project)
    work(veteran, most=30)
    veteran.call("leave")
    configure(project, check_share=0, qualification_tasks=0)
    easy = project.mentions.filter(wanted__gt=0, votes=0).order_by("id")[:2]
    Mention.objects.filter(pk__in=easy).update(hard=False)
    tasks = veteran.task(), ApiWorker(project).task()
    assert [project.tasks.get(pk=task["id"]).mention.hard for task in tasks] == [True, False]


def test_blocking_reopens_a_workers_mentions_and_unblocking_restores_them():
    project = ambiguous(2, min_answers=1, max_answers=1)
    worker = ApiWorker(project)
    work(worker)
    for change, source in ((block, "open"), (unblock, "crowd")):
        change(worker.row)
        settle(project)
        assert {mention["source"] for mention in exported(project)} == {source}


def test_checks_are_blind_where_the_real_tasks_are():
    project = ambiguous(
        30, gold=20, min_answers=2, qualification_tasks=0, quality_control="off", blind_share=0
    )
    suggest(project, "port", 0.75)
    work(ApiWorker(project), lambda task: "port")
    configure(project, quality_control="on", check_share=0.4)
    second = ApiWorker(project)
    work(second)
    assert set(second.row.tasks.values_list("purpose", "suggestion")) == {("label", None), ("check", None)}


def test_an_entity_that_leaves_the_kb_is_no_result_and_no_check():
    given = [{"id": "port", "prior": 0.9}, {"id": "ship", "prior": 0.1}]
    documents = [document(0), document(1), document(2, candidates=given), document(3, gold="port")]
    project = make_project(documents, min_answers=1, max_answers=1)
    work(ApiWorker(project), lambda task: "port", most=1)
    suggest(project, "port", 0.99)
    load(project.slug, kb=KB[1:])
    assert [m["source"] for m in exported(project) if m["entity"] == "port"] == ["gold"]
    assert project.mentions.earliest("id").concern == "retired"
    assert not project.mentions.filter(known=True).exists()


def test_answers_that_were_kept_offline_are_not_too_fast():
    project = ambiguous(3, pace_checks=True)
    worker = ApiWorker(project)
    reply = worker.next(ahead=2)
    project.tasks.update(leased=timezone.now() - timedelta(minutes=1))
    for task in [reply["task"], *reply["ahead"]]:
        worker.answer(task, honest(task))
    assert project.workers.values_list("credited", "hasty").get() == (3, 0)


def test_a_check_whose_answer_is_nil_offers_the_candidates_and_is_passed_by_rejecting_them():
    worker = ApiWorker(make_project([document(1), document("gold", gold=None)]))
    task = worker.task()
    assert (task["document"], len(task["candidates"])) == ("gold", 4)
    assert worker.answer(task, outcome="none")["saved"]["feedback"]["right"]
