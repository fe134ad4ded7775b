"""Loads invented tasks, has simulated workers answer them on a real server, and exports them.

It drives the commands and the worker API, on SQLite or on the database that DATABASE_URL names.
"""

import argparse
import json
import os
import random
import secrets
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from websockets.sync.client import connect

from benchmarks.crowd_load import CANDIDATES, OVERLAP, Connection, free_port, run_crowd, wait_for

MANAGE = [sys.executable, str(Path(__file__).parents[1] / "manage.py")]
ENTITIES, MENTIONS_A_DOCUMENT = 5000, 10
BEFORE, AFTER = "The night ferry from ", " came in late, and the market opened without its fish. "
LOADED_MEANWHILE = 100_000  # tasks


def invented_documents(tasks: int, prefix: str = "") -> Iterator[dict[str, Any]]:
    rng = random.Random(prefix)
    for number in range(tasks // MENTIONS_A_DOCUMENT):
        text, mentions = "", []
        for _ in range(MENTIONS_A_DOCUMENT):
            towns = rng.sample(range(ENTITIES), CANDIDATES)
            start, name = len(text + BEFORE), f"Town {min(towns)}"
            text += BEFORE + name + AFTER
            candidates = [{"id": str(town)} for town in towns]
            mentions.append({"start": start, "end": start + len(name), "candidates": candidates})
        yield {"id": f"{prefix}{number}", "text": text, "mentions": mentions}


class Study:
    def __init__(self, folder: Path) -> None:
        self.folder, self.slug, self.port = folder, f"benchmark-{secrets.token_hex(3)}", free_port()
        self.env = {**os.environ, "CROWDLINK_DATA": str(folder / "data")}

    def file(self, name: str, rows: Iterable[object]) -> Path:
        with (self.folder / name).open("w") as out:
            out.writelines(json.dumps(row) + "\n" for row in rows)
        return self.folder / name

    def run(self, command: str, *words: object) -> str:
        line = [*MANAGE, command, self.slug, *map(str, words)]
        return subprocess.run(line, env=self.env, stdout=subprocess.PIPE, text=True, check=True).stdout

    def seconds(self, command: str, *words: object) -> float:
        start = time.monotonic()
        self.run(command, *words)
        return time.monotonic() - start

    @contextmanager
    def serving(self, processes: int) -> Iterator[None]:
        line = [*MANAGE, "serve", "--port", str(self.port), "--processes", str(processes)]
        with subprocess.Popen(line, env=self.env, stdout=subprocess.DEVNULL, process_group=0) as server:
            try:
                wait_for(self.port)
                yield
            finally:
                os.killpg(server.pid, signal.SIGKILL)

    @contextmanager
    def repeating(self, *words: Any) -> Iterator[None]:
        """Keeps a command running. The block's end waits for it."""
        ended = threading.Event()

        def repeat() -> None:
            while not ended.is_set():
                self.run(*words)

        thread = threading.Thread(target=repeat)
        thread.start()
        try:
            yield
        finally:
            ended.set()
            thread.join()


class Worker:
    """Right nine times in ten. As a page does, it keeps a socket open."""

    def __init__(self, study: Study, code: str, sockets: ExitStack) -> None:
        self._calls, self._http = f"/api/v1/projects/{study.slug}", Connection(study.port, {})
        token = self._http.call(f"/api/v1/invitations/{code}/join", {})["token"]
        self._http.headers["Authorization"] = f"Bearer {token}"
        address = f"ws://127.0.0.1:{study.port}/ws/work/{study.slug}"
        sockets.enter_context(connect(address, proxy=None, ping_interval=None, close_timeout=0)).send(token)
        self._state = self._http.call(f"{self._calls}/next", {})

    def __call__(self) -> bool:
        if not (task := self._state.get("task")):
            return False
        shown = [candidate["id"] for candidate in task["candidates"]]
        entity = min(shown, key=int) if random.random() < 0.9 else random.choice(shown)
        answer = {"task": task["id"], "outcome": "entity", "entity": entity}
        self._state = self._http.call(f"{self._calls}/answers", answer)
        return True


def measure(study: Study, options: argparse.Namespace) -> dict[str, float]:
    towns = ({"id": str(n), "name": f"Town {n}", "description": f"Harbour {n}"} for n in range(ENTITIES))
    study.run("load", "--kb", study.file("kb.jsonl", towns))
    settings = [f"min_answers={OVERLAP}", f"max_answers={OVERLAP}", *options.set]
    study.run("configure", "pace_checks=false", "auto_train=false", *settings)
    documents = study.file("documents.jsonl", invented_documents(options.tasks))
    figures = {"loaded a second": options.tasks / study.seconds("load", "--documents", documents)}
    export = ["export", "--out", study.folder / "export.jsonl"]
    with study.serving(options.processes), ExitStack() as stack:
        code = study.run("invite").split("/")[-1].strip()
        workers = [Worker(study, code, stack) for _ in range(options.workers)]
        if options.during == "load":
            more = study.file("more.jsonl", invented_documents(LOADED_MEANWHILE, "more-"))
            stack.enter_context(study.repeating("load", "--documents", more))
        elif options.during:
            stack.enter_context(study.repeating(*(export if options.during == "export" else ["train"])))
        figures |= run_crowd(workers, options.seconds, options.think)
    if not options.during:
        figures["exported a second"] = options.tasks / study.seconds(*export)
    return figures


def show(name: str, figures: dict[str, float]) -> None:
    print(name, *(f"{what} {figure:,.1f}" for what, figure in figures.items()), sep=" | ", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, default=20_000)
    parser.add_argument("--workers", type=int, default=16)
    parser.add_argument("--seconds", type=float, default=20)
    parser.add_argument("--think", type=float, default=0, help="a worker's mean seconds on a task")
    parser.add_argument("--processes", type=int, default=1)
    parser.add_argument("--set", nargs="+", default=[], metavar="KEY=VALUE", help="the project's settings")
    parser.add_argument("--during", choices=["load", "export", "train"], help="a command to keep running")
    parser.add_argument("--label-studio", type=Path, metavar="VENV", help="where it is installed")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        show("Crowdlink", measure(Study(Path(folder)), options))
    if options.label_studio:
        from benchmarks import label_studio

        documents = invented_documents(options.tasks)
        show(
            "Label Studio",
            label_studio.measure(options.label_studio, documents, options.workers, options.seconds),
        )


if __name__ == "__main__":
    main()
