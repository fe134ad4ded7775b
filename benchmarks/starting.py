"""How soon `serve` is ready, what its processes hold when idle, and how long each command takes to start.

python -m benchmarks.starting FOLDER

FOLDER becomes an installation of its own with the demo project, on SQLite. Linux only: it reads /proc.
"""

import argparse
import os
import resource
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median

import httpx
from django.core.management import get_commands

from benchmarks.installation import set_up

MANAGE = [sys.executable, str(Path(__file__).parents[1] / "manage.py")]
REPEATS = 3
IDLE_SECONDS = 4
PAGES = ["", "/documents", "/entities", "/review", "/workers", "/runs", "/upload", "/export", "/settings"]


@contextmanager
def ready_server() -> Iterator[tuple[int, str, float]]:
    """Its process, its address and the seconds until /healthz answered."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    url, started = f"http://127.0.0.1:{port}", time.perf_counter()
    words = [*MANAGE, "serve", "--port", str(port)]
    with subprocess.Popen(words, stdout=subprocess.DEVNULL, start_new_session=True) as server:
        try:
            with httpx.Client(timeout=60) as client:
                while True:
                    try:
                        client.get(f"{url}/healthz").raise_for_status()
                        break
                    except httpx.ConnectError:
                        if server.poll() is not None:
                            raise
                        time.sleep(0.02)
            yield server.pid, url, time.perf_counter() - started
        finally:
            os.killpg(server.pid, signal.SIGKILL)


def cpu_seconds(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def megabytes(pid: int) -> int:
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * resource.getpagesize() // 10**6


def children(pid: int) -> list[int]:
    return [int(n) for path in Path(f"/proc/{pid}/task").glob("*/children") for n in path.read_text().split()]


def measure_server() -> None:
    from django.test import Client

    from annotation.actions.accounts import OPERATOR, account

    (signed_in := Client()).force_login(account(OPERATOR))
    starts = []
    for repeat in range(REPEATS):
        with ready_server() as (pid, url, seconds):
            starts.append((seconds, cpu_seconds(pid)))
            if repeat:
                continue
            time.sleep(IDLE_SECONDS)
            print(
                f"Idle: the web process {megabytes(pid)} MB; the others {list(map(megabytes, children(pid)))}"
            )
            with httpx.Client(cookies={"sessionid": signed_in.cookies["sessionid"].value}) as browser:
                for page in PAGES:
                    browser.get(f"{url}/projects/demo{page}", timeout=60).raise_for_status()
            print(f"After {len(PAGES)} members' pages: the web process {megabytes(pid)} MB")
    wall, cpu = map(median, zip(*starts, strict=True))
    print(f"Ready after {wall:.2f} s, with {cpu:.2f} s of the web process's CPU (medians of {REPEATS})")


def measure_commands() -> None:
    for name, app in sorted(get_commands().items()):
        if app in ("crowdlink", "annotation", "learning"):
            before = sum(os.times()[2:4])
            subprocess.run([*MANAGE, name, "--help"], check=True, stdout=subprocess.DEVNULL)
            print(f"{name} --help: {sum(os.times()[2:4]) - before:.2f} CPU s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    set_up(parser.parse_args().folder)
    from annotation.actions.projects import configure
    from annotation.management.base import migrate
    from crowdlink.demo import demo_project

    migrate()
    configure(demo_project(), {"auto_train": "false"})
    measure_server()
    measure_commands()


if __name__ == "__main__":
    main()
