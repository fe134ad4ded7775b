"""What a worker's call costs the database, and how calls share it."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import OperationalError, connection
from django.db.models import F
from django.test.utils import CaptureQueriesContext

from annotation import sqlite_writer
from annotation.database import writing, written
from annotation.errors import InputError
from annotation.models import Project
from tests.support import ApiWorker, document, eventually, make_project

pytestmark = pytest.mark.usefixtures("projects")
on_sqlite = pytest.mark.skipif(connection.vendor != "sqlite", reason="PostgreSQL groups commits by itself.")


def statements(call):
    """Its reads and writes."""
    with CaptureQueriesContext(connection) as captured:
        call()
    control = ("BEGIN", "COMMIT", "SAVEPOINT", "RELEASE")
    return [query["sql"] for query in captured if not query["sql"].startswith(control)]


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"min_answers": 3, "max_answers": 3}, 16),
        ({"quality_control": "off"}, 16),
        ({"quality_control": "off", "budget_answers": 1000}, 19),
    ],
)
@pytest.mark.parametrize("mentions", [1, 30])
def test_an_answer_with_the_next_task_takes_a_fixed_number_of_queries(settings, expected, mentions):
    text = "Vela " * mentions
    spans = [{"start": 5 * n, "end": 5 * n + 4, "candidates": [{"id": "port"}]} for n in range(mentions)]
    project = make_project([{"id": n, "text": text, "mentions": spans} for n in range(3)], **settings)
    project.mentions.update(hard=False)
    worker = ApiWorker(project)
    task = worker.task()
    queries = statements(lambda: worker.answer(task))
    assert len(queries) == expected, "\n".join(queries)


def test_asking_again_and_searching_only_read():
    worker = ApiWorker(make_project([document(1)]))
    worker.task()
    again, search = statements(worker.next), statements(lambda: worker.get("search", q="vela"))
    assert (len(again), len(search)) == (5, 4)
    assert all(query.startswith(("SELECT", "EXECUTE")) for query in again + search)


def in_one_company(project, *endings):
    """Each piece of work adds one to the revision, then ends as it is told. Gives what each caller gets."""

    def call(ending):
        def work():
            Project.objects.filter(pk=project.pk).update(revision=F("revision") + 1)
            if ending:
                raise ending
            return threading.get_ident()

        try:
            return written(work)
        except Exception as error:
            return error
        finally:
            connection.close()

    with ThreadPoolExecutor(len(endings)) as pool, writing():
        calls = [pool.submit(call, ending) for ending in endings]
        eventually(lambda: len(sqlite_writer._waiting) == len(endings), pause=0.001)
        before = Project.objects.get(pk=project.pk).revision
    return [call.result() for call in calls], Project.objects.get(pk=project.pk).revision - before


@on_sqlite
def test_waiting_calls_share_a_commit_and_a_refused_one_is_undone_alone():
    refusal = InputError("No.")
    (first, refused, last), stored = in_one_company(make_project(0), None, refusal, None)
    assert (first, refused, stored) == (last, refusal, 2)


@on_sqlite
def test_nobody_is_acknowledged_when_the_shared_transaction_fails():
    failure = OperationalError("disk I/O error")
    assert in_one_company(make_project(0), None, failure, None) == ([failure] * 3, 0)
