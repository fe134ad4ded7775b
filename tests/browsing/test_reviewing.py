import json

import pytest

from annotation.actions.lookup import search
from annotation.actions.projects import invitation
from annotation.actions.workers import block
from annotation.models import Entity, Job, Project
from annotation.queries.reviewing import waiting
from tests.browsing.studies import Visitor, answer_all, propose_entity, propose_span, tied, vela
from tests.support import KB, ApiWorker, document, exported, load, make_project, settle

pytestmark = pytest.mark.usefixtures("projects")


def links(project):
    return [(mention["entity"], mention["source"]) for mention in exported(project)]


def spans(project):
    return [(mention["start"], mention["end"]) for mention in exported(project)]


def first(project, step="decide"):
    return f"review/mentions/{project.mentions.earliest('id').pk}/{step}"


def test_queue_shows_votes_comments_and_reasons_beside_each_other():
    kb = [{**KB[0], "facts": [{"relation": "on", "target": "orbo"}]}, *KB[1:]]
    asked = vela("asked", "Vela stands on the Orbo.")
    asked["mentions"].append({"start": 19, "end": 23, "gold": "orbo"})
    reviewer = Visitor(tied([asked, vela("known", gold="port")], kb=kb), "reviewer")
    page = reviewer.get("review")
    assert "The answers are tied" in page and "Ties 1" in page
    assert "A <b>harbour</b>, surely" in page and page.count("% reliable") == 2
    assert "For: The mention is one of its other names." in page
    assert "For: Elsewhere people settled this name on it 1 of 1 times." in page
    assert "For: The knowledge base ties it to others in this document: Orbo." in page


def test_decision_leaves_the_queue_and_undo_brings_it_back():
    project = tied(2)
    reviewer = Visitor(project, "reviewer")
    assert "Linked “Vela” to The Vela." in reviewer.post(first(project), entity="ship")
    assert waiting(project)["tie"] == 1
    tie = [("port", "crowd"), ("stars", "crowd")]  # an export weighs the workers again, and either may win
    decided, other = links(project)
    assert decided == ("ship", "review") and other in tie

    undo_path = f"review/undo/{project.reviews.get().pk}"
    reviewer.post(f"review/mentions/{project.mentions.latest('id').pk}/decide", entity="")
    reviewer.post(undo_path), reviewer.post(undo_path)
    undone, other = links(project)
    assert undone in tie and other == (None, "review")


def test_reviewing_one_mention_leaves_the_rest_to_a_newcomer():
    project = make_project(5, min_answers=1, max_answers=1)
    Visitor(project).post(first(project), entity="ship")
    assert invitation(project).revoked is False
    assert answer_all(ApiWorker(project)).row.answers.count() == 4


@pytest.mark.parametrize(
    ("scope", "changed"),
    [("mention", "x...."), ("document", "xx..."), ("unsettled", "xx.x."), ("everywhere", "xxxx.")],
)
def test_decision_reaches_its_scope_but_never_gold(scope, changed):
    project = make_project(
        [vela("twice", "Vela and Vela"), vela("settled"), vela("open"), vela(3, gold="port")]
    )
    project.mentions.filter(document__key="settled").update(source="crowd")
    reviewer = Visitor(project)
    reviewer.post(first(project), entity="ship", scope=scope, gold="on")
    found = links(project)
    assert "".join("x" if e == "ship" and source != "open" else "." for e, source in found) == changed
    assert [source for _, source in found].count("gold") == 2  # the one looked at, and the one given

    reviewer.undo()
    assert "ship" not in dict(links(project))
    assert project.mentions.exclude(gold=None).count() == 1


def test_second_reviewer_is_told_and_overrules_only_on_purpose():
    project = tied(1)
    one, other = Visitor(project, "reviewer"), Visitor(project, "reviewer")
    one.post(first(project), entity="ship")
    assert "has been decided since you opened it" in other.post(first(project), entity="club")
    assert links(project) == [("ship", "review")]

    other.post(first(project), entity="club", overrule="on")
    one.undo()
    assert links(project) == [("club", "review")]
    other.post(first(project, "hand-back"))
    assert waiting(project)["tie"] == 1


@pytest.mark.parametrize(
    ("form", "problem"),
    [
        ({"entity": "nowhere"}, "no entity with the id"),
        ({}, "Choose one"),
        ({"entity": "", "scope": "x"}, "Scope"),
    ],
)
def test_bad_decision_changes_nothing(form, problem):
    project = tied(1)
    assert problem in Visitor(project).post(first(project), **form)
    assert not project.reviews.exists() and project.mentions.get().decision is None


def test_archived_project_takes_no_decision():
    project = tied(1)
    Project.objects.filter(pk=project.pk).update(archived=True)
    assert "archived, so its links" in Visitor(project).post(first(project), entity="ship")
    assert project.mentions.get().decision is None


def test_fixed_span_is_asked_afresh_and_keeps_the_old_answers():
    project = tied([vela(0, "😀 Port\r\nVela is no Port Royal")])
    reviewer = Visitor(project)
    assert "is not in the text near" in reviewer.post(first(project, "span"), words="Cape Vela")
    reviewer.post(first(project, "span"), words="Port Vela")
    settle(project)
    assert spans(project) == [(2, 12)] and project.answers.count() == 2
    worker = ApiWorker(project)
    task = worker.task()
    assert (task["start"], task["end"]) == (2, 12)

    assert "The answers are tied" in reviewer.undo()
    assert spans(project) == [(8, 12)]
    assert worker.answer(task)["state"] == "done"


def test_removed_mention_leaves_tasks_and_export():
    project = make_project(2, min_answers=1, max_answers=1)
    reviewer, path = Visitor(project), first(project, "remove")
    reviewer.post(path)
    assert "has been removed since" in reviewer.post(path)
    settle(project)
    assert len(exported(project)) == answer_all(ApiWorker(project)).row.answers.count() == 1


def test_accepted_entity_is_linked_searchable_and_survives_a_new_kb():
    project = tied(2)
    worker = project.workers.earliest("id")
    assert not [
        card for card in search(project, "lighthouse") if "Lighthouse" in card["name"]
    ]  # opens the index
    proposal, _ = propose_entity(project), propose_entity(project, worker=1)
    reviewer = Visitor(project, "reviewer")
    assert f"From {worker}" in reviewer.get("review/proposals")
    path = f"review/proposals/{proposal.pk}/accept"
    assert "needs a letter or digit" in reviewer.post(path, name="?!")
    assert "No proposal is waiting" in reviewer.post(path, name="Vela Lighthouse", scope="everywhere")
    key = search(project, "lightho")[0]["id"]
    assert links(project) == [(key, "review")] * 2

    load(project.slug, kb=KB[:2])
    project.refresh_from_db()
    assert search(project, "lightho")[0].items() >= {"id": key, "retired": False}.items()
    assert project.kb.size == 3
    reviewer.get("entities/added.jsonl")
    assert json.loads(reviewer.html).items() >= {"id": key, "aliases": [{"text": "Vela", "count": 1}]}.items()


def test_entity_is_added_once_however_often_it_is_accepted():
    project = tied(1)
    reviewer, path = Visitor(project), f"review/proposals/{propose_entity(project).pk}/accept"
    reviewer.post(path, name="Vela Lighthouse")
    assert "already dealt with" in reviewer.post(path, name="Vela Light")
    assert "Add this entity" in reviewer.undo()
    reviewer.post(path, name="Vela Lighthouse")
    assert Entity.objects.filter(kb=project.kb_id, added=True).count() == 1


def test_entity_waits_for_an_upload_that_could_lose_it():
    project = tied(1)
    proposal = propose_entity(project)
    project.jobs.create(kind=Job.Kind.LOAD, state=Job.State.RUNNING)
    page = Visitor(project).post(f"review/proposals/{proposal.pk}/accept", name="Vela Lighthouse")
    assert "An upload is under way" in page and "Add this entity" in page


def test_proposed_entity_can_be_one_that_the_kb_has():
    project = tied(1)
    Visitor(project).post(f"review/proposals/{propose_entity(project).pk}/decline", entity="ship")
    assert links(project) == [("ship", "review")] and project.proposals.get().state == "declined"


def test_proposed_spans_are_accepted_declined_and_undone():
    project = tied([vela(0, "Port Vela on the Orbo")])
    missed, fixed, wrong = (
        propose_span(project, *p) for p in [("missed", 17, 21), ("span", 0, 9), ("missed", 10, 12)]
    )
    reviewer = Visitor(project)
    assert "Change “Vela” to “Port Vela”?" in reviewer.post(f"review/proposals/{missed.pk}/accept")
    reviewer.post(f"review/proposals/{wrong.pk}/decline")
    reviewer.post(f"review/proposals/{fixed.pk}/accept")
    assert sorted(spans(project)) == [(0, 9), (17, 21)]
    assert project.mentions.get(start=17).candidates[0][0] == "orbo"

    reviewer.undo(), reviewer.undo(), reviewer.undo()
    assert spans(project) == [(5, 9)] and set(project.proposals.values_list("state", flat=True)) == {"open"}


def test_blocked_workers_proposals_are_not_shown():
    project = tied(1)
    block(propose_entity(project).worker)
    assert "No proposal is waiting" in Visitor(project).get("review/proposals")


def test_sample_is_blind_and_feeds_the_accuracy_estimate():
    project = make_project([document(n) for n in range(32)], min_answers=1, max_answers=1)
    answer_all(ApiWorker(project), comment="by the sea")
    settle(project)
    before, reviewer = project.reports.latest("id"), Visitor(project, "reviewer")
    page = reviewer.get("review/sample")
    assert "by the sea" not in page and "vote" not in page.partition("0 checked")[0] and "%" not in page

    drawn = list(project.mentions.order_by("-lot"))
    for position, mention in enumerate(drawn[:30]):
        assert f'review/sample/{mention.pk}"' in reviewer.html.replace("?", "")
        reviewer.post(f"review/sample/{mention.pk}", entity="ship" if position % 2 else "port")
    assert "decided since it was drawn" in reviewer.post(f"review/sample/{drawn[0].pk}", entity="club")
    check = project.spot_checks.get(mention=drawn[1])
    assert (check.claimed, check.upheld) == (drawn[1].confidence, False)
    assert project.spot_checks.filter(upheld=True).count() == 15
    settle(project)
    assert (before.basis, project.reports.latest("id").basis) == ("model", "review")

    assert "29 checked" in reviewer.undo()
    assert project.mentions.get(pk=drawn[29].pk).source == "crowd"


def test_researchers_only_read_and_projects_are_kept_apart():
    project, other = tied(1), tied(1)
    researcher, outsider = Visitor(project, "researcher"), Visitor(other)
    mention, worker, proposal = project.mentions.get(), project.workers.first(), propose_entity(project)
    writes = [
        *(first(project, step) for step in ("decide", "remove", "span", "hand-back")),
        *(f"review/proposals/{proposal.pk}/{step}" for step in ("accept", "decline")),
        f"workers/{worker.pk}/block",
    ]
    for path in [*writes, f"review/sample/{mention.pk}", "runs/train"]:
        assert researcher.client.post(f"{researcher.base}/{path}", {"entity": "ship"}).status_code == 403
    for path in writes:
        assert outsider.client.post(f"{outsider.base}/{path}", {"entity": "ship"}).status_code == 404
    for path in (
        f"documents/mentions/{mention.pk}",
        f"documents/{mention.document_id}",
        f"workers/{worker.pk}",
    ):
        assert "Review this mention" not in researcher.get(path)
        assert outsider.client.get(f"{outsider.base}/{path}").status_code == 404
    outsider.post(f"review/sample/{mention.pk}", entity="ship")
    assert project.mentions.get().decision is None
