"""Two web hosts, two job workers and a training host, which share PostgreSQL, Redis and a bucket only."""

import json
from contextlib import ExitStack
from types import SimpleNamespace

import httpx
import pytest
from websockets.sync.client import connect

from tests.servers.hosts import Host, RemoteWorker, acknowledged, all_finish, stored
from tests.support import DEMO, eventually


@pytest.fixture(scope="module")
def site(postgres, redis, bucket, tmp_path_factory):
    folder = tmp_path_factory.mktemp("hosts")
    settings = {
        "DATABASE_URL": f"postgres://test@127.0.0.1:{postgres.port}/postgres",
        "REDIS_URL": f"redis://127.0.0.1:{redis.port}/0",
        "CROWDLINK_SECRET_KEY": "the same on every host, and long enough for a test of it",
        **bucket,
    }
    desk, *hosts = (Host(folder / str(number), **settings) for number in range(6))
    web = [host.server("--no-jobs") for host in hosts[:2]]
    jobs = map(Host.job_worker, hosts[2:], ["default", "default", "training"])
    with ExitStack() as stack:
        for service in [*jobs, *web]:  # the job workers migrate the empty database at the same time
            stack.enter_context(service)
        yield SimpleNamespace(desk=desk, web=web, folder=folder)


def open_study(site, slug, overlap, workers, documents=40):
    code = site.desk.open_study(slug, site.folder, documents, overlap)
    return [RemoteWorker(slug, code, *site.web) for _ in range(workers)]


def assert_exact(site, slug, workers, overlap):
    answers = stored(site.desk.exported(slug, site.folder / "out.jsonl"))
    assert answers == acknowledged(workers)
    assert set(answers.values()) == {overlap}


def checks(server):
    return httpx.get(f"{server.url}/readyz", trust_env=False, timeout=60).json()


def test_a_study_runs_across_hosts_and_its_linker_reaches_them_all(site):
    site.desk.run("load", "demo", "--kb", DEMO / "kb.jsonl")
    site.desk.run("configure", "demo", "pace_checks=false", "encoder=", "min_answers=2", "max_answers=2")
    site.desk.run("load", "demo", "--documents", DEMO / "documents.jsonl", "--labels", "spans")
    code = site.desk.code("demo")
    workers = [RemoteWorker("demo", code, *site.web) for _ in range(6)]

    for server in site.web:
        with connect(f"ws://127.0.0.1:{server.port}/ws/work/demo", proxy=None) as socket:
            socket.send(workers[0].token)
            while json.loads(socket.recv(timeout=180))["run"] is None:
                pass
        found = workers[0].client.get(f"{server.url}/api/v1/projects/demo/search", params={"q": "mercury"})
        assert found.json()["results"]
    site.desk.run("configure", "demo", "auto_train=false")
    all_finish(workers)
    assert_exact(site, "demo", workers, 2)

    newcomer = Host(site.folder / "newcomer", **site.desk.env)
    newcomer.run("link", "demo", DEMO / "documents.jsonl", "--out", site.folder / "linked.jsonl")
    assert list(newcomer.folder.glob("data/projects/*/run-*/**/*.safetensors"))


def test_answers_are_taken_without_redis_and_jobs_resume_with_it(site, redis):
    workers = open_study(site, "no-redis", 2, 3)
    redis.stop()
    try:
        eventually(lambda: checks(site.web[0])["status"] == "degraded")
        for _ in range(10):
            assert workers[0].step().status_code == 200
        assert workers[0].acknowledged.total() == 10
        site.desk.run("configure", "no-redis", "min_answers=1", "max_answers=3", "quality_control=off")
    finally:
        redis.start()
    all_finish(workers)  # with these settings nobody is done before a job has weighed the answers
    assert stored(site.desk.exported("no-redis", site.folder / "out.jsonl")) == acknowledged(workers)


def test_workers_are_told_when_postgres_is_away_and_lose_nothing(site, postgres):
    *workers, watcher = open_study(site, "no-postgres", 3, 5, documents=100)

    def crash():
        eventually(lambda: acknowledged(workers).total() > 30, pause=0.01)
        postgres.stop()
        try:
            reply = watcher.step()
            page = watcher.client.get(f"{site.web[0].url}/join/anything")
            command = site.desk.attempt("invite", "no-postgres")
        finally:
            postgres.start()
        assert (reply.status_code, page.status_code) == (503, 503)
        for text in (reply.json()["error"]["message"], page.text, command.stderr):
            assert "The database cannot be reached." in text
            assert "Traceback" not in text
        watcher.finish()

    all_finish(workers, crash)
    assert_exact(site, "no-postgres", [*workers, watcher], 3)
    eventually(lambda: checks(site.web[1])["status"] == "ok")
