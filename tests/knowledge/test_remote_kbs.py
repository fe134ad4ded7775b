import json
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing
from datetime import timedelta
from itertools import pairwise

import pytest
from django.conf import settings
from django.core.management import CommandError
from django.db import connection
from django.utils import timezone

from annotation.actions.amending import fix_span
from annotation.actions.lookup import search
from annotation.actions.remote import connect_kb
from annotation.database import writing
from annotation.errors import InputError
from annotation.jobs import run_job, run_now
from annotation.models import Job, KnowledgeBase
from annotation.models.remote import RemoteHost, RemoteReply
from annotation.queries.knowledge import name_index
from annotation.remote import calls, service_at
from annotation.remote.calls import Unavailable
from tests.knowledge.stand_ins import Reconciliation, Wikibase, item, reply
from tests.support import MANAGE, ApiWorker, document, exported, load, make_project, member, web_client


@pytest.fixture(autouse=True)
def quick(projects, monkeypatch):
    monkeypatch.setattr(calls, "PAUSE", 0)
    monkeypatch.setattr(calls, "FIRST_WAIT", 0.002)
    monkeypatch.setattr(calls, "POLL", 0.001)
    monkeypatch.setattr(settings, "CONTACT", "lab@example.org")
    yield
    RemoteReply.objects.all().delete()
    RemoteHost.objects.all().delete()


def allowed(kind, monkeypatch):
    with kind().running() as stand_in:
        monkeypatch.setattr(settings, "KB_HOSTS", [stand_in.host])
        yield stand_in


@pytest.fixture
def wikibase(monkeypatch):
    yield from allowed(Wikibase, monkeypatch)


@pytest.fixture
def towns(monkeypatch):
    yield from allowed(Reconciliation, monkeypatch)


@pytest.fixture(params=[Wikibase, Reconciliation])
def service(request, monkeypatch):
    yield from allowed(request.param, monkeypatch)


def connect(project, stand_in):
    run_now(project, Job.Kind.LOAD, kb_address=stand_in.address)
    project.refresh_from_db()
    return project


def connected(stand_in, documents=(), **changes):
    project = connect(make_project(0, kb=[{"id": "Q3", "name": "Orbo"}], **changes), stand_in)
    if documents:
        load(project.slug, documents)
    return project


def ids(cards):
    return [card["id"] for card in cards]


def for_a_job(stand_in, said=None):
    return service_at(stand_in.address, "en", [].append if said is None else said.append)


def test_study_runs_on_a_remote_kb_from_candidates_to_export(service):
    project = make_project(0, min_answers=1, max_answers=1)
    run_job(connect_kb(project, service.address).pk)
    load(project.slug, [document(1), document(2)])
    worker = ApiWorker(project)
    first = worker.task()
    assert set(ids(first["candidates"])) == {"Q1", "Q2"}
    second = worker.answer(first, "Q1")["task"]
    assert ids(worker.get("search", q="orb").json()["results"]) == ["Q3", "Q4"]
    worker.answer(second, "Q4")
    assert [mention["entity"] for mention in exported(project)] == ["Q1", "Q4"]
    project.refresh_from_db()
    assert name_index(project).complete("bridge") == ["Q4"] and project.kb.size == 4
    assert all("Crowdlink/" in r.headers["User-Agent"] for r in service.requests)
    assert "(lab@example.org)" in service.requests[0].headers["User-Agent"]


def test_wikibase_cards_have_mul_names_and_types_and_only_jobs_send_maxlag(wikibase):
    project = connected(wikibase, [document(1)])
    assert all(request.fields["maxlag"] == "5" for request in wikibase.requests)
    card = search(project, "Port")[0]
    assert (card["name"], card["types"]) == ("Port Vela", ["town"])
    assert "maxlag" not in wikibase.requests[-1].fields


def test_nothing_is_asked_twice_until_the_cache_is_old(service):
    project = connected(service, [document(1)])
    search(project, "Orbo")
    asked = len(service.requests)
    load(connect(project, service).slug, [document(2)])
    assert ids(search(project, " Orbo ")) == ["Q3", "Q4"] and len(service.requests) == asked
    RemoteReply.objects.update(fetched=timezone.now() - timedelta(days=8))
    search(project, "Orbo")
    assert len(service.requests) > asked
    assert not RemoteReply.objects.filter(fetched__lt=timezone.now() - timedelta(days=7)).exists()


def test_unmarked_text_gets_the_names_that_the_service_knows(service):
    project = connected(service, [{"text": "Yesterday we left Port Vela. The Orbo was calm, said Nobody."}])
    assert sorted(project.mentions.values_list("name", flat=True)) == ["orbo", "port vela"]


def test_given_ids_are_fetched_and_unknown_ones_refused(service):
    project = connected(service, [document(1, gold="Q4", candidates=["Q4"])])
    assert project.kb.entities.get(key="Q4").name == "Orbo Bridge"
    for id in ("Q99", "not|an id"):
        with pytest.raises(CommandError, match="no entity with that id"):
            load(project.slug, [document(2, gold=id)])


def test_given_id_that_redirects_is_followed(wikibase):
    wikibase.redirects["Q50"] = "Q1"
    project = connected(wikibase, [document(1, gold="Q50")])
    assert project.mentions.get().gold == "Q1"


def test_connecting_again_follows_merges_and_retires_deleted_items(wikibase):
    project = connected(wikibase, [document(1), document(2)], min_answers=1, max_answers=1)
    worker = ApiWorker(project)
    second = worker.answer(worker.task(), "Q2")["task"]
    worker.get("search", q="Orbo")
    worker.answer(second, "Q4")
    del wikibase.items["Q2"], wikibase.items["Q4"]
    wikibase.redirects["Q2"] = "Q1"
    old = timezone.now() - timedelta(days=8)
    RemoteReply.objects.update(fetched=old)
    KnowledgeBase.objects.filter(project=project).update(created=old)
    project.refresh_from_db()
    connect(project, wikibase)
    merged, deleted = exported(project)
    assert (merged["entity"], merged["source"], deleted["source"]) == ("Q1", "crowd", "open")
    assert ids(search(project, "Orbo")) == ["Q3"]


def test_outage_fails_the_load_with_its_cause_and_it_resumes_from_the_cache(wikibase):
    project = connected(wikibase)
    documents = [document(1), document(2, "By the Orbo.", "Orbo")]
    wikibase.faults = [None, *[reply(503)] * calls.MOST_TRIES]
    with pytest.raises(CommandError, match=r"is unavailable \(HTTP 503\)"):
        load(project.slug, documents)
    assert not project.mentions.exists()
    load(project.slug, documents)
    assert all(mention.candidates for mention in project.mentions.all())
    assert [request.fields.get("search") for request in wikibase.requests].count("Orbo") == 1


def test_outage_while_switching_leaves_the_old_kb_in_use(wikibase):
    project = make_project(1)
    wikibase.faults = [None, reply(403)]
    with pytest.raises(InputError, match="HTTP 403"):
        connect(project, wikibase)
    project.refresh_from_db()
    assert not project.kb.address and "port" in ids(ApiWorker(project).task()["candidates"])


@pytest.mark.parametrize(
    "fault",
    [
        reply(500),
        reply(429, Retry_After="1"),
        reply(200, b"<html>Sign in</html>"),
        reply(200, {}),
        reply(200, {"error": {"code": "readonly"}}),
        reply(200, b'{"search": [', Content_Length=500),
        lambda handler: handler.connection.close(),
    ],
)
def test_failed_search_is_unavailable_and_not_cached(service, fault):
    project = connected(service, [document(1)])
    worker = ApiWorker(project)
    service.faults = [fault]
    response = worker.get("search", q="Orbo")
    assert (response.status_code, response.json()["error"]["code"]) == (503, "kb_unavailable")
    assert worker.answer(worker.task(), "Q1")["saved"]
    RemoteHost.objects.all().delete()
    assert ids(worker.get("search", q="Orbo").json()["results"]) == ["Q3", "Q4"]


def test_members_pages_say_that_search_is_unavailable(wikibase):
    project = connected(wikibase)
    client = web_client(member(project))
    for page in ("entities", "review/search"):
        RemoteHost.objects.all().delete()
        wikibase.faults = [reply(502)]
        html = client.get(f"{project.get_absolute_url()}/{page}", {"q": "Orbo"}).text
        assert "HTTP 502" in html and "No entity" not in html


@pytest.mark.parametrize(
    "fault", [reply(429, Retry_After="1"), reply(200, {"error": {"code": "maxlag"}}, Retry_After="1")]
)
def test_job_waits_as_long_as_it_is_told_and_says_why(wikibase, fault):
    wikibase.faults, said = [fault], []
    assert for_a_job(wikibase, said).suggest("Orbo")
    refused, repeated = wikibase.requests
    assert repeated.at - refused.at >= 1
    assert any("Waiting 1 s" in step and ("429" in step or "maxlag" in step) for step in said)


def test_host_that_asks_for_a_rest_is_left_alone_by_everyone(wikibase):
    wikibase.faults = [reply(429, Retry_After="900")]
    for asker in (for_a_job(wikibase), service_at(wikibase.address, "de")):
        with pytest.raises(Unavailable, match="429") as raised:
            asker.suggest("Orbo")
        assert raised.value.retry_after > 800
    assert len(wikibase.requests) == 1


def test_processes_take_turns_and_keep_the_pace(wikibase):
    code = (
        "import os; from annotation.remote import service_at; "
        f"[service_at({wikibase.address!r}, 'en', len).suggest(f'{{os.getpid()}} {{n}}') for n in range(3)]"
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CROWDLINK_KB_HOSTS", wikibase.host)
        processes = [subprocess.Popen([*MANAGE, "shell", "--no-imports", "-c", code]) for _ in range(2)]
    assert [process.wait() for process in processes] == [0, 0]
    times = [request.at for request in wikibase.requests]
    assert len(times) == 6 and not wikibase.overlapped
    assert all(later - earlier >= 0.3 for earlier, later in pairwise(times))


def test_replies_are_bounded_in_time_and_size(wikibase, monkeypatch):
    def drip(handler):
        handler.wfile.write(b"HTTP/1.0 200 OK\r\nX: ")
        for _ in range(20):
            handler.wfile.write(b"x")
            time.sleep(0.05)

    monkeypatch.setattr(calls, "REPLY_BYTES", 1000)
    wikibase.faults = [reply(200, b" " * 2000), drip]
    with pytest.raises(Unavailable, match="over 1,000 bytes"):
        service_at(wikibase.address, "en").suggest("Orbo")
    monkeypatch.setattr(calls, "SEARCH_TIMEOUT", 0.3)
    with pytest.raises(Unavailable, match="did not reply within"):
        service_at(wikibase.address, "en").suggest("Orbo")


def test_only_allowed_hosts_are_called(towns, monkeypatch):
    project = make_project(0)
    with Reconciliation().running() as other:
        for address in (
            other.address,
            f"http://{towns.host}@{other.host}/",
            f"http://{other.host}\\@{towns.host}/",
        ):
            with pytest.raises(InputError, match=r"CROWDLINK_KB_HOSTS|no password"):
                connect_kb(project, address)
        towns.faults = [reply(302, Location=other.address)]
        with pytest.raises(InputError, match=f"may not call {other.host}"):
            connect_kb(project, towns.address)
        towns.manifest["suggest"] = {"entity": {"service_url": other.address, "service_path": "/suggest"}}
        assert ids(search(connect(project, towns), "Orbo")) == ["Q3", "Q4"]
        assert not other.requests
    monkeypatch.setattr(settings, "KB_HOSTS", [])
    with pytest.raises(Unavailable, match="may not call"):
        search(project, "Vela")
    page = web_client(member(project)).get(f"{project.get_absolute_url()}/entities", {"q": "Orbo"})
    assert "may not call" in page.text and "Orbo Bridge" in page.text


def test_slow_service_holds_up_only_a_few_threads(wikibase):
    release = threading.Event()
    wikibase.faults = [lambda handler: release.wait() and handler.send(200, {"search": []})]

    def ask(text):
        with closing(connection):
            return service_at(wikibase.address, "en").suggest(text)

    with ThreadPoolExecutor(4) as pool:
        asked = [pool.submit(ask, text) for text in "abcd"]
        refused = next(as_completed(asked))
        release.set()
    assert "knowledge base is busy" in str(refused.exception())
    assert [future.exception() for future in asked].count(None) == 3


def test_redirect_within_allowed_hosts_keeps_the_queries_and_loops_end(towns):
    towns.faults = [None, reply(301, Location="/moved")]
    assert for_a_job(towns).search(["Orbo"])["Orbo"] and towns.requests[-1].path == "/moved"
    towns.faults = [reply(302, Location="/again")] * 9
    with pytest.raises(Unavailable, match="redirects more than"):
        for_a_job(towns).search(["Vela"])


def test_batches_keep_to_the_manifest_and_halve_when_refused(towns):
    towns.manifest["batchSize"], towns.largest_batch = 8, 5
    assert len(for_a_job(towns).search([f"name {n}" for n in range(10)])) == 10
    assert [len(json.loads(request.fields["queries"])) for request in towns.requests[1:]] == [8, 4, 4, 2]


def test_typing_goes_to_the_suggest_service(towns):
    towns.manifest["suggest"] = {"entity": {"service_url": towns.address, "service_path": "/suggest"}}
    (card,) = search(connected(towns), "Port V")
    assert card["url"] == "https://kb.example/Q1" and towns.requests[-1].path == "/reconcile/suggest"


def test_odd_text_from_either_side_is_stored_safely(service):
    service.items["Q8"] = item("Q8", "Odd\0" + "x" * 5000)
    project = connected(service)
    assert len(search(project, "Odd\0\ud800")[0]["name"]) == 2000
    assert search(project, "a&action=b " * 100) == search(project, " ") == []


def test_fixed_span_gets_remote_candidates_and_no_call_is_made_in_a_transaction(service):
    project = connected(service, [document(1, "By the Orbo Bridge.", "Orbo")])
    review = fix_span(project, project.mentions.get(), 7, 18, None)
    assert [id for id, _ in review.mention.candidates] == ["Q4"]
    with pytest.raises(RuntimeError, match="inside a transaction"), writing():
        search(project, "Vela")
