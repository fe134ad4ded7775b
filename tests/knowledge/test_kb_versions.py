import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.core.files.storage import FileSystemStorage, storages
from django.db import connection
from django.test.utils import CaptureQueriesContext

from annotation import records
from annotation.actions.lookup import add_entities, search
from annotation.actions.reviewing import decide, undo
from annotation.database import writing
from annotation.folders import stored_files
from annotation.models import KnowledgeBase
from annotation.queries import knowledge
from annotation.queries.evidence import Evidence
from learning.queries import knowledge_base, labelled_corpus
from tests.support import KB, ApiWorker, document, exported, load, make_project, member, web_client

pytestmark = pytest.mark.usefixtures("projects")


def version(project, without=(), **replaces):
    ids = dict.fromkeys([*(row["id"] for row in KB), *replaces])
    rows = {row["id"]: row for row in KB}
    gone = {*without, *(old for olds in replaces.values() for old in olds)} - replaces.keys()
    kb = [{"id": id, "name": id, **rows.get(id, {}), "replaces": replaces.get(id, [])} for id in ids]
    load(project.slug, kb=[row for row in kb if row["id"] not in gone])
    project.refresh_from_db()


def vote(project, *entities):
    for entity in entities:
        worker = ApiWorker(project)
        worker.answer(worker.task(), entity, more=False)


def test_votes_for_merged_ids_count_together_and_answers_stay_as_given():
    project = make_project(1, min_answers=5, max_answers=5)
    vote(project, "stars", "ship", "club", "club")
    version(project, ship=["stars"])
    vote(project, "ship")

    (mention,) = exported(project)
    assert (mention["entity"], mention["source"], mention["answers"]) == ("ship", "crowd", 5)
    assert "stars" not in {entry["id"] for entry in mention["ranking"]}
    first = project.answers.earliest("id")
    assert first.entity == "stars" and "stars" in first.task.shown

    evidence = Evidence(project, project.mentions.get())
    assert {o.card["id"]: o.votes for o in evidence.options if o.votes} == {"ship": 3, "club": 2}
    assert evidence.votes[0].choice == "The Vela (chosen as Vela)"
    ((trained,), _) = labelled_corpus(project, knowledge_base(project))
    answers = trained.mentions[0].answers
    assert [answer.entity for answer in answers] == ["ship", "ship", "club", "club", "ship"]
    assert sorted(answers[0].shown) == ["club", "port", "ship"]


def test_gold_reviews_and_given_candidates_take_the_new_id():
    given = [{"id": "port", "prior": 0.4}, {"id": "stars", "prior": 0.3}, {"id": "ship", "prior": 0.2}]
    project = make_project([document(1, gold="stars", candidates=given), document(2)])
    reviewed = project.mentions.latest("id")
    decide(project, reviewed, "stars")
    later = decide(project, reviewed, "club")
    version(project, ship=["stars"], team=["club"])

    gold, review = exported(project)
    assert (gold["entity"], gold["gold"], review["entity"]) == ("ship", "ship", "team")
    assert gold["candidates"] == [{"id": "ship", "prior": 0.5}, {"id": "port", "prior": 0.4}]
    undo(project, project.reviews.get(pk=later.pk))
    assert exported(project)[1]["entity"] == "ship"


def test_task_held_across_a_merge_counts_for_the_new_id():
    project = make_project(1, min_answers=1, max_answers=1, blind_share=0)  # a first pick counts for less
    worker = ApiWorker(project)
    task = worker.task()
    version(project, ship=["stars"])
    assert worker.task() == {**task, "candidates": worker.task()["candidates"]}
    worker.answer(task, "stars")
    assert project.mentions.values_list("entity", "objection").get() == ("ship", "")


def test_merges_chain_across_versions_and_end_when_the_id_returns():
    project = make_project(1, min_answers=3, max_answers=3)
    vote(project, "stars", "stars", "stars")
    version(project, ship=["stars"])
    version(project, ["stars"], vessel=["ship"])
    assert exported(project)[0]["entity"] == "vessel"
    version(project, ["stars", "ship"], vessel=[])
    assert "vessel" in {card["id"] for card in search(project, "The Vela")}
    assert exported(project)[0]["entity"] == "vessel"
    version(project)
    assert exported(project)[0]["entity"] == "stars" and not project.has_merges


def test_split_id_goes_to_review_and_a_living_id_is_not_merged():
    project = make_project(1, min_answers=1, max_answers=1)
    vote(project, "stars")
    version(project, ship=["stars", "port"], club=["stars"], port=[])
    assert exported(project)[0]["source"] == "open"
    assert project.mentions.get().concern == "retired" and not project.kb.merges.exists()


def test_documents_may_use_former_ids_which_cost_workers_no_query():
    project = make_project(0, kb=[*KB, {"id": "isle", "name": "Isle", "replaces": ["former"]}])
    load(project.slug, [document(1, gold="former"), document(2)])
    assert exported(project)[0]["entity"] == "isle"
    with CaptureQueriesContext(connection) as queries:
        vote(project, "port")
    assert not any("annotation_merge" in query["sql"] for query in queries)


def test_page_of_a_merged_entity_leads_to_its_successor():
    project = make_project(0)
    version(project, ship=["stars", "never-here"])
    client, path = web_client(member(project)), f"{project.get_absolute_url()}/entities/show"
    assert "merged into" in client.get(path, {"id": "stars"}).text
    assert client.get(path, {"id": "never-here"}).url.endswith("id=ship")


def test_host_without_the_folder_fetches_it_and_finds_later_entities(tmp_path, monkeypatch):
    storage = FileSystemStorage(tmp_path)
    monkeypatch.setitem(storages._storages, "projects", storage)
    project = make_project(0)
    published = {name: (tmp_path / name).read_bytes() for name in stored_files(storage)}

    def add(id, name):
        with writing():
            add_entities(project.kb_id, [records.Entity(id, name)], by_reviewer=True)

    add("early", "Orbo Mill")
    folder = KnowledgeBase.index_folder(project, project.kb_id)
    shutil.rmtree(folder)
    knowledge._opened.cache_clear()
    assert [card["id"] for card in search(project, "orb")] == ["orbo", "early"]
    add("late", "Orbo Lock")
    assert [card["id"] for card in search(project, "orbo l")] == ["late"]
    assert {name: (tmp_path / name).read_bytes() for name in stored_files(storage)} == published

    version(project, ["stars"], lock=["late"])
    assert not published.keys() & set(stored_files(storage))
    assert {card["id"] for card in search(project, "orb")} == {"orbo", "early", "lock"}


def test_searches_do_not_queue_behind_the_fetch_of_an_index(monkeypatch):
    project = make_project(1)
    worker, fetching, arrived = ApiWorker(project), threading.Event(), threading.Event()

    def slow_fetch(folder):
        fetching.set()
        arrived.wait(20)
        return folder

    knowledge._opened.cache_clear()
    monkeypatch.setattr(knowledge.folders, "fetch", slow_fetch)
    with ThreadPoolExecutor(1) as pool:
        first = pool.submit(search, project, "Orbo")
        fetching.wait(20)
        second = worker.get("search", q="Orbo")
        arrived.set()
        assert first.result()[0]["id"] == "orbo"
        pool.submit(lambda: connection.close())
    assert (second.status_code, second.json()["error"]["code"]) == (503, "kb_unavailable")
    assert worker.get("search", q="Orbo").json()["results"]
