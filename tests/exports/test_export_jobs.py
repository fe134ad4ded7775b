"""Exports and releases as jobs: who gets them, what they see, and what a kill leaves."""

import hashlib
import io
import json
import signal
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.core.files.storage import default_storage
from django.core.management import CommandError
from django.db import connection
from django.utils import timezone

from annotation import scratch
from annotation.actions.exporting import NO_OPTIONS, formats, making, open_export, request_export
from annotation.actions.projects import delete_project
from annotation.actions.releasing import request_release
from annotation.actions.retrying import retry
from annotation.actions.workers import withdraw
from annotation.exports import reading
from annotation.exports.format import Options
from annotation.folders import stored_files
from annotation.jobs import cancel, recover_jobs
from tests.exports.study import Visitor, contents, make_study, run_queued
from tests.support import MANAGE, ApiWorker, command, make_project

pytestmark = pytest.mark.usefixtures("study", "projects")

# Runs a job, and dies as a power cut would, with the file half in storage.
KILLED = """
import os, signal, sys
sys.path[:0] = [sys.argv[1], sys.argv[1] + "/platform"]
import django
django.setup()
from django.core.files import File
from annotation.jobs import run_job
def chunks(self):
    yield self.read(10)
    os.kill(os.getpid(), signal.SIGKILL)
File.chunks = chunks
run_job(int(sys.argv[2]))
"""


def files():
    return set(stored_files(default_storage))


def kill_while_storing(job):
    root = MANAGE[1].removesuffix("/manage.py")
    assert subprocess.run([sys.executable, "-c", KILLED, root, str(job.pk)]).returncode == -signal.SIGKILL
    job.project.jobs.filter(pk=job.pk).update(heartbeat=timezone.now() - timedelta(minutes=1))


def meanwhile(work):
    """On a connection of its own, as another process has."""
    with ThreadPoolExecutor(1) as other:
        other.submit(work).result()
        other.submit(lambda: connection.close()).result()


def test_answers_that_arrive_during_an_export_are_stored_and_not_in_it(monkeypatch):
    project = make_project(3, min_answers=1, max_answers=1)
    before, worker = contents(project, "jsonl"), ApiWorker(project)
    monkeypatch.setattr(reading, "DOCUMENTS_AT_ONCE", 1)

    def progress(step, done):
        meanwhile(lambda: worker.answer(worker.task(), more=False))

    with making(project, formats()["jsonl"], NO_OPTIONS, progress) as made:
        assert made.path.read_bytes() == before
    assert project.answers.count() == 3


def test_a_withdrawal_while_the_answers_are_weighed_leaves_no_trace():
    project = make_project(1, min_answers=2, max_answers=2)
    first, second = ApiWorker(project), ApiWorker(project)
    for worker in (first, second):
        worker.answer(worker.task(), "ship")
    withdraw(first.row)
    late = [second.row]

    def progress(step, done):
        while late:
            withdraw(late.pop())

    with making(project, formats()["jsonl"], NO_OPTIONS, progress) as made:
        (mention,) = json.loads(made.path.read_bytes())["mentions"]
    assert (mention["entity"], mention["answers"]) == ("port", 0)


def test_a_killed_export_offers_nothing_and_finishes_after_a_restart_with_no_file_left_over(study):
    before, job = files(), request_export(study, "jsonl")
    kill_while_storing(job)
    assert len(files() - before) == 1
    assert list(scratch.ROOT.iterdir())
    assert Visitor(study, "owner").get(f"export/files/{job.pk}").status_code == 404

    recover_jobs()
    run_queued()
    job.refresh_from_db()
    with open_export(job, owner=False) as file:
        assert file.read() == contents(study, "jsonl")
    assert files() - before == {job.arguments["stored"]}
    assert not list(scratch.ROOT.iterdir())


def test_a_killed_release_that_is_given_up_leaves_no_release_and_no_file():
    project, before = make_project(1), files()
    job = request_release(project, "v1")
    kill_while_storing(job)
    cancel(job)
    recover_jobs()
    assert not project.releases.exists()
    command("release", project.slug, "v1")
    assert files() - before == {project.releases.get().stored}
    delete_project(project)
    assert files() == before


def test_a_scratch_folder_in_use_is_not_cleared():
    with scratch.scratch_folder() as first, scratch.scratch_folder() as second:
        assert first.is_dir()
        assert second.is_dir()


def test_a_retry_keeps_the_options(study):
    options = Options(0.5, ("crowd",))
    job = request_export(study, "csv", options)
    assert request_export(study, "csv", options) == job != request_export(study, "csv")
    cancel(job)
    job.refresh_from_db()
    again = retry(job)
    run_queued()
    again.refresh_from_db()
    with open_export(again, owner=False) as file:
        assert file.read() == contents(study, "csv", "--min-confidence", "0.5", "--source", "crowd")


def test_only_an_owner_makes_or_downloads_what_identifies_workers_or_holds_everything(study):
    owner, researcher = Visitor(study, "owner"), Visitor(study, "researcher")
    for format, form in (("answers", {"identified": "on"}), ("archive", {})):
        refused = researcher.post(f"export/{format}", **form)
        assert (refused.status_code, b"Only an owner" in refused.content) == (400, True)
        page = owner.export(format, **form)
        assert (owner.get(page).status_code, researcher.get(page).status_code) == (200, 403)
    assert researcher.post("releases", name="v1").status_code == 403


def test_the_page_filters_as_the_command_does_and_lists_what_was_left_out(study):
    researcher = Visitor(study, "researcher")
    page = researcher.export("csv", has_sources="", source=["gold", "crowd"], min_confidence="0.9")
    expected = contents(study, "csv", "--source", "gold,crowd", "--min-confidence", "0.9")
    assert researcher.get(page).getvalue() == expected
    researcher.export("entity-vectors")
    assert b"ids with spaces, which are written as %20: 1" in researcher.get("export").content
    for form in ({"has_sources": ""}, {"min_confidence": "most"}):
        assert researcher.post("export/csv", **form).status_code == 400


def test_a_release_never_changes_and_its_checksums_hold(tmp_path):
    project = make_study(5, max_answers=4)
    owner = Visitor(project, "owner")
    assert owner.post("releases", name="v1.0", notes="First", license="mit").status_code == 204
    release = project.releases.get()
    project.documents.update(author="Somebody else")
    whole = Visitor(project, "researcher").get(f"export/releases/{release.pk}").getvalue()
    assert hashlib.sha256(whole).hexdigest() == release.sha256
    assert release.sha256 in command("release", project.slug, "v1.0", "--out", tmp_path / "v1.zip")
    assert (tmp_path / "v1.zip").read_bytes() == whole

    with zipfile.ZipFile(io.BytesIO(whole)) as packed:
        listed = {name: sum for sum, name in map(str.split, packed.read("SHA256SUMS").decode().splitlines())}
        assert listed == release.checksums
        assert listed.keys() == {*packed.namelist()} - {"SHA256SUMS"} >= {"links.jsonl", "croissant.json"}
        assert all(hashlib.sha256(packed.read(name)).hexdigest() == listed[name] for name in listed)
        assert b", v1.0\n" in packed.read("README.md")

    for words, message in (
        (["V1.0"], "never changes"),
        (["v1.0", "--source", "gold", "--out", tmp_path / "other.zip"], "never changes"),
        (["v1.O", "--out", tmp_path / "other.zip"], "no release v1.O, only v1.0"),
        (["../v2"], "Name a release like"),
        (["v2", "--source", "machine"], "nothing to release"),
    ):
        with pytest.raises(CommandError, match=message):
            command("release", project.slug, *words)
    assert project.releases.count() == 1


def test_a_release_is_withheld_once_one_of_its_own_workers_withdraws():
    project = make_project(1, min_answers=3, max_answers=3)
    early, late, owner = ApiWorker(project), ApiWorker(project), Visitor(project, "owner")
    early.answer(early.task())
    command("release", project.slug, "v1")
    page = f"export/releases/{project.releases.get().pk}"
    late.answer(late.task())
    withdraw(late.row)
    assert owner.get(page).status_code == 200

    withdraw(early.row)
    assert owner.get(page).status_code == 302
    assert b"Withheld" in owner.get("export").content
    command("release", project.slug, "v2")
    assert ["withheld" in line for line in command("release", project.slug).splitlines()] == [True, False]
