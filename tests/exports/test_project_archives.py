"""Moving a project to another installation."""

import gzip
import json
import os
import random
import subprocess
from contextlib import suppress

import pytest
from django.apps import apps
from django.core.files.storage import default_storage
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import CommandError
from django.db.models import JSONField

from annotation.actions import importing
from annotation.actions.lookup import search
from annotation.actions.projects import delete_project, invitation
from annotation.actions.reviewing import undo
from annotation.actions.workers import withdraw
from annotation.folders import stored_files
from annotation.models import Document, Entity, Job, Mention, Project
from annotation.models.paying import ProlificStudy
from learning.exports.archive import LEFT_OUT, TABLES
from tests.exports.study import Visitor, contents, export, make_study, run_queued
from tests.support import MANAGE, ApiWorker, command, configure, jsonl, member, settle, web_client

pytestmark = pytest.mark.usefixtures("study", "projects")

COMPARED = ["jsonl", "csv", "answers", "workers", "crowd-features", "huggingface"]


def rows_of(archive):
    return list(map(json.loads, gzip.decompress(archive).splitlines()))


def imported(archive, folder, slug="moved"):
    (folder / "in.crowdlink").write_bytes(archive)
    command("import", folder / "in.crowdlink", "--project", slug)
    return Project.objects.get(slug=slug)


def everything():
    counts = [model.objects.count() for model in (Project, Document, Mention, Entity, Job)]
    return counts, set(stored_files(default_storage))


@pytest.fixture(scope="module")
def archive(study):
    return contents(study, "archive")


def test_every_model_and_field_is_carried_or_named_as_left_out():
    """If this fails, add the name in annotation/archives/tables.py or learning/exports/archive.py."""
    models = {
        m._meta.label for app in ("annotation", "learning") for m in apps.get_app_config(app).get_models()
    }
    assert sorted(models) == sorted([*(table.model._meta.label for table in TABLES), *LEFT_OUT])
    for table in TABLES:
        fields = [field.name for field in (*table.model._meta.fields, *table.model._meta.many_to_many)]
        assert sorted(fields) == sorted(["id", *table.carried.split(), *table.left_out]), table.name
        assert {field.name for field in table.fields if isinstance(field, JSONField)} <= table.types.keys()


def test_another_installation_exports_the_same_for_each_worker(study, tmp_path):
    export(study, tmp_path / "study.gz", "archive")
    elsewhere = {**os.environ, "CROWDLINK_DATA": str(tmp_path / "data"), "DATABASE_URL": "", "REDIS_URL": ""}
    for words in (
        ["import", tmp_path / "study.gz"],
        ["export", study.slug, "--format", "answers", "--out", tmp_path / "answers.csv"],
    ):
        subprocess.run([*MANAGE, *words], env=elsewhere, check=True, capture_output=True)
    assert (tmp_path / "answers.csv").read_bytes() == contents(study, "answers")


def test_an_imported_project_gives_identical_exports_and_the_study_can_go_on(tmp_path):
    project = make_study()
    withdraw(project.workers.earliest("id"))
    holder = ApiWorker(project)
    settle(project)
    holder.task()
    moved = imported(contents(project, "archive"), tmp_path)
    for format in COMPARED:
        assert contents(moved, format) == contents(project, format), format
    assert [card["id"] for card in search(moved, "Orbo")] == ["orbo"]
    assert (moved.paused, moved.auto_train, moved.simulates) == (True, False, None)
    assert not moved.tasks.filter(state="held").exists()

    undo(moved, moved.reviews.get())
    assert [p.mentions.get(document__key="2").decision for p in (project, moved)] == ["stars", None]
    configure(moved, paused=False)
    worker = ApiWorker(moved)
    worker.answer(worker.task())
    assert moved.answers.count() == project.answers.exclude(worker__status="withdrew").count() + 1
    owner = Visitor(moved, "owner")
    assert {owner.get(page).status_code for page in ("workers", "runs", "review", "pay", "export")} == {200}


def test_an_archive_holds_no_secret_and_prolific_ids_only_on_request(tmp_path):
    project = make_study(5)
    gone, worker, _ = project.workers.order_by("id")
    project.messages.create(worker=gone, text="words-of-the-withdrawn")
    withdraw(gone)
    paid = ProlificStudy.objects.create(project=project, api_token="prolific-key")
    project.participants.create(worker=worker, prolific_id="a" * 24, submission_id="b" * 24, verified=True)
    type(project.kb).objects.filter(pk=project.kb_id).update(address="https://me:pass@kb.example/r?key=k3y")
    secrets = ["prolific-key", paid.completed_code, "b" * 24, worker.token_digest, invitation(project).code]
    secrets += ["words-of-the-withdrawn", "me:pass", "k3y", member(project).username]

    assert "bonuses marked as paid: 1" in export(project, tmp_path / "plain", "archive")
    plain = gzip.decompress((tmp_path / "plain").read_bytes()).decode()
    named = contents(project, "archive", "--identified")
    assert [secret for secret in secrets if secret in plain + gzip.decompress(named).decode()] == []
    assert "a" * 24 not in plain
    assert gone.pk not in {row.get("worker_id") for row in rows_of(named)}
    assert imported(named, tmp_path).participants.get().prolific_id == "a" * 24


def changed(table, **fields):
    def change(rows):
        next(row for row in reversed(rows) if row["table"] == table).update(fields)

    return change


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: rows.pop(0), "not a Crowdlink archive"),
        (lambda rows: rows.pop(), "cut short"),
        (lambda rows: rows.pop(-2), "has been changed"),
        (lambda rows: rows.pop(1), "line 2: the archive's tables are out of order"),
        (lambda rows: rows.insert(2, rows[1] | {"id": 2**40}), "holds one project"),
        (changed("crowdlink-archive", version=2), "another version"),
        (changed("Project", encoder="/etc"), "line 2: .* unknown field `encoder`"),
        (changed("Project", candidates_shown=500), "`candidates_shown` is wrong"),
        (changed("Project", pay_per_answer="NaN"), "`pay_per_answer` is not a number"),
        (changed("Project", min_answers=9), "cannot be above the most"),
        (changed("Project", crowd_parameters={"skills": [1]}), "wrong length"),
        (changed("Document", key="0"), "the same Document twice"),
        (changed("Document", project_id=None), "got `null`"),
        (changed("Document", text="a\0b"), "cannot be stored"),
        (changed("Document", extra=json.loads('{"a":' * 40 + "1" + "}" * 40)), "levels of nesting"),
        (changed("Mention", end=10**6), "not within its document"),
        (changed("Mention", ranking=[["port", "high"]]), "ranking"),
        (changed("Mention", id=1), "not above that of the row before"),
        (changed("Worker", stored_standing="AAAA"), "stored_standing"),
        (changed("Answer", worker_id=2**40), "which the archive does not have"),
        (changed("Answer", outcome="maybe"), "outcome"),
        (changed("Review", changes=[[2**40, {}, {}]]), "which the archive does not have"),
    ],
)
def test_a_bad_archive_is_refused_with_its_cause_and_leaves_nothing(archive, tmp_path, change, message):
    rows, before = rows_of(archive), everything()
    change(rows)
    with pytest.raises(CommandError, match=f"in.crowdlink.*{message}"):
        imported(gzip.compress(jsonl(rows)), tmp_path)
    assert everything() == before


def test_no_damage_to_an_archive_gives_more_than_a_message(archive, tmp_path):
    rng, before = random.Random(0), everything()
    odd = [None, -1, 2**70, 1e308, "", "x" * 3000, [], {}, [[]], True, "9999-12-31T23:59:59-12:00"]
    damaged = [
        archive[: len(archive) // 2],
        archive[:-4],
        archive[:99] + b"\0" + archive[100:],
        b"",
        b"PK\3\4",
    ]
    for _ in range(25):
        rows = rows_of(archive)
        name = rng.choice(sorted({row["table"] for row in rows}))
        row = rng.choice([row for row in rows if row["table"] == name])
        row[rng.choice(list(row))] = rng.choice(odd)
        damaged.append(jsonl(rows))
    for file in damaged:
        with suppress(CommandError):
            delete_project(imported(file, tmp_path))
        assert everything() == before


def test_an_archive_from_before_a_field_was_added_is_imported(archive, tmp_path):
    rows = [{name: value for name, value in row.items() if name != "imported"} for row in rows_of(archive)]
    assert {worker.imported for worker in imported(jsonl(rows), tmp_path).workers.all()} == {0}


def test_the_page_imports_for_those_who_may_create_projects(study, archive):
    user, before = member(), everything()
    client = web_client(user)

    def send(content):
        return client.post("/import", {"archive": SimpleUploadedFile("a.crowdlink", content)}, follow=True)

    type(user).objects.filter(pk=user.pk).update(is_staff=False)
    assert send(archive).status_code == 403
    user.save()
    assert b"not a Crowdlink archive" in send(b'{"text": "Vela"}').content
    assert b"Waiting to be imported" in send(jsonl(rows_of(archive)[:-1])).content
    run_queued()
    assert b"Nothing was imported" in client.get("/").content
    client.post(f"/projects/{user.membership_set.get().project.slug}/import/abandon")
    assert everything() == before

    send(archive)
    run_queued()
    moved = user.membership_set.get(role="owner").project
    assert moved.slug.startswith(f"{study.slug}-")
    assert (moved.title, moved.jobs.get().state) == (study.title, "done")
    assert contents(moved, "answers") == contents(study, "answers")
    assert everything()[1] == before[1]


def test_an_import_that_was_killed_shows_no_rows_and_is_whole_after_a_restart(study, archive, monkeypatch):
    job = importing.request_import(SimpleUploadedFile("a", archive), "a", None, "moved")
    with monkeypatch.context() as killed:  # a killed process clears nothing away
        killed.setattr(importing, "_discard_hidden", lambda empty: None)
        killed.setattr(importing, "index_kb", lambda kb: 1 / 0)
        run_queued()
    assert not Project.objects.get(slug="moved").mentions.exists()
    Job.objects.filter(pk=job.pk).update(state=Job.State.QUEUED)
    run_queued()
    assert contents(Project.objects.get(slug="moved"), "jsonl") == contents(study, "jsonl")
    assert not Project.objects.filter(slug__startswith="importing-").exists()
