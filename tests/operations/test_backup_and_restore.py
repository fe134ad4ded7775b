import io
import json
import random
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from types import SimpleNamespace
from zipfile import ZipFile

import pytest
from django.apps import apps
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.core.management import CommandError
from django.db import connection

from annotation.errors import InputError
from annotation.records import no_progress
from crowdlink.backups import archive, restoring, saving
from tests.operations.installations import POSTGRES, Installation, answer, join, postgres_database
from tests.support import KB, command, document, eventually, write_jsonl

AWKWARD = ['Vela said "\\N", \\. and\r\n\\.\n😀\ttab', "Vela", "زار Vela أمس", "Vela 100% %s"]
on_postgres = pytest.mark.skipif(not POSTGRES, reason="needs TEST_DATABASE_URL")
on_either = pytest.mark.parametrize("kind", ["postgres" if POSTGRES else "sqlite"])


@pytest.fixture
def empty(tmp_path):
    with ExitStack() as stack:

        def make(kind="sqlite", **env):
            url = stack.enter_context(postgres_database()) if kind == "postgres" else ""
            return Installation(tmp_path / f"data-{random.random()}", DATABASE_URL=url, **env)

        yield make


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """A study that was backed up while workers answered, and again once its server had stopped."""
    folder = tmp_path_factory.mktemp("study")
    kb = write_jsonl(folder / "kb.jsonl", KB)
    texts = write_jsonl(folder / "texts.jsonl", [document(n, AWKWARD[n % 4]) for n in range(1000)])
    with ExitStack() as stack:
        url = stack.enter_context(postgres_database()) if POSTGRES else ""
        home = Installation(folder / "data", DATABASE_URL=url)
        said = home.python(f"""
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
call_command("load", "vela", "--kb={kb}", "--documents={texts}")
call_command("configure", "vela", "auto_train=false", "pace_checks=false", "min_answers=2", "max_answers=2")
default_storage.save("uploads/waiting", ContentFile(b"an upload"))
call_command("invite", "vela")
from django.test import Client
from annotation.actions.accounts import OPERATOR, account
(client := Client()).force_login(account(OPERATOR))
print(client.cookies["sessionid"].value)
""")
        *_, link, session = said.split()
        found = SimpleNamespace(live=folder / "live.zip", file=folder / "still.zip", session=session)
        acknowledged, enough = [], threading.Event()
        with home.serving() as client, ThreadPoolExecutor() as pool:
            found.workers = [join(client, link.split("/")[-1]) for _ in range(2)]

            def work(worker):
                while not enough.wait(0.02) and answer(client, "vela", worker):
                    acknowledged.append(worker)

            working = [pool.submit(work, worker) for worker in found.workers]
            try:
                eventually(lambda: len(acknowledged) >= 10 or any(one.done() for one in working))
                found.before = len(acknowledged)
                home.run("backup", found.live)
                found.refusal = home.refusal("restore", found.live, "--replace")
            finally:
                enough.set()
            for one in working:
                one.result()
        found.exports, found.acknowledged = home.exports("vela"), len(acknowledged)
        home.run("backup", found.file)
        found.files = home.files()
    return found


def rewritten(source, target, change):
    with ZipFile(source) as old, ZipFile(target, "w") as new:
        members = {name: old.read(name) for name in old.namelist()}
        manifest = json.loads(members.pop(archive.MANIFEST))
        change(manifest, members)
        for name, content in {**members, archive.MANIFEST: json.dumps(manifest)}.items():
            new.writestr(name, content)
    return target


def content_of(file):
    with file.open("rb") as stream:
        backup = archive.Reader(stream, "")
        counts = {name: (table.rows, table.last_id) for name, table in backup.manifest.tables.items()}
        del counts["annotation_logentry"]  # restoring adds to the log
        columns = backup.manifest.tables["annotation_answer"].columns
        rows = (row for batch in backup.rows("annotation_answer") for row in batch)
        answers = sorted((dict(zip(columns, row, strict=True)) for row in rows), key=lambda row: row["id"])
        return counts, answers, backup.manifest.files


@on_either
def test_backup_among_answering_workers_is_one_moment_with_all_acknowledged_before(study, empty, kind):
    copy = empty(kind)
    copy.run("restore", study.live)
    counted = copy.python("""
from annotation.models import Answer, Task, Worker
print(Answer.objects.count(), Task.objects.filter(state="answered").count())
print(sum(worker.credited for worker in Worker.objects.all()))
""")
    (answers,) = set(map(int, counted.split()))
    assert study.before <= answers < study.acknowledged
    final = content_of(study.file)[1]
    assert all(row in final for row in content_of(study.live)[1])


def test_restore_under_a_running_server_says_what_to_do_and_loses_no_answer(study):
    assert "Stop `serve` and `work`" in study.refusal
    assert len(study.exports[1].splitlines()) == 1 + study.acknowledged


@pytest.mark.parametrize("kinds", [["sqlite", "postgres"] if POSTGRES else ["sqlite"]], ids="-".join)
def test_study_goes_on_where_it_is_restored(study, empty, kinds, tmp_path):
    file = study.file
    for kind in kinds:
        copy = empty(kind)
        copy.run("restore", "-", input=file.read_bytes())
        (file := tmp_path / f"{kind}.zip").write_bytes(copy.attempt("backup", "-").stdout)
        assert content_of(file) == content_of(study.file)
        assert copy.files() == study.files
        assert copy.exports("vela") == study.exports
    with copy.serving() as client:
        assert answer(client, "vela", study.workers[0])
        found = client.get("/api/v1/projects/vela/search?q=Orbo", headers=study.workers[0])
        assert "A river" in found.text
        assert client.get("/", headers={"Cookie": f"sessionid={study.session}"}).text.count("vela")


@on_either
def test_replacing_is_explicit_keeps_what_was_there_and_survives_kills(study, empty, kind, tmp_path):
    home = empty(kind)
    kb, texts = write_jsonl(tmp_path / "kb.jsonl", KB[:2]), write_jsonl(tmp_path / "t.jsonl", [document(1)])
    home.run("load", "other", "--kb", kb, "--documents", texts)
    before, files = home.exports("other"), home.files()
    assert "has 1 project" in home.refusal("restore", study.file)

    home.killed_at("Indexes", "restore", study.file, "--replace")
    assert (home.exports("other"), home.files()) == (before, files)

    (kept,) = home.data.glob("before-restore-*.zip")
    home.python(f"""
from crowdlink.backups import restoring
restoring._replace_files = lambda *_: os._exit(0)
call_command("restore", "{study.file}", "--replace")
""")
    assert "run `restore` again" in home.refusal("invite", "vela")
    assert "run `restore` again" in home.refusal("backup", tmp_path / "half.zip")
    home.run("restore", study.file)
    assert (home.exports("vela"), home.files()) == (study.exports, study.files)

    home.killed_at("Database", "backup", kept)  # which must not harm the earlier backup of that name
    home.run("restore", kept, "--replace")
    assert (home.exports("other"), home.files()) == (before, files)


@on_either
def test_older_backup_is_migrated(empty, kind, tmp_path):
    old, new = empty(), empty(kind)
    old.python(f"""
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
then = MigrationExecutor(connection).migrate([("annotation", "0001_initial")]).apps
then.get_model("annotation", "Project").objects.create(slug="early", max_answers=4)
call_command("backup", "{tmp_path}/old.zip")
""")
    new.run("restore", tmp_path / "old.zip")
    said = new.python("""
from annotation.models import Project
call_command("migrate", "--check", skip_checks=True)
print(Project.objects.get(slug="early").max_answers)
""")
    assert said == "4\n"


@pytest.mark.skipif(bool(POSTGRES), reason="it does not depend on the database")
def test_backup_moves_into_a_bucket_and_out_again(study, empty, tmp_path):
    boto3, moto = pytest.importorskip("boto3"), pytest.importorskip("moto.server")
    (bucket := moto.ThreadedMotoServer("127.0.0.1", 0, verbose=False)).start()
    url = f"http://127.0.0.1:{bucket.get_host_and_port()[1]}"
    try:
        keys = {"aws_access_key_id": "test", "aws_secret_access_key": "test"}
        boto3.client("s3", "us-east-1", endpoint_url=url, **keys).create_bucket(Bucket="study")
        env = {name.upper(): value for name, value in keys.items()}
        env |= {"AWS_ENDPOINT_URL": url, "STORAGE_URL": "s3://study/a", "CROWDLINK_SECRET_KEY": "k" * 50}
        host = empty(**env)
        assert "unzip -p" in host.refusal("restore", study.file)
        (stale := host.data / "projects/1/run-1/weights").parent.mkdir(parents=True)
        stale.write_text("of the installation that is replaced")
        host.run("restore", study.file, "--keep-secret-key")
        host.run("backup", tmp_path / "bucket.zip")
    finally:
        bucket.stop()
    assert not host.files()
    (local := empty()).run("restore", tmp_path / "bucket.zip")
    assert local.files() == study.files


@on_postgres
def test_row_that_postgres_refuses_changes_nothing(study, empty, tmp_path):
    source, target = empty(), empty("postgres")
    source.run("restore", study.file)
    source.python(f"""
from annotation.models import Worker
Worker.objects.update(status="far too long for its column")
call_command("backup", "{tmp_path}/bad.zip")
""")
    assert "annotation_worker" in target.refusal("restore", tmp_path / "bad.zip")
    assert "nothing to back up" in target.refusal("backup", tmp_path / "none.zip")


def test_damage_anywhere_is_refused_or_harmless(study):
    def content(data):
        backup = archive.Reader(io.BytesIO(data), "b.zip")
        restoring.check(backup, no_progress)
        return backup.manifest

    whole, rng = study.file.read_bytes(), random.Random(0)
    refused = 0
    for place in [*rng.sample(range(len(whole)), 30), *range(len(whole) - 400, len(whole), 11)]:
        with pytest.raises(InputError, match="Nothing was changed"):
            content(whole[:place])
        try:
            assert content(whole[:place] + bytes([whole[place] ^ 255]) + whole[place + 1 :]) == content(whole)
        except InputError:
            refused += 1
    assert refused >= 30


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda manifest, _: manifest.update(format=2, tables=None), "newer Crowdlink"),
        (lambda manifest, _: manifest["migrations"].append(["annotation", "9999_next"]), "newer Crowdlink"),
        (lambda manifest, _: manifest["migrations"].append(["socialaccount", "0001_initial"]), "OIDC_"),
        (lambda manifest, _: manifest["files"].append(["default", "../key"]), "outside the storage"),
        (lambda _, members: members.update({"tables/annotation_answer": b""}), "checksum"),
        (lambda _, members: members.pop("files/default/uploads/waiting"), "damaged"),
    ],
)
def test_backup_that_cannot_be_used_is_refused_with_its_cause(study, tmp_path, change, message):
    with pytest.raises(CommandError, match=message):
        command("restore", rewritten(study.file, tmp_path / "changed.zip", change), "--replace")


def test_files_that_jobs_add_and_delete_around_the_snapshot_are_kept(database, monkeypatch):
    early, late = default_storage.save("uploads/early", ContentFile(b"early")), "uploads/late"
    snapshot = saving.snapshot

    def after_an_upload():
        default_storage.save(late, ContentFile(b"late"))
        return snapshot()

    def deleting(step, done):
        if step == "Database":
            default_storage.delete(early)
            default_storage.delete(late)

    monkeypatch.setattr(saving, "snapshot", after_an_upload)
    assert {("default", early), ("default", late)} <= set(saving.back_up(out := io.BytesIO(), deleting).files)
    assert [ZipFile(out).read(f"files/default/{name}") for name in (early, late)] == [b"early", b"late"]


def test_backup_is_private_and_replaces_only_a_backup(database, tmp_path):
    for _ in range(2):
        command("backup", file := tmp_path / "b.zip")
    assert file.stat().st_mode & 0o777 == 0o600
    (notes := tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(CommandError, match="not a backup"):
        command("backup", notes)
    with pytest.raises(CommandError, match="not a backup"):
        command("restore", notes)
    assert notes.read_text() == "mine"


def test_every_column_is_of_a_kind_that_moves_between_the_databases():
    """A field of another kind needs a line in `Postgres.AS_ON_SQLITE`."""
    moving = (
        r"(big|small)?int(eger)?( unsigned)?|bool(ean)?|real|double precision|text|varchar|char|BLOB|bytea"
    )
    moving += r"|decimal|numeric|date(time)?|timestamp with time zone|jsonb|uuid|inet"
    fields = [field for model in apps.get_models() for field in model._meta.fields]
    assert not [f for f in fields if not re.fullmatch(rf"({moving})(\(.*\))?", f.db_type(connection))]
    assert not [f for f in fields if f.get_internal_type() in ("DurationField", "GeneratedField")]


def test_backup_can_be_checked_without_restoring_it(tmp_path):
    own = Installation(tmp_path / "data")
    own.run("signin")
    own.run("backup", tmp_path / "b.zip")
    assert "is whole" in own.run("restore", tmp_path / "b.zip", "--check")
