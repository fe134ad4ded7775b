"""Phones lose their signal in the middle of a request, and members have slow lines."""

import asyncio
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from io import BytesIO
from urllib.parse import urlsplit

import httpx
import pytest
from django.core.files import File
from django.core.files.storage import default_storage
from django.core.wsgi import get_wsgi_application
from django.test.client import BOUNDARY, MULTIPART_CONTENT, encode_multipart
from django.urls import reverse

from annotation.actions.projects import invitation
from annotation.models import Job
from annotation.request_size import SMALL_BYTES
from crowdlink import gateway
from tests.api.callers import Caller
from tests.support import ApiWorker, document, eventually, jsonl, make_project

pytestmark = pytest.mark.usefixtures("projects")

MORE_THAN_THREADS = gateway.THREADS + gateway.UPLOAD_THREADS + 1


def begin(server, method, path, body=b"", **headers):
    """A connection that has sent this much, and reads nothing."""
    connection = socket.socket()
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    connection.settimeout(60)
    connection.connect(("127.0.0.1", urlsplit(server).port))
    lines = "".join(f"{name.replace('_', '-')}: {value}\r\n" for name, value in headers.items())
    connection.sendall(f"{method} {path} HTTP/1.1\r\nHost: localhost\r\n{lines}\r\n".encode() + body)
    return connection


def assert_workers_are_served(server, project):
    worker = ApiWorker(project)
    reply = httpx.post(f"{server}{worker.base}/next", json={}, headers=worker.headers, timeout=30)
    assert reply.json()["state"] == "task"


def test_requests_that_stop_half_way_hold_up_no_worker(server):
    project = make_project(1)
    join = f"/api/v1/invitations/{invitation(project).code}/join"
    with ExitStack() as stalled:
        for _ in range(MORE_THAN_THREADS):
            stalled.enter_context(begin(server, "POST", join, b"{", Content_Length=2))
        assert_workers_are_served(server, project)
    assert project.workers.count() == 1


def test_slow_uploads_hold_up_no_worker(server):
    project = make_project(1)
    owner = Caller(project)
    headers = {"Authorization": f"Bearer {owner.secret}", "Content_Type": MULTIPART_CONTENT}
    with ExitStack() as stalled:
        for _ in range(MORE_THAN_THREADS):
            upload = begin(server, "POST", owner.address("loads"), Content_Length=2**24, **headers)
            stalled.enter_context(upload)
        assert_workers_are_served(server, project)


def test_slow_downloads_hold_up_no_worker_and_arrive_whole(server):
    project = make_project(1)
    owner = Caller(project)
    job = Job.objects.get(pk=owner.post("exports")["id"])
    eventually(lambda: owner.get(f"jobs/{job.pk}")["state"] == "done")
    job.refresh_from_db()
    content = bytes(range(256)) * 2**15
    default_storage.delete(job.arguments["stored"])
    default_storage.save(job.arguments["stored"], File(BytesIO(content)))
    address, headers = owner.address(f"exports/{job.pk}/file"), {"Authorization": f"Bearer {owner.secret}"}
    with ExitStack() as stalled:
        for _ in range(MORE_THAN_THREADS):
            assert stalled.enter_context(begin(server, "GET", address, **headers)).recv(12) == b"HTTP/1.1 200"
        assert_workers_are_served(server, project)
    assert httpx.get(server + address, headers=headers).content == content


def test_a_large_upload_and_a_part_of_a_static_file_arrive_whole(server):
    project = make_project(0)
    owner = Caller(project)
    content = jsonl(document(number, "Vela" + " sails" * 20_000) for number in range(5))
    assert len(content) > SMALL_BYTES
    headers = {"Authorization": f"Bearer {owner.secret}"}
    reply = httpx.post(
        server + owner.address("loads"), files={"documents": ("a.jsonl", content)}, headers=headers
    )
    eventually(lambda: owner.get(f"jobs/{reply.json()['id']}")["state"] in ("done", "failed"))
    assert project.mentions.count() == 5
    assert httpx.get(f"{server}/static/icon.svg", headers={"Range": "bytes=1-3"}).content == b"svg"


def test_a_stranger_cannot_send_a_large_body(server):
    join = f"/api/v1/invitations/{invitation(make_project(1)).code}/join"
    form = {"Content_Type": MULTIPART_CONTENT, "Cookie": f"csrftoken={'a' * 32}"}
    for path in (join, reverse("sign-in")):
        with begin(server, "POST", path, Content_Length=2**30, **form) as connection:
            assert connection.recv(12) == b"HTTP/1.1 413"


def through_gateway(path, headers, length, *messages):
    """The status for a request whose connection gives these messages, and then nothing."""
    waiting, sent = list(messages), []
    headers = {"host": "localhost", "content-length": str(length), **headers}
    scope = {"type": "http", "method": "POST", "path": path, "query_string": b"", "http_version": "1.1"}
    scope["headers"] = [(name.encode(), value.encode()) for name, value in headers.items()]

    async def receive():
        return waiting.pop(0) if waiting else await asyncio.Future()

    async def send(message):
        sent.append(message)

    with ThreadPoolExecutor(1) as thread:  # Playwright may have left an event loop running in this one
        thread.submit(asyncio.run, gateway.Gateway(get_wsgi_application())(scope, receive, send)).result()
    return sent[0]["status"]


def part(body):
    return {"type": "http.request", "body": body, "more_body": True}


@pytest.mark.parametrize("end", [[{"type": "http.disconnect"}], []], ids=["cut off", "silent"])
@pytest.mark.parametrize(("size", "status"), [(2000, 408), (2 * SMALL_BYTES, 400)])
def test_a_load_that_does_not_arrive_whole_loads_none_of_its_files(monkeypatch, end, size, status):
    monkeypatch.setattr(gateway, "SILENT_SECONDS", 0.05)
    project = make_project(0)
    owner, before = Caller(project), project.jobs.count()
    files = [File(BytesIO(jsonl([document(1)])), "first.jsonl"), File(BytesIO(b" " * size), "second.jsonl")]
    body = encode_multipart(BOUNDARY, {"documents": files})
    headers = {"authorization": f"Bearer {owner.secret}", "content-type": MULTIPART_CONTENT}
    assert through_gateway(owner.address("loads"), headers, len(body), part(body[:-1000]), *end) == status
    assert project.jobs.count() == before
