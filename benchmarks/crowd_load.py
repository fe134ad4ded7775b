"""Simulated workers who answer over HTTP as fast as they may, and what they measure."""

import http.client
import json
import random
import socket
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from statistics import quantiles
from typing import Any

OVERLAP, CANDIDATES = 3, 5
# Answers one task. False if the worker had none to answer.
Turn = Callable[[], bool]


class Connection:
    def __init__(self, port: int, headers: dict[str, str], *, reused: bool = True) -> None:
        self.headers, self._reused = {"Content-Type": "application/json", **headers}, reused
        self._http = http.client.HTTPConnection("127.0.0.1", port, timeout=600)

    def call(self, path: str, body: object = None) -> Any:
        self._http.request(
            "GET" if body is None else "POST",
            path,
            None if body is None else json.dumps(body).encode(),
            self.headers,
        )
        reply = self._http.getresponse()
        content = reply.read()
        if not self._reused:
            self._http.close()
        if reply.status >= 400:
            raise http.client.HTTPException(f"{path}: {reply.status} {content[:200]!r}")
        return json.loads(content)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_for(port: int) -> None:
    """Until the server replies with anything at all."""
    deadline = time.monotonic() + 300
    while time.monotonic() < deadline:
        try:
            probe = http.client.HTTPConnection("127.0.0.1", port)
            probe.request("GET", "/healthz")
            probe.getresponse()
            return
        except OSError:
            time.sleep(0.1)
    raise SystemExit("The server did not start.")


def run_crowd(turns: Sequence[Turn], seconds: float, think: float) -> dict[str, float]:
    start = time.monotonic()

    def work(turn: Turn) -> list[float | None]:
        times: list[float | None] = []
        while time.monotonic() + (pause := random.uniform(0, 2 * think)) < start + seconds:
            time.sleep(pause)
            began = time.monotonic()
            try:
                if not turn():
                    break
                times.append(time.monotonic() - began)
            except (OSError, http.client.HTTPException):
                times.append(None)
        return times

    with ThreadPoolExecutor(len(turns)) as pool:
        outcomes = [outcome for times in pool.map(work, turns) for outcome in times]
    times = [outcome for outcome in outcomes if outcome is not None]
    cuts = quantiles(times, n=100)
    return {
        "answers a second": len(times) / (time.monotonic() - start),
        "median ms": 1000 * cuts[49],
        "p95 ms": 1000 * cuts[94],
        "failed": len(outcomes) - len(times),
    }
