import random
import re
from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from annotation.actions.projects import create_project
from annotation.actions.proposing import send_message
from annotation.actions.workers import block, withdraw
from annotation.models import Job, Project
from annotation.queries import browsing
from annotation.queries.browsing import Filter, Place, find_mentions
from annotation.queries.passages import Link, cut
from tests.browsing.studies import Visitor, answer_all, tied, vela
from tests.support import KB, ApiWorker, document, make_project

pytestmark = pytest.mark.usefixtures("projects")

SPANS = st.lists(st.tuples(st.integers(0, 29), st.integers(1, 12)), max_size=8)


@given(st.text(min_size=40, max_size=45), SPANS, st.integers(0, 10))
def test_pieces_spell_the_text_and_every_link_once(text, spans, offset):
    links = [Link(n, start, start + size, "", "", "", 0) for n, (start, size) in enumerate(spans)]
    links = [link for link in links if link.end > offset]
    pieces = cut(text[offset:35], offset, links)
    assert "".join(piece.text for piece in pieces) == text[offset:35]
    assert sorted(link.id for piece in pieces for link in piece.ending) == [link.id for link in links]
    for link in links:
        covered = "".join(piece.text for piece in pieces if link in piece.links)
        assert covered == text[max(link.start, offset) : min(link.end, 35)]


def test_paging_finds_each_fitting_mention_once_under_any_filter(monkeypatch):
    monkeypatch.setattr(browsing, "WINDOW", 7)
    names = ["Vela", "Vela", "Orbo"] * 10
    project = make_project(
        [document(n, name, name) for n, name in enumerate(names)], min_answers=1, max_answers=1
    )
    worker, rng = answer_all(ApiWorker(project)).row, random.Random(0)
    worker.answers.filter(mention__document__key__in="123").update(superseded=True)
    mentions = list(project.mentions.all())
    for m in mentions:
        m.source, m.concern = rng.choice([("open", ""), ("open", "tie"), ("crowd", "tie"), ("gold", "")])
        m.entity, m.confidence = rng.choice(["port", ""]), rng.choice([0.5, 0.7, 1])
        m.save()
    answered = set(worker.answers.filter(superseded=False).values_list("mention", flat=True))

    choices = product(
        [("open",), ("open", "crowd", "gold")], [0.6, 2], [None, ""], [None, "vela"], [None, worker.pk]
    )
    for sources, under, entity, name, by in choices:
        wanted = Filter(sources=sources, under=under, entity=entity, name=name, worker=by)
        found, after = [], Place()
        while after is not None:
            page = find_mentions(project, wanted, after, size=3)
            found, after = found + page.rows, page.next
        assert sorted(found) == [
            m.pk
            for m in sorted(mentions, key=lambda m: m.pk)
            if m.source in sources
            and m.confidence < under
            and entity in (None, m.entity)
            and name in (None, m.name)
            and (by is None or m.pk in answered)
        ]


def test_documents_are_filtered_by_state_confidence_entity_worker_and_name():
    project = tied([vela("tie", "A tie at Vela"), vela("gold", "Gold at Vela", gold="ship")])
    visitor, worker = Visitor(project, "researcher"), project.workers.first()

    def shown(**query):
        return re.findall(r"(A tie|Gold) at", visitor.get("documents", **query))

    assert shown() == shown(q="VELA") == ["A tie", "Gold"]
    assert shown(state="waiting") == shown(confidence="under-60") == shown(worker=str(worker)) == ["A tie"]
    assert shown(state="gold") == shown(entity="ship") == shown(entity="the vela") == ["Gold"]
    assert "No mention fits" in visitor.get("documents", state="gold", worker=worker.pk)
    assert "Open the document gold" in visitor.get("documents", q="gold")
    assert "no such worker" in visitor.get("documents", worker="W999999")


def test_next_page_goes_on_where_the_last_ended():
    visitor = Visitor(make_project([document(n, f"Number {n} is Vela") for n in range(25)]))
    for query in ({}, {"state": "open"}):
        pages = visitor.get("documents", **query) + visitor.follow_next()
        assert sorted(map(int, re.findall(r"Number (\d+)", pages))) == list(range(25))
        assert not visitor.follow_next()


def test_overlapping_mentions_each_open_their_votes_and_markup_stays_text():
    row = {
        "id": "<i>",
        "text": "😀 <b>University of Vela</b>",
        "mentions": [{"start": 5, "end": 23}, {"start": 19, "end": 23}],
    }
    project = tied([row])
    visitor = Visitor(project)
    visitor.get("documents")
    assert re.findall(r"<mark[^>]*>([^<]*)", visitor.html) == ["University of ", "Vela"]
    assert "<b>" not in visitor.html and "<i>" not in visitor.html
    paths = re.findall(r"/(documents/mentions/\d+)", visitor.html)
    assert len(set(paths)) == 2
    assert all("A <b>harbour</b>, surely" in visitor.get(path) for path in paths)


def test_long_document_opens_at_the_mention_and_can_be_read_on():
    project = make_project([document("long", "Start. " + "word " * 4000 + "Vela ends it.")])
    visitor, mention = Visitor(project), project.mentions.get()
    page = visitor.get(f"documents/{mention.document_id}")
    assert "Start." in page and "Read on" in page and "ends it" not in page
    page = visitor.get(f"documents/mentions/{mention.pk}")
    assert "Start." not in page and "Earlier text" in page and "ends it" in page


def test_entity_page_has_facts_mentions_and_related_entities():
    odd = {"id": "../a b/?", "name": "Cape", "url": "javascript:alert(1)", "links": ["port"]}
    port = {**KB[0], "facts": [{"relation": "on", "target": "orbo"}], "links": [odd["id"]]}
    row = vela(0, "Vela by the ship", gold="port")
    row["mentions"].append({"start": 12, "end": 16, "gold": "ship"})
    visitor = Visitor(make_project([row], kb=[port, odd, *KB[1:]]), "researcher")
    page = visitor.get("entities", q="port v")
    assert "A harbour town 1 mention" in page and "A river" not in page

    page = visitor.get("entities/show", id="port")
    assert "on Orbo" in page and "1 linked mention" in page
    related = page.partition("Related entities")[2]
    assert all(
        line in related for line in ("Orboon", "Capelinked both ways", "The Velatogether in 1 document")
    )
    assert "Cape" in visitor.get("entities/show", id=odd["id"]) and "javascript:" not in visitor.html


def test_workers_are_ranked_blocked_and_let_back_in():
    project = make_project(
        [vela(n, gold="port") for n in range(8)] + [vela(n) for n in range(8, 30)], check_share=0.5
    )
    good, bad = (
        answer_all(ApiWorker(project)).row,
        answer_all(
            ApiWorker(
                project,
            ),
            "stars",
        ).row,
    )
    owner = Visitor(project)
    page = owner.get("workers", order="least")
    assert page.index(str(bad)) < page.index(str(good)) and "DeCL weight (α)" in page

    assert "An owner blocked them" in owner.post(f"workers/{good.pk}/block")
    assert re.findall(r"W\d+", owner.get("workers", show="stopped")).count(str(good)) == 1
    assert f"{good} may work again" in owner.post(f"workers/{good.pk}/unblock")
    assert not project.workers.get(pk=good.pk).stopped


def test_worker_page_lists_comments_until_consent_is_withdrawn():
    project = tied(1)
    owner, (talker, quiet) = Visitor(project), project.workers.order_by("id")
    assert "harbour</b>, surely" in owner.get(f"workers/{talker.pk}", show="comments")
    assert "There is no such answer" in owner.get(f"workers/{quiet.pk}", show="comments")

    withdraw(talker)
    for path in (f"workers/{talker.pk}", f"documents/mentions/{project.mentions.get().pk}"):
        assert "surely" not in owner.get(path)
    assert "withdrawn their consent" in owner.post(f"workers/{talker.pk}/unblock")


def test_appeal_is_answered_and_granted_by_an_owner_alone():
    project = tied(1)
    worker = project.workers.first()
    block(worker)
    send_message(worker, "I did <read> them")
    owner, researcher = Visitor(project), Visitor(project, "researcher")
    assert "Messages 1" in owner.get("workers") and "I did <read> them" in owner.get("workers/messages")
    assert "I did" not in researcher.get(f"workers/{worker.pk}")

    path = f"workers/messages/{worker.messages.get().pk}"
    assert researcher.client.post(f"{researcher.base}/{path}", {"grant": "on"}).status_code == 403
    assert "No message is waiting" in owner.post(path, reply="Sorry", grant="on")
    assert worker.messages.get().reply == "Sorry" and not project.workers.get(pk=worker.pk).stopped


def test_runs_say_why_and_an_owner_asks_for_training_or_a_roll_back_once():
    project = make_project(1)
    common = {
        "settings": {"seed": 7},
        "content_version": 1,
        "answers": 1200,
        "state": "accepted",
    }
    project.runs.create(number=1, **common)
    project.runs.create(number=2, has_weights=True, **common)
    project.runs.create(
        number=3, has_weights=True, reason="It is better.", metrics={"held_out_accuracy": 0.912}, **common
    )
    Project.objects.filter(pk=project.pk).update(run=3)
    owner = Visitor(project)
    page = owner.get("runs")
    assert "Live 91.2% 1,200 It is better." in page and re.findall(r"Roll back to run \d", page) == [
        "Roll back to run 2"
    ]
    assert "Seed7" in owner.get("runs/3")

    assert "weights are not kept" in owner.post("runs/1/roll-back")
    for path in ("runs/2/roll-back", "runs/2/roll-back", "runs/train", "runs/train"):
        owner.post(path)
    jobs = project.jobs.filter(kind=Job.Kind.TRAIN).order_by("id")
    assert [job.arguments for job in jobs] == [{"roll_back_to": 2}, {}]


@pytest.mark.parametrize("empty", [True, False])
def test_every_tab_takes_an_empty_project_and_a_mangled_address(empty):
    visitor = Visitor(create_project("nothing-yet") if empty else tied(1))
    tabs = ["documents", "entities", "workers", "workers/messages", "runs", "review"]
    for tab in [*tabs, "review/proposals", "review/sample", "review/search"]:
        visitor.get(tab)
        for junk in ("nan_1", "9" * 30, f"0.5_{'9' * 30}", "\0-1"):
            visitor.get(tab, after=junk, q=junk, kind=junk, order=junk, show=junk, entity=junk)
