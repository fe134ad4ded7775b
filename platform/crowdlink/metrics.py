"""Prometheus metrics. Requests are counted for each host, over all its web processes. The rest is read from
the database when it is asked for, so every host says the same."""

import os
import shutil
from collections.abc import Callable, Iterator
from datetime import timedelta
from functools import cache

from django.conf import settings
from django.db.models import Count, Min, Q, Sum
from django.utils import timezone
from prometheus_client import CollectorRegistry, Histogram, Metric, generate_latest, multiprocess

from annotation.models import Job, JobWorker, Project, Task
from crowdlink.readiness import readiness

BUCKETS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)
METHODS = {"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"}
RECENTLY = timedelta(minutes=5)
GAUGES = {
    "check": "A readiness check: 1 if ok, 0.5 if degraded, 0 if failing.",
    "disk_free_bytes": "Free space in this host's data folder.",
    "paid_answers": "Answers that workers are credited with.",
    "active_workers": "Workers who answered in the last five minutes.",
    "held_tasks": "Tasks under lease.",
    "jobs": "Jobs that are queued or running, or that failed in the last day.",
    "job_wait_seconds": "The age of the oldest queued job.",
    "job_worker_silence_seconds": "Since a job worker of the queue last reported.",
}

Sample = tuple[str, dict[str, str], float]

_requests = Histogram(
    "crowdlink_request_seconds",
    "The time to answer a request.",
    ["method", "route", "status"],
    buckets=BUCKETS,
    registry=None,
)


def count_request(method: str, route: str, status: int, seconds: float) -> None:
    _observer(method if method in METHODS else "other", route, status)(seconds)


def exposition() -> bytes:
    registry = CollectorRegistry()
    if "PROMETHEUS_MULTIPROC_DIR" in os.environ:
        multiprocess.MultiProcessCollector(registry)
    else:  # under another ASGI server
        registry.register(_requests)
    registry.register(_Installation())
    return generate_latest(registry)


@cache
def _observer(method: str, route: str, status: int) -> Callable[[float], None]:
    return _requests.labels(method, route, status).observe


class _Installation:
    def collect(self) -> Iterator[Metric]:
        gauges = {name: Metric(f"crowdlink_{name}", text, "gauge") for name, text in GAUGES.items()}
        for name, labels, value in _samples():
            gauges[name].add_sample(f"crowdlink_{name}", labels, value)
        yield from gauges.values()


def _samples() -> Iterator[Sample]:
    states = readiness.states()
    for check, state in states.items():
        yield "check", {"check": check}, {"ok": 1, "degraded": 0.5, "failing": 0}[state]
    yield "disk_free_bytes", {}, shutil.disk_usage(settings.DATA).free
    if states["database"] == "ok":
        yield from _of_projects()
        yield from _of_jobs()


def _of_projects() -> Iterator[Sample]:
    """No query here grows with the answers."""
    active = Count("workers", filter=Q(workers__last_answered__gt=timezone.now() - RECENTLY))
    projects = Project.objects.filter(simulates=None).values_list("id", "slug")
    for project_id, slug, paid, working in projects.annotate(paid=Sum("workers__credited"), working=active):
        labels = {"project": slug}
        yield "paid_answers", labels, paid or 0
        yield "active_workers", labels, working
        yield "held_tasks", labels, Task.objects.filter(project=project_id, state=Task.State.HELD).count()


def _of_jobs() -> Iterator[Sample]:
    now = timezone.now()
    lately_failed = Q(state=Job.State.FAILED, finished__gt=now - timedelta(days=1))
    jobs = Job.objects.filter(Q(state__in=Job.UNFINISHED) | lately_failed).values_list("kind", "state")
    found = {(kind, state): rest for kind, state, *rest in jobs.annotate(Count("id"), Min("created"))}
    for kind in Job.Kind.values:
        for state in (*Job.UNFINISHED, Job.State.FAILED):
            count, oldest = found.get((kind, state), (0, now))
            yield "jobs", {"kind": kind, "state": state.value}, count
            if state == Job.State.QUEUED:
                yield "job_wait_seconds", {"kind": kind}, (now - oldest).total_seconds()
    for queue, heartbeat in JobWorker.objects.values_list("queue", "heartbeat"):
        yield "job_worker_silence_seconds", {"queue": queue}, (now - heartbeat).total_seconds()
