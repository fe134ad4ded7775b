"""Faults that annotation tools are known for, where no test of a single part rules them out."""

import json
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from itertools import product

import pytest
from django.db import connection

from annotation import search
from annotation.actions.exporting import NO_OPTIONS, formats, making
from annotation.records import Entity, no_progress
from tests.api.callers import Caller
from tests.support import ApiWorker, command, document, exported, load, make_project, settle, web_client

pytestmark = pytest.mark.usefixtures("projects")


def answer_all(worker):
    reply = worker.next()
    while reply["state"] == "task":
        reply = worker.answer(reply["task"])


def test_overlapping_spans_are_both_answered_and_exported():
    spans = [{"start": 0, "end": 18}, {"start": 14, "end": 18}]
    project = make_project(
        [{"id": "u", "text": "University of Vela", "mentions": spans}], min_answers=1, max_answers=1
    )
    answer_all(ApiWorker(project))
    assert [(m["start"], m["end"], m["answers"]) for m in exported(project)] == [(0, 18, 1), (14, 18, 1)]


def test_answers_during_a_large_upload_are_all_taken_and_stored():
    project = make_project(300, min_answers=10, max_answers=10)
    workers = [ApiWorker(project) for _ in range(10)]

    def upload():
        try:
            load(project.slug, [document(n, "Ships sail from Vela. " * 40) for n in range(300, 1500)])
        finally:
            connection.close()

    def work(worker):
        try:
            task, acknowledged = worker.task(), []
            while task and not (uploading.done() and acknowledged):
                reply = worker.answer(task)  # which asserts a 200
                task = reply.get("task")
                acknowledged.append(reply["saved"]["task"])
            return acknowledged
        finally:
            connection.close()

    with ThreadPoolExecutor(11) as pool:
        uploading = pool.submit(upload)
        acknowledged = [task for tasks in pool.map(work, workers) for task in tasks]
    uploading.result()
    assert sorted(project.answers.values_list("task", flat=True)) == sorted(acknowledged)
    assert project.documents.count() == 1500


def test_exports_memory_does_not_grow_with_the_answers(tmp_path, monkeypatch):
    monkeypatch.setattr("annotation.exports.reading.DOCUMENTS_AT_ONCE", 20)
    table = tmp_path / "answers.csv"

    def peak(documents, workers=10):
        project = make_project(documents)
        rows = (f"{n},16,20,w{worker},port\n" for n, worker in product(range(documents), range(workers)))
        table.write_text("document,start,end,worker,entity\n" + "".join(rows))
        command("load", project.slug, "--answers", table)
        settle(project)
        tracemalloc.start()
        try:
            with making(project, formats()["answers"], NO_OPTIONS, no_progress) as made:
                most = tracemalloc.get_traced_memory()[1]
                assert len(made.path.read_bytes().splitlines()) == documents * workers + 1
        finally:
            tracemalloc.stop()
        return most

    few = peak(60)
    assert peak(240) < 1.5 * few


@pytest.mark.parametrize("typed", ["ve", "port vel", " ".join(f"port{n} vela" for n in range(20))])
def test_search_reads_no_more_names_in_a_larger_kb(tmp_path, monkeypatch, typed):
    read, reading = [], search._Part._read
    monkeypatch.setattr(search._Part, "_read", lambda self, hits: read.extend(hits) or reading(self, hits))

    def names_read(size):
        index = search.NameIndex.build(
            tmp_path / str(size), (Entity(f"E{n}", f"Port Vela {n}") for n in range(size))
        )
        read.clear()
        index.complete(typed)
        index.search(typed)
        return len(read)

    assert 0 < names_read(4000) <= 1.1 * names_read(1000)


def test_mention_of_forty_words_gets_its_candidates():
    name = " ".join(["Port", "Vela", *(f"word{n}" for n in range(38))])
    project = make_project([document(0, f"At {name}.", name)], [{"id": "long", "name": name}])
    worker = ApiWorker(project)
    assert [card["id"] for card in worker.task()["candidates"]] == ["long"]
    assert [card["id"] for card in worker.get("search", q=name).json()["results"]] == ["long"]


def test_one_label_throughout_is_full_agreement_with_no_alpha_and_no_nan():
    project = make_project(25, min_answers=3, max_answers=3)
    for _ in range(3):
        answer_all(ApiWorker(project))
    settle(project)
    owner = Caller(project)
    for path in ("progress", "reports", "workers"):
        json.loads(owner.send("get", path).content, parse_constant=pytest.fail)
    assert "one label" in owner.send("get", "reports").text
    assert "one label" in web_client(owner.user).get(project.get_absolute_url()).text
