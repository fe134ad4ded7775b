"""Installations that a test knows only from outside: by their commands and over HTTP."""

import os
import signal
import socket
import subprocess
import threading
from collections import Counter
from contextlib import suppress

import httpx

from tests.support import KB, MANAGE, document, eventually, read_jsonl, write_jsonl


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Service:
    """A program that can be stopped and started again."""

    def __init__(self, words, port=None, ready=None, **options):
        self.words, self.port, self.options = list(map(str, words)), port, options
        self.url = f"http://127.0.0.1:{port}"
        self.ready = ready or (lambda: port is None or listens(port))

    def start(self):
        self.process = subprocess.Popen(
            self.words, stdout=subprocess.DEVNULL, start_new_session=True, **self.options
        )
        eventually(lambda: self.process.poll() is not None or self.ready())
        assert self.process.poll() is None

    def stop(self):
        """At once. SIGQUIT lets PostgreSQL end its children, which are in groups of their own."""
        is_postgres = self.words[0].endswith("postgres")
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGQUIT if is_postgres else signal.SIGKILL)
        self.process.wait()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()


class Host:
    def __init__(self, folder, **settings):
        self.folder = folder
        self.env = {**os.environ, "DATABASE_URL": "", "REDIS_URL": "", **settings}
        self.env["CROWDLINK_DATA"] = str(folder / "data")
        folder.mkdir(exist_ok=True)

    def attempt(self, *words):
        return subprocess.run([*MANAGE, *map(str, words)], env=self.env, capture_output=True, text=True)

    def run(self, *words):
        done = self.attempt(*words)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def server(self, *words):
        port = free_port()
        return Service([*MANAGE, "serve", "--port", port, *words], port, env=self.env)

    def job_worker(self, queue):
        return Service([*MANAGE, "work", "--queue", queue], env=self.env)

    def open_study(self, slug, files, documents, overlap):
        """Gives the code of its link."""
        self.run("load", slug, "--kb", write_jsonl(files / "kb.jsonl", KB))
        overlaps = [f"min_answers={overlap}", f"max_answers={overlap}"]
        self.run("configure", slug, "pace_checks=false", "auto_train=false", *overlaps)
        self.run("load", slug, "--documents", write_jsonl(files / "d.jsonl", map(document, range(documents))))
        return self.code(slug)

    def code(self, slug):
        return self.run("invite", slug).split("/")[-1].strip()

    def exported(self, slug, out):
        self.run("export", slug, "--out", out)
        return {(d["id"], m["start"]): m for d in read_jsonl(out) for m in d["mentions"]}


class RemoteWorker:
    """Sends each call to the next of the servers, as a load balancer would."""

    def __init__(self, slug, code, *servers):
        self.slug, self.servers, self.calls = slug, servers, 0
        self.client = httpx.Client(timeout=120, trust_env=False, verify=False)
        self.token = self.client.post(f"{servers[0].url}/api/v1/invitations/{code}/join", json={}).json()[
            "token"
        ]
        self.client.headers["Authorization"] = f"Bearer {self.token}"
        self.acknowledged = Counter()
        self.state = self.post("next").json()

    def post(self, call, **body):
        self.calls += 1
        url = self.servers[self.calls % len(self.servers)].url
        return self.client.post(f"{url}/api/v1/projects/{self.slug}/{call}", json=body)

    def step(self):
        """Answers the task in hand, or asks for one. After a failure the same call is due again."""
        if task := self.state.get("task"):
            first = sorted(candidate["id"] for candidate in task["candidates"])
            choice = {"outcome": "entity", "entity": first[0]} if first else {"outcome": "none"}
            reply = self.post("answers", task=task["id"], **choice)
        else:
            reply = self.post("next")
        if reply.is_success:
            self.state = reply.json()
            self.acknowledged.update([(task["document"], task["start"])] if task else [])
        return reply

    def finish(self):
        def done():
            with suppress(httpx.TransportError):
                while (reply := self.step()).is_success and "task" in self.state:
                    pass
                assert reply.status_code in (200, 503), reply.text
            return self.state["state"] == "done"

        eventually(done)


def all_finish(workers, meanwhile=lambda: None):
    threads = [threading.Thread(target=worker.finish, daemon=True) for worker in workers]
    for thread in threads:
        thread.start()
    meanwhile()
    for thread in threads:
        thread.join()
    assert {worker.state["state"] for worker in workers} == {"done"}


def acknowledged(workers):
    return sum((worker.acknowledged for worker in workers), Counter())


def stored(mentions):
    return Counter({span: mention["answers"] for span, mention in mentions.items()})
