"""What the linking calls do before the linker, without one, and with its suggestions."""

import json
import socket
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlencode

import pytest

from annotation.actions.tokens import create_token
from annotation.models import Entity, Project
from learning import reconciling
from learning.service import answering, client, messages
from tests.api.callers import Caller, refusal
from tests.support import KB, ApiWorker, eventually, make_project, web_client

FORM = "application/x-www-form-urlencoded"


@pytest.fixture
def project(projects):
    marked_up = {"id": "a/b?", "name": "<script>Velab</script>", "url": "javascript:alert(1)"}
    return make_project(1, [*KB, marked_up])


@pytest.fixture
def caller(project):
    return Caller(project, "researcher", "link")


@pytest.fixture
def service(caller):
    return f"{caller.base}/services/{caller.secret}"


@pytest.fixture
def silent_helper(project):
    """A socket in the helper's place, which takes questions and gives no reply."""
    Project.objects.filter(pk=project.pk).update(run=1)
    with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as listener:
        listener.bind(f"{folder}/s")
        listener.listen()
        listener.settimeout(120)
        messages.ADDRESS_FILE.write_text(f"{folder}/s")
        yield listener
        messages.ADDRESS_FILE.unlink()


def test_bad_or_large_input_is_refused_before_any_helper_starts(caller, service):
    def post(path, body, kind):
        return web_client().post(f"{service}/{path}", body, kind)

    assert "no trained linker" in caller.refusal("post", "link", text="Vela")
    assert "outside" in caller.refusal("post", "link", text="😀 Vela", mentions=[{"start": 3, "end": 7}])
    caller.refusal("post", "link", 413, text="x" * 100_001)
    caller.refusal("post", "link", 413, text="Vela", mentions=[{"start": 0, "end": 4}] * 2001)
    assert "line 1" in refusal(post("nif/d2kb", "not Turtle", "application/x-turtle"), 400)
    assert "no NIF" in refusal(post("nif/a2kb", "<a:b> <a:c> <a:d> .", "application/x-turtle"), 400)
    refusal(post("nif/a2kb", " " * (2**20 + 1), "application/x-turtle"), 413)
    batch = json.dumps({n: {"query": "Vela"} for n in range(31)})
    refusal(post("reconcile", urlencode({"queries": batch}), FORM), 413)
    for queries in ("[]", "{", '{"q": {"limit": -1}}', '{"q": {"x": ' + "[" * 100_000):
        refusal(post("reconcile", urlencode({"queries": queries}), FORM), 400)
    assert not messages.ADDRESS_FILE.exists()


def test_stuck_linker_takes_three_threads_at_most_and_workers_go_on(project, caller, silent_helper):
    with ThreadPoolExecutor() as pool:
        callers = [Caller(project, user=caller.user) for _ in range(client.CALLS_AT_ONCE)]
        waiting = [pool.submit(other.send, "post", "link", text="Vela") for other in callers]
        taken = [silent_helper.accept()[0] for _ in waiting]
        response = caller.send("post", "link", text="Vela")
        assert refusal(response, 429)
        assert response["Retry-After"] == "1"
        assert ApiWorker(project).next()["state"] == "task"
        for connection in taken:
            connection.close()
        for call in waiting:
            assert "ended" in refusal(call.result(), 503)


def test_slow_linker_is_given_up_on(caller, silent_helper, monkeypatch):
    monkeypatch.setattr(client, "WAIT_SECONDS", 0.2)
    response = caller.send("post", "link", text="Vela")
    assert "no reply" in refusal(response, 503)
    assert response["Retry-After"]


def test_idle_helper_ends_and_takes_its_address_away():
    with tempfile.TemporaryDirectory() as folder:
        helper = threading.Thread(target=answering.serve, args=[Path(folder, "s"), 0.05])
        helper.start()
        eventually(lambda: not helper.is_alive())
        assert Path(folder, "s").is_socket()
    assert not messages.ADDRESS_FILE.exists()


def test_manifest_leads_to_suggestions_and_previews_that_any_origin_may_use(service):
    browser = web_client()
    manifest = browser.get(f"{service}/reconcile", {"callback": "unused"})
    suggest, preview = manifest.json()["suggest"]["entity"], manifest.json()["preview"]["url"]
    address = suggest["service_url"] + suggest["service_path"]
    first, later = (browser.get(address, {"prefix": "vel", "cursor": n, "spell": "always"}) for n in (0, 2))
    assert later.json()["result"] == first.json()["result"][2:] != []
    framed = browser.get(preview.replace("{{id}}", "a%2Fb%3F"))
    assert "&lt;script&gt;Velab" in framed.text
    assert "javascript:" not in framed.text
    assert "X-Frame-Options" not in framed
    assert "frame-ancestors" not in framed["Content-Security-Policy"]
    refused, asked = browser.get(f"{service}x/reconcile"), browser.options(f"{service}/reconcile")
    assert (refused.status_code, asked.status_code) == (401, 204)
    assert {r["Access-Control-Allow-Origin"] for r in (manifest, first, framed, refused, asked)} == {"*"}


def test_address_takes_no_token_that_could_read_the_data(caller):
    address = f"{caller.base}/services/{create_token(caller.user, 'read')}/reconcile"
    assert "`link`" in refusal(web_client().get(address), 403)


ENTITIES = {
    key: Entity(key=key, name=name, description="", types=[type])
    for key, name, type in [
        ("port", "Port", "town"),
        ("ship", "Vela", "boat"),
        ("1984", "Orbo", "town"),
        ("novel", "1984", "book"),
    ]
}


@pytest.mark.parametrize(
    ("query", "chances", "expected"),
    [
        ({"query": "Vela"}, {"port": 0.96, "ship": 0.03}, [("port", 96, True), ("ship", 3, False)]),
        ({"query": "Vela", "limit": 1}, {"": 0.6, "port": 0.3, "ship": 0.1}, [("port", 30, False)]),
        ({"query": "Vela", "type": "boat"}, {"port": 0.6, "ship": 0.39, "": 0.01}, [("ship", 97.5, True)]),
        ({"query": "Vela", "type": ["boat"]}, {"port": 0.999, "ship": 0.001}, [("ship", 2, False)]),
        ({"query": "Vela", "type": "entity"}, {"port": 0.5}, [("port", 50, False)]),
        ({"query": "1984"}, {"ship": 0.9}, [("1984", 100, True)]),
        ({"query": "port"}, {"ship": 0.7, "port": 0.3}, [("ship", 70, False), ("port", 30, False)]),
        ({"query": "1984"}, {"novel": 0.98}, [("1984", 50, False), ("novel", 49, False)]),
    ],
)
def test_cell_is_matched_unseen_only_when_that_is_safe(query, chances, expected):
    (read,) = reconciling.read_queries(json.dumps({"q0": query})).values()
    found = reconciling.candidates(read, chances, ENTITIES, 0.95)
    assert [(one["id"], one["score"], one["match"]) for one in found] == expected
