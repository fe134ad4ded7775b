"""One machine that is killed, or runs out of disk, in the middle of a study."""

import os
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

from tests.servers.hosts import Host, RemoteWorker, acknowledged, all_finish, stored
from tests.support import document, eventually, write_jsonl


@pytest.mark.parametrize("vendor", ["sqlite", "postgres"])
def test_killing_the_server_loses_and_doubles_nothing(vendor, request, tmp_path):
    url = ""
    if vendor == "postgres":
        url = f"postgres://test@127.0.0.1:{request.getfixturevalue('postgres').port}/postgres"
    host = Host(tmp_path, DATABASE_URL=url)
    code = host.open_study("study", tmp_path, 120, 3)
    with host.server("--processes", "2") as server:
        workers = [RemoteWorker("study", code, server) for _ in range(8)]

        def kill_twice():
            for answers in (60, 200):
                eventually(lambda answers=answers: acknowledged(workers).total() >= answers, pause=0.01)
                server.stop()
                server.start()

        all_finish(workers, kill_twice)
    answers = stored(host.exported("study", tmp_path / "out.jsonl"))
    assert answers == acknowledged(workers)
    assert set(answers.values()) == {3}


@pytest.fixture
def small_disk(tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    if os.geteuid() or subprocess.call(["mount", "-t", "tmpfs", "-o", "size=32m", "none", disk]):
        pytest.skip("Only root can make a small disk.")
    yield disk
    subprocess.check_call(["umount", "--lazy", disk])


def fill(path: Path):
    with suppress(OSError), path.open("ab", buffering=0) as file:
        while file.write(bytes(4096)):
            pass


def test_a_full_disk_is_named_and_the_study_goes_on_once_there_is_room(small_disk, tmp_path):
    host = Host(small_disk)
    code = host.open_study("study", tmp_path, 150, 3)
    more = write_jsonl(tmp_path / "more.jsonl", map(document, range(1000, 3000)))
    with host.server() as server:
        workers = [RemoteWorker("study", code, server) for _ in range(3)]
        fill(small_disk / "ballast")
        while (reply := workers[0].step()).is_success:
            assert "task" in workers[0].state
        assert reply.status_code == 503
        refused = host.attempt("load", "study", "--documents", more)
        for text in (reply.json()["error"]["message"], refused.stderr):
            assert "disk is full" in text
            assert "Traceback" not in text
        (small_disk / "ballast").unlink()
        all_finish(workers)
    answers = stored(host.exported("study", tmp_path / "out.jsonl"))
    assert answers == acknowledged(workers)
    assert list(answers.values()) == [3] * 150
    assert not list(small_disk.glob("data/files/*/*"))
