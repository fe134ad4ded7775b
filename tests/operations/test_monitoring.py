import json
import logging
import shutil
import subprocess
import sys
import threading
from collections import Counter
from types import SimpleNamespace

import httpx
import pytest
from django.db import connection
from django.db.migrations.recorder import MigrationRecorder
from django.test import Client, override_settings
from django.test.utils import CaptureQueriesContext
from django.utils import timezone
from prometheus_client.parser import text_string_to_metric_families

from annotation.actions.projects import invitation
from annotation.database import writing
from annotation.jobs import run_job
from annotation.models import Job, JobWorker
from crowdlink import logs, monitoring, readiness
from tests.support import MANAGE, ApiWorker, make_project, web_client

TOKEN = {"Authorization": "Bearer scrape"}


@pytest.fixture
def checked(database, monkeypatch):
    """What /readyz says to a load balancer, which asks by IP address."""
    monkeypatch.setattr(readiness, "FRESH_SECONDS", 0)
    for queue in ("default", "training"):
        JobWorker.objects.update_or_create(queue=queue, defaults={"heartbeat": timezone.now()})

    def ask():
        response = Client(headers={"host": "10.0.0.7:8000"}).get("/readyz")
        said = response.json()
        return response.status_code, said["status"], {k for k, v in said["checks"].items() if v != "ok"}

    yield ask
    JobWorker.objects.all().delete()


@pytest.fixture
def lines(caplog):
    caplog.handler.setFormatter(logs.Json())
    return lambda: [json.loads(line) for line in caplog.text.splitlines()]


def samples(text):
    return [sample for family in text_string_to_metric_families(text) for sample in family.samples]


def test_only_probes_are_answered_by_ip_address(checked):
    balancer = Client(headers={"host": "10.0.0.7:8000"})
    assert balancer.get("/healthz").json() == {"status": "ok"}
    assert checked() == (200, "ok", set())
    assert balancer.get("/sign-in").status_code == 400


def test_missing_redis_or_job_worker_is_degraded_and_logged_once(checked, lines, tmp_path):
    JobWorker.objects.filter(queue="training").delete()
    with override_settings(REDIS_URL=f"unix://{tmp_path}/absent"):
        assert checked() == checked() == (200, "degraded", {"redis", "job_workers"})
    assert sum("work --queue training" in line["message"] for line in lines()) == 1


def test_host_whose_bucket_is_silent_stays_in_the_balancer(checked, monkeypatch):
    back = threading.Event()
    monkeypatch.setattr(readiness, "default_storage", SimpleNamespace(listdir=lambda _: back.wait(30)))
    assert checked() == (200, "degraded", {"storage"})
    back.set()
    assert checked() == (200, "ok", set())


@pytest.mark.parametrize(("free", "expected"), [(2**29, (200, "degraded")), (2**20, (503, "failing"))])
def test_disk_is_degraded_when_low_and_fails_when_full(checked, monkeypatch, free, expected):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=free))
    assert checked() == (*expected, {"disk"})


def test_database_that_lacks_a_migration_is_not_ready(checked):
    last = MigrationRecorder(connection).migration_qs.filter(app="annotation").latest("id")
    with writing():
        last.delete()
    try:
        assert checked() == (503, "failing", {"migrations"})
    finally:
        last.save()


def test_metrics_are_off_by_default_and_then_need_the_token(database):
    assert web_client().get("/metrics", headers={"Authorization": "Bearer "}).status_code == 404
    with override_settings(METRICS_TOKEN="scrape"):
        assert web_client().get("/metrics").status_code == 401
        assert web_client().get("/metrics", headers={"Authorization": "Bearer scrapé"}).status_code == 401
        assert web_client().get("/metrics", headers=TOKEN).status_code == 200


@override_settings(METRICS_TOKEN="scrape")
def test_metrics_describe_the_study_without_reading_its_answers(projects):
    project = make_project()
    worker = ApiWorker(project)
    worker.answer(worker.task())
    with CaptureQueriesContext(connection) as queries:
        text = web_client().get("/metrics", headers=TOKEN).text
    assert {s.name: s.value for s in samples(text) if s.labels == {"project": project.slug}} == {
        "crowdlink_paid_answers": 1,
        "crowdlink_active_workers": 1,
        "crowdlink_held_tasks": 1,
    }
    assert invitation(project).code not in text
    assert not [query for query in queries if "annotation_answer" in query["sql"]]


def test_requests_add_up_over_a_servers_processes(database, monkeypatch):
    monkeypatch.setenv("CROWDLINK_METRICS_TOKEN", "scrape")
    words = [*MANAGE, "serve", "--port=0", "--processes=2", "--no-jobs"]
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = server.stdout.readline().split()[3].rstrip(",/")
            folder = monitoring.metrics_folder(httpx.URL(url).port)
            sent = 0
            with httpx.Client(base_url=url, timeout=60, headers={"Connection": "close"}) as client:
                while len(list(folder.glob("histogram_*"))) < 2:
                    assert client.get(f"/join/secret{sent}").status_code == 404
                    assert (sent := sent + 1) < 20_000
                client.request("PURGE", "/no/such/page")
                text = client.get("/metrics", headers=TOKEN).text
        finally:
            server.kill()
    counted = Counter()
    for sample in samples(text):
        if sample.name == "crowdlink_request_seconds_count":
            counted[sample.labels["method"], sample.labels["route"]] += sample.value
    assert counted == {("GET", "/join/<slug:code>"): sent, ("other", "other"): 1}


def test_error_is_logged_with_its_route_and_without_the_invitation(projects, lines, monkeypatch):
    code = invitation(make_project()).code

    def broken(*args, **options):
        raise RuntimeError("broken")

    monkeypatch.setattr("annotation.views.working.render", broken)
    client = Client(headers={"host": "localhost"}, raise_request_exception=False)
    assert client.get(f"/join/{code}?PROLIFIC_PID=someone").status_code == 500
    failure, request = lines()
    assert "RuntimeError: broken" in failure["exception"]
    assert {"method": "GET", "route": "/join/<slug:code>", "status": 500}.items() <= request.items()
    assert request["seconds"] >= 0
    assert code not in str(lines())
    assert "someone" not in str(lines())


def test_slow_request_and_refused_form_are_logged_without_the_sign_in_link(database, lines, monkeypatch):
    monkeypatch.setattr(monitoring, "SLOW_SECONDS", 0)
    Client(True, headers={"host": "localhost"}).post("/sign-in/1/abc-secret")
    assert [line["route"] for line in lines()] == ["/sign-in/<int:user_id>/<slug:token>"] * 2
    assert "secret" not in str(lines())


@pytest.mark.parametrize("formatter", [logs.Json(), logs.Text()])
@pytest.mark.parametrize(
    "text",
    [
        "GET https://study.example.org/join/s3cr3t failed",
        "/api/v1/invitations/s3cr3t/join",
        "/sign-in/reset/12/s3cr3t-s3cr3t",
        "/api/v1/projects/demo/services/s3cr3t/reconcile",
        "Authorization: Bearer s3cr3t",
        "the token clk_s3cr3t",
        "redis://:s3cr3t@redis:6379/0",
        "postgres://user:s3cr3t@s3cr3t@host/name",
        "/callback?state=s3cr3t&code=s3cr3t",
        "DETAIL:  Key (code)=(s3cr3t) already exists.",
    ],
)
def test_secrets_are_hidden_in_messages_and_tracebacks(formatter, text):
    try:
        raise ValueError(text)
    except ValueError:
        line = formatter.format(logging.LogRecord("a", logging.ERROR, "", 0, "%s", (text,), sys.exc_info()))
    assert "s3cr3t" not in line
    assert logs.HIDDEN in line


def test_background_job_logs_its_start_and_end(projects, lines):
    project = make_project()
    job = project.jobs.create(kind=Job.Kind.EXPORT, arguments={"format": "jsonl"}, inline=True)
    run_job(job.pk)
    start, end = (line for line in lines() if line.get("job") == job.pk)
    assert (start["kind"], start["project"], end["state"]) == ("export", project.slug, "done")
    assert end["seconds"] >= 0
