"""deploy/Caddyfile in front of a real server, on loopback, with a certificate from Caddy's own authority."""

import hashlib
import json
import os
import shutil
import ssl
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest
from django.core.files.storage import default_storage
from django.utils.crypto import salted_hmac
from websockets.sync.client import connect

from annotation.actions.attempts import GUESSES_FROM_ADDRESS
from annotation.models.members import Attempt
from annotation.queries.uploads import waiting_files
from tests.servers.hosts import free_port
from tests.support import ApiWorker, eventually, make_project, member, serving, web_client

pytestmark = [
    pytest.mark.skipif(not shutil.which("caddy"), reason="needs caddy"),
    pytest.mark.usefixtures("projects"),
]
CADDYFILE = Path(__file__).parents[2] / "deploy" / "Caddyfile"
# It must not use port 80, the machine's trust store or any address but loopback.
ON_LOOPBACK = "{\nadmin off\nskip_install_trust\nauto_https disable_redirects\ndefault_bind 127.0.0.1\n"
UPLOAD_MB = int(os.environ.get("TEST_UPLOAD_MB", "20"))


@contextmanager
def caddy(folder, host, upstreams):
    (folder / "Caddyfile").write_text(CADDYFILE.read_text().replace("{\n", ON_LOOPBACK, 1))
    env = dict.fromkeys(["XDG_DATA_HOME", "XDG_CONFIG_HOME"], str(folder))
    env |= {"CROWDLINK_HOST": host, "CROWDLINK_UPSTREAMS": upstreams}
    with subprocess.Popen(["caddy", "run"], cwd=folder, env=os.environ | env) as process:
        try:
            eventually(lambda: process.poll() is not None or any(folder.rglob("localhost.crt")))
            yield ssl.create_default_context(cafile=next(folder.rglob("root.crt")))
        finally:
            process.kill()


@pytest.fixture(scope="module")
def site(database, tmp_path_factory):
    url = f"https://localhost:{free_port()}"
    with (
        serving(CROWDLINK_URL=url, port=(port := free_port())),
        caddy(tmp_path_factory.mktemp("caddy"), url, f"127.0.0.1:{port}") as trust,
    ):

        def answers():
            with suppress(httpx.TransportError):
                return httpx.get(f"{url}/healthz", verify=trust).is_success

        eventually(answers)
        yield SimpleNamespace(url=url, trust=trust)


def browser(site, user=None, address="127.0.0.1"):
    transport = httpx.HTTPTransport(verify=site.trust, local_address=address)
    cookies = {"sessionid": web_client(user).cookies["sessionid"].value} if user else {}
    client = httpx.Client(base_url=site.url, transport=transport, cookies=cookies, timeout=300)
    client.get("/sign-in").raise_for_status()
    client.headers.update({"Origin": site.url, "X-CSRFToken": client.cookies["csrftoken"]})
    return client


def test_pages_come_over_tls_with_secure_cookies_and_metrics_stay_inside(site):
    page = httpx.get(f"{site.url}/sign-in", verify=site.trust)
    assert "Secure" in page.headers["Set-Cookie"]
    assert "max-age" in page.headers["Strict-Transport-Security"]
    hidden = httpx.get(f"{site.url}/metrics", verify=site.trust)
    assert (hidden.status_code, hidden.text) == (404, "")


def test_limits_count_the_visitors_own_address_whatever_they_claim(site):
    def guesses(address):
        key = salted_hmac(GUESSES_FROM_ADDRESS.name, address, algorithm="sha256").hexdigest()
        return Attempt.objects.filter(key=key).count()

    wrong = {"username": "nobody", "password": "not the password"}
    browser(site, address="127.0.0.2").post("/sign-in", data=wrong, headers={"X-Forwarded-For": "127.0.0.3"})
    assert (guesses("127.0.0.2"), guesses("127.0.0.3")) == (1, 0)


def test_members_socket_hears_of_an_answer(site):
    project = make_project()
    worker, session = ApiWorker(project), web_client(member(project)).cookies["sessionid"].value
    task, url = worker.task(), f"{site.url.replace('http', 'ws')}/ws/projects/{project.slug}"
    cookie = {"Cookie": f"sessionid={session}"}
    with connect(url, ssl=site.trust, origin=site.url, additional_headers=cookie, proxy=None) as opened:
        opened.recv(timeout=120)
        worker.answer(task)
        assert json.loads(opened.recv(timeout=120))["event"] == "changed"


def test_large_upload_arrives_whole(site, tmp_path):
    project, path = make_project(0), tmp_path / "texts.jsonl"
    with path.open("w") as out:
        out.writelines(json.dumps({"text": f"{n} " + "Vela " * 200}) + "\n" for n in range(UPLOAD_MB * 1000))
    with path.open("rb") as file:
        sent = {"data": {"path": path.name}, "files": {"file": file}}
        assert (
            not browser(site, member(project)).post(f"/projects/{project.slug}/upload/files", **sent).is_error
        )
    with (
        path.open("rb") as file,
        default_storage.open(waiting_files(project).get().upload["stored"]) as stored,
    ):
        assert (
            hashlib.file_digest(stored.file, "sha256").digest()
            == hashlib.file_digest(file, "sha256").digest()
        )
