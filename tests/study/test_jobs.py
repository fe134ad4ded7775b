import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from io import BytesIO

import pytest
from django.core.files import File
from django.db import connection
from django.utils import timezone

from annotation import jobs
from annotation.actions import uploads
from annotation.job_worker import THREADS
from annotation.models import Document, Job, Project
from annotation.models.jobs import SILENCE
from tests.support import ApiWorker, document, eventually, jsonl, make_project, member, serving, web_client

pytestmark = pytest.mark.usefixtures("projects")


def queue_upload(project, content):
    upload = uploads.store(File(BytesIO(content)), "more.jsonl")
    return jobs.enqueue(project, Job.Kind.LOAD, documents=[upload])


def fresh(job):
    job.refresh_from_db()
    return job


def fall_silent(job):
    Job.objects.filter(pk=job.pk).update(heartbeat=timezone.now() - SILENCE - timedelta(seconds=1))


def test_a_job_that_is_woken_twice_runs_once():
    job = queue_upload(make_project(0), jsonl([document(1)]))
    jobs.run_job(job.pk)
    jobs.run_job(job.pk)
    assert (fresh(job).state, job.attempt) == (Job.State.DONE, 1)


def test_a_failed_job_says_why():
    job = queue_upload(make_project(0), jsonl([document(1)]) + b"{oops\n")
    jobs.run_job(job.pk)
    assert fresh(job).state == Job.State.FAILED
    assert "more.jsonl, line 2" in job.message
    assert not job.project.mentions.exists()


def test_a_cancelled_job_does_nothing():
    job = queue_upload(make_project(0), jsonl([document(1)]))
    jobs.cancel(job)
    jobs.run_job(job.pk)
    assert fresh(job).state == Job.State.CANCELLED
    assert not job.project.mentions.exists()


def test_a_cancelled_job_keeps_its_place_until_it_has_stopped(monkeypatch):
    monkeypatch.setattr(jobs, "BEAT_SECONDS", 0.01)
    beaten = []

    def long_step(job, progress):
        jobs.cancel(job)
        fall_silent(job)
        silent = fresh(job).heartbeat
        eventually(lambda: beaten.append(fresh(job).heartbeat > silent) or beaten[-1] or len(beaten) > 100)
        eventually(lambda: progress("The next step", 0.5))

    job = queue_upload(make_project(0), b"")
    monkeypatch.setattr("learning.jobs.load", long_step)
    jobs.run_job(job.pk)
    assert beaten[-1]
    assert fresh(job).state == Job.State.CANCELLED


def test_long_jobs_leave_a_thread_for_settling(monkeypatch):
    loads = [queue_upload(make_project(0), b"") for _ in range(THREADS["default"])]
    settling, ended = jobs.enqueue(make_project(0), Job.Kind.SETTLE), threading.Event()
    monkeypatch.setattr("learning.jobs.load", lambda *_: str(ended.wait(30)))

    def run(job):
        jobs.run_job(job.pk)
        connection.close()

    with ThreadPoolExecutor(THREADS["default"]) as pool:
        *_, last = [pool.submit(run, job) for job in (*loads, settling)]
        last.result()
        states = {fresh(job).state for job in loads}
        ended.set()
    assert Job.State.DONE not in states
    assert not Job.objects.filter(pk=settling.pk).exists()
    for job in loads:
        jobs.run_job(job.pk)
    assert {fresh(job).state for job in loads} == {Job.State.DONE}


def test_a_job_that_keeps_killing_its_process_is_given_up():
    job = queue_upload(make_project(0), b"")
    Job.objects.filter(pk=job.pk).update(state=Job.State.RUNNING, attempt=jobs.MOST_ATTEMPTS)
    fall_silent(job)
    jobs.recover_jobs()
    assert fresh(job).state == Job.State.FAILED


def test_an_upload_that_is_killed_leaves_no_half_and_finishes_after_a_restart():
    project = make_project(0)
    job = queue_upload(project, jsonl(map(document, range(6000))))
    staged = Document.objects.filter(loading_into=project)
    with serving() as (_, process):
        eventually(staged.exists, pause=0.005)
        os.killpg(process.pid, signal.SIGKILL)
    assert not project.mentions.exists()
    fall_silent(job)
    with serving():
        eventually(lambda: fresh(job).state == Job.State.DONE)
    assert (project.mentions.count(), staged.count()) == (6000, 0)


def test_a_run_that_is_killed_never_goes_live_and_training_finishes_after_a_restart():
    project = make_project([document(1), document(2, gold="port")])
    job = jobs.enqueue(project, Job.Kind.TRAIN)
    with serving() as (_, process):
        eventually(project.runs.exists, pause=0.005)
        os.killpg(process.pid, signal.SIGKILL)
    assert (fresh(project).run, list(project.mentions.values_list("run", flat=True))) == (None, [None, None])
    fall_silent(job)
    jobs.recover_jobs()
    jobs.run_job(job.pk)
    assert fresh(job).state == Job.State.DONE
    assert list(project.runs.order_by("number").values_list("state", flat=True)) == ["failed", "accepted"]
    assert fresh(project).run == 2


def test_the_server_weighs_answers_and_expires_leases_by_itself():
    project = make_project(3, lease_minutes=0.01)
    worker = ApiWorker(project)
    worker.answer(worker.task())
    with serving():
        eventually(project.reports.exists)
        eventually(lambda: not project.tasks.filter(state="held").exists())
    assert project.reports.latest("id").answers == 1
    assert project.workers.get().alpha is not None


def test_a_large_project_is_closed_at_once_and_deleted_by_a_job(monkeypatch):
    monkeypatch.setattr("annotation.actions.projects.PLANNED_AT_ONCE", 2)
    project = make_project(3)
    owner, url = web_client(member(project)), project.get_absolute_url()
    owner.post(f"{url}/delete", {"confirmation": project.slug})
    assert owner.get(url).status_code == 404
    jobs.run_job(project.jobs.get(kind=Job.Kind.DELETE).pk)
    assert not Project.objects.filter(pk=project.pk).exists()
    assert not project.folder.exists()
