"""The study that docs/api.md shows, on a real server. Then its linker, as each kind of client calls it."""

import csv
import json
import os
import shutil
import signal
from pathlib import Path
from types import SimpleNamespace

import pytest
import requests
from rdflib import Graph, Literal, Namespace, URIRef

from annotation.actions.projects import delete_project
from annotation.actions.tokens import create_token
from annotation.models import Project
from learning.service.messages import ADDRESS_FILE
from tests.api.examples import LINKING, STUDY
from tests.support import DEMO, configure, eventually, load, member, read_jsonl, serving, write_jsonl

NIF = Namespace("http://persistence.uni-leipzig.org/nlp2rdf/ontologies/nif-core#")
ITS = Namespace("http://www.w3.org/2005/11/its/rdf#")
TEXT = "😀 Mercury sang with Queen in London."
WIKI = "https://en.wikipedia.org/wiki/"
DOCUMENTS = read_jsonl(DEMO / "documents.jsonl")[:4]
TRUTH = {(d["id"], m["start"]): m["gold"] for d in DOCUMENTS for m in d["mentions"]}


def work(server, link):
    """Simulated workers who are always right come one after another, until none is needed."""
    base = f"{server}/api/v1"

    def one_more_worker():
        token = requests.post(f"{base}/invitations/{link.rpartition('/')[2]}/join").json()["token"]
        headers = {"Authorization": f"Bearer {token}"}
        state = requests.post(f"{base}/projects/news/next", headers=headers).json()
        unneeded = state["state"] == "done"
        while task := state.get("task"):
            entity = TRUTH[task["document"], task["start"]]
            answer = {"task": task["id"], "outcome": "entity" if entity else "not_in_kb", "entity": entity}
            state = requests.post(f"{base}/projects/news/answers", json=answer, headers=headers).json()
        return unneeded

    eventually(one_more_worker, 1)


@pytest.fixture(scope="module")
def study(database, tmp_path_factory):
    folder, user, printed = tmp_path_factory.mktemp("notebook"), member(), []
    shutil.copy(DEMO / "kb.jsonl", folder)
    unlabelled = [
        d | {"mentions": [{"start": m["start"], "end": m["end"]} for m in d["mentions"]]} for d in DOCUMENTS
    ]
    write_jsonl(folder / "documents.jsonl", unlabelled)
    send = requests.request

    def request(method, url, **options):
        reply = send(method, url, **options)
        if reply.status_code == 201:  # the operator's part: no model to download, and no humans' pace
            configure(Project.objects.get(slug="news"), encoder="", pace_checks=False, auto_train=False)
        return request(method, url, **options) if reply.status_code == 503 else reply

    with serving() as (server, process), pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setenv("CROWDLINK_URL", server)
        patch.setenv("CROWDLINK_TOKEN", create_token(user, "write"))
        patch.setattr(requests, "request", request)
        notebook = {"print": lambda *words: work(server, words[-1])}
        exec(STUDY, notebook)
        exec(LINKING, notebook := notebook | {"print": lambda *words: printed.extend(words)})
        service = f"{server}/api/v1/projects/news/services/{create_token(user, 'link')}"
        yield SimpleNamespace(**notebook, folder=folder, printed=printed, service=service, process=process)
    delete_project(Project.objects.get(slug="news"))


def linked(study, text, **body):
    return study.call("POST", "/news/link", json={"text": text, **body})


def test_study_of_twenty_lines_ends_with_the_workers_links(study):
    assert len(STUDY.splitlines()) <= 20
    rows = csv.DictReader((study.folder / "links.csv").read_text("utf-8-sig").splitlines())
    assert {(row["document"], int(row["start"])): row["entity"] or None for row in rows} == TRUTH


def test_text_is_linked_with_or_without_spans(study):
    assert study.printed[0] == "Freddie_Mercury"
    found = {mention["text"]: mention for mention in linked(study, TEXT)["mentions"]}
    london = found["London"]
    assert (london["start"], london["entity"], london["url"]) == (29, "London", f"{WIKI}London")
    assert london["ranking"][0] == {"id": "London", "score": london["confidence"]}
    assert linked(study, "Xqzv", mentions=[{"start": 0, "end": 4}])["mentions"][0]["entity"] is None
    assert linked(study, "")["mentions"] == linked(study, TEXT, mentions=[])["mentions"] == []
    with pytest.raises(AssertionError, match="no entity with that id"):
        linked(study, "Queen", mentions=[{"start": 0, "end": 5, "candidates": ["nobody"]}])


def test_openrefine_gets_a_result_for_each_query(study):
    singer = [{"pid": "band", "v": "Queen"}, {"pid": "x", "v": [{"id": "1", "name": "singer"}, 1985]}]
    queries = {
        "plain": {"query": "London", "limit": 1, "type_strict": "should"},
        "context": {"query": "Mercury", "properties": singer},
        "typed": {"query": "Mercury", "type": "deity"},
        "id": {"query": "Mercury_(element)"},
        "nameless": {"properties": singer},
    }
    form = {"queries": json.dumps(queries)}
    reply = requests.post(f"{study.service}/reconcile", form).json()
    assert {key: [one["id"] for one in found["result"][:1]] for key, found in reply.items()} == {
        "plain": ["London"],
        "context": ["Freddie_Mercury"],
        "typed": ["Mercury_(mythology)"],
        "id": ["Mercury_(element)"],
        "nameless": [],
    }
    assert requests.get(f"{study.service}/reconcile", form).json() == reply


@pytest.mark.parametrize(
    ("task", "anchors"), [("d2kb", {"London"}), ("a2kb", {"London", "Queen", "Mercury"})]
)
def test_gerbil_gets_its_document_back_with_links(study, task, anchors):
    context, span = (URIRef(f"http://d.example/1#char={at}") for at in (f"0,{len(TEXT)}", "29,35"))
    sent = Graph().add((context, NIF.isString, Literal(TEXT))).add((span, NIF.referenceContext, context))
    sent.add((span, NIF.beginIndex, Literal(29))).add((span, NIF.endIndex, Literal(35)))
    headers = {"Content-Type": "application/x-turtle;charset=UTF-8", "Accept": "application/x-turtle"}
    reply = requests.post(f"{study.service}/nif/{task}", sent.serialize().encode(), headers=headers)
    graph = Graph().parse(data=reply.content, format="turtle")
    assert str(graph.value(context, NIF.isString)) == TEXT
    assert {
        str(graph.value(m, NIF.anchorOf)) for m in graph.subjects(NIF.referenceContext, context)
    } == anchors
    assert graph.value(span, ITS.taIdentRef) == URIRef(f"{WIKI}London")


def test_service_follows_a_new_kb_and_a_new_run_and_a_roll_back(study):
    first, span = linked(study, TEXT)["run"], [{"start": 0, "end": 6}]
    load("news", kb=[*read_jsonl(DEMO / "kb.jsonl"), {"id": "new", "name": "Xanqui"}])
    assert linked(study, "Xanqui", mentions=span)["mentions"][0]["ranking"][0]["id"] == "new"
    study.wait(study.call("POST", "/news/runs"))
    assert linked(study, TEXT)["run"] == Project.objects.get(slug="news").run > first
    study.wait(study.call("POST", f"/news/runs/{first}/roll-back"))
    assert linked(study, TEXT)["run"] == first


def helper_of(server):
    children = (path.read_text().split() for path in Path(f"/proc/{server.pid}/task").glob("*/children"))
    pids = [int(pid) for some in children for pid in some]
    return next(pid for pid in pids if b"service.helper" in Path(f"/proc/{pid}/cmdline").read_bytes())


@pytest.mark.skipif(not Path("/proc/thread-self/children").exists(), reason="It reads Linux's /proc.")
def test_torch_stays_in_a_helper_that_is_replaced_if_killed_and_ends_with_the_server(study):
    before = linked(study, TEXT)
    assert "libtorch" in Path(f"/proc/{helper_of(study.process)}/maps").read_text()
    assert "libtorch" not in Path(f"/proc/{study.process.pid}/maps").read_text()
    os.kill(helper_of(study.process), signal.SIGKILL)
    assert linked(study, TEXT) == before
    study.process.kill()
    eventually(lambda: not ADDRESS_FILE.exists())
