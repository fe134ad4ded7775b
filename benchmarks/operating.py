"""What backups and metrics cost on a project of a million mentions and a million answers.

python -m benchmarks.operating FOLDER [--size 1000000] [--postgres URL]

FOLDER is that of benchmarks.pages, and is built if it is absent. URL names an empty database.
"""

import argparse
import os
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from multiprocessing import get_context
from pathlib import Path

from benchmarks.installation import set_up
from benchmarks.pages import SLUG
from benchmarks.starting import MANAGE

REQUESTS = 100_000


def command(name: str, *words: str, **env: str) -> None:
    started = time.perf_counter()
    _, status, used = os.wait4(subprocess.Popen([*MANAGE, *words], env=os.environ | env).pid, 0)
    assert status == 0
    wall, cpu = time.perf_counter() - started, used.ru_utime + used.ru_stime
    print(
        f"{name}: {wall:.0f} s, {cpu:.0f} s of its own CPU, at most {used.ru_maxrss // 1000} MB", flush=True
    )


def cpu_seconds(work: Callable[[], object], times: int) -> float:
    work()
    started = time.process_time()
    for _ in range(times):
        work()
    return (time.process_time() - started) / times


def measure_metrics() -> None:
    from django.http import HttpResponse
    from django.test import RequestFactory
    from django.urls import resolve

    from crowdlink import monitoring

    monitoring.share_metrics(0)
    request, response = RequestFactory().post(f"/api/v1/projects/{SLUG}/answers"), HttpResponse()
    request.resolver_match = resolve(request.path)
    added = cpu_seconds(partial(monitoring.watch(lambda _: response), request), REQUESTS)
    print(f"Timing and counting a request: {added * 1e6:.1f} µs of CPU")
    from crowdlink.metrics import exposition

    print(f"/metrics: {cpu_seconds(exposition, 5) * 1e3:.0f} ms of CPU")


def measure_backups(folder: Path, postgres: str | None) -> None:
    file = folder / "backup.zip"
    command("backup from SQLite", "backup", str(file))
    print(f"The file has {file.stat().st_size // 10**6} MB")
    command("restore into SQLite", "restore", str(file), CROWDLINK_DATA=str(folder / "sqlite"))
    if postgres:
        there = {"CROWDLINK_DATA": str(folder / "postgres"), "DATABASE_URL": postgres}
        command("restore into PostgreSQL", "restore", str(file), **there)
        command("backup from PostgreSQL", "backup", str(file), **there)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--size", type=int, default=1_000_000, help="mentions, and answers")
    parser.add_argument("--postgres", metavar="URL")
    options = parser.parse_args()
    is_new = not options.folder.exists()
    os.environ["CROWDLINK_METRICS_TOKEN"] = "benchmark"
    set_up(options.folder)
    if is_new:
        from benchmarks.large_project import build

        # In a child, or this process's memory would count as the peak of each command that it starts.
        (builder := get_context("fork").Process(target=build, args=[SLUG, options.size])).start()
        builder.join()
    with tempfile.TemporaryDirectory(dir=options.folder.parent) as scratch:
        measure_backups(Path(scratch), options.postgres)
    measure_metrics()


if __name__ == "__main__":
    main()
