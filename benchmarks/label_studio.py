"""Label Studio doing the same work, on its default SQLite, with its telemetry off."""

import os
import secrets
import subprocess
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import requests

from benchmarks.crowd_load import OVERLAP, Connection, free_port, run_crowd, wait_for

FORM = """<View><Text name="text" value="$text"/>
<Choices name="entity" toName="text" value="$candidates" required="true"/></View>"""
IMPORTED_AT_ONCE = 5000
OFF = ("COLLECT_ANALYTICS", "LATEST_VERSION_CHECK")
# It would look for a Redis on this machine, which it does not need.
SETTINGS = """from core.settings.base import *
RQ_QUEUES.update({name: {"UNIX_SOCKET_PATH": BASE_DATA_DIR + "/none", "DB": 0} for name in RQ_QUEUES})
from label_studio.core.settings.label_studio import *
"""


def measure(venv: Path, documents: Iterable[Any], workers: int, seconds: float) -> dict[str, float]:
    """`documents` are in Crowdlink's format. Each mention becomes a task."""
    tasks = [
        {
            "text": document["text"][max(0, mention["start"] - 100) : mention["end"] + 100],
            "candidates": [{"value": candidate["id"]} for candidate in mention["candidates"]],
        }
        for document in documents
        for mention in document["mentions"]
    ]
    with _serving(venv) as port:
        owner, *crowd = (_sign_up(port) for _ in range(1 + workers))
        settings = {"title": "Benchmark", "label_config": FORM, "maximum_annotations": OVERLAP}
        project = f"/api/projects/{owner.call('/api/projects/', settings)['id']}"
        start = time.monotonic()
        for first in range(0, len(tasks), IMPORTED_AT_ONCE):
            owner.call(f"{project}/import", tasks[first : first + IMPORTED_AT_ONCE])
        figures = {"loaded a second": len(tasks) / (time.monotonic() - start)}
        figures |= run_crowd([partial(_answer, worker, project) for worker in crowd], seconds, 0)
        start = time.monotonic()
        owner.call(f"{project}/export?exportType=JSON&download_all_tasks=true")
        return figures | {"exported a second": len(tasks) / (time.monotonic() - start)}


def _answer(worker: Connection, project: str) -> bool:
    task = worker.call(f"{project}/next/")
    choice = {"choices": [task["data"]["candidates"][0]["value"]]}
    result = {"from_name": "entity", "to_name": "text", "type": "choices", "value": choice}
    worker.call(f"/api/tasks/{task['id']}/annotations/", {"result": [result]})
    return True


def _sign_up(port: int) -> Connection:
    session, page = requests.Session(), f"http://127.0.0.1:{port}/user/signup/"
    session.trust_env = False
    form = {"email": f"{secrets.token_hex(4)}@example.com", "password": secrets.token_hex(8)}
    form |= {"csrfmiddlewaretoken": session.get(page).cookies["csrftoken"], "how_find_us": "Search engine"}
    session.post(page, form, allow_redirects=False).raise_for_status()
    cookies = "; ".join(f"{name}={value}" for name, value in session.cookies.items())
    # Its server stalls for 40 ms on a connection that is kept open.
    return Connection(port, {"Cookie": cookies, "X-CSRFToken": session.cookies["csrftoken"]}, reused=False)


@contextmanager
def _serving(venv: Path) -> Iterator[int]:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "quiet.py").write_text(SETTINGS)
        env = dict.fromkeys(("HOME", "PYTHONPATH", "LABEL_STUDIO_BASE_DATA_DIR"), folder)
        env |= dict.fromkeys(OFF, "false") | dict.fromkeys(("SENTRY_DSN", "FRONTEND_SENTRY_DSN"), "")
        env |= {
            "FEATURE_FLAGS_OFFLINE": "true",
            "DJANGO_SETTINGS_MODULE": "quiet",
            "PATH": os.environ["PATH"],
        }
        port = free_port()
        words = ["start", "--no-browser", "--internal-host", "127.0.0.1", "--port", str(port)]
        program, hidden = venv.resolve() / "bin" / "label-studio", subprocess.DEVNULL
        with subprocess.Popen([program, *words], env=env, cwd=folder, stdout=hidden, stderr=hidden) as server:
            try:
                wait_for(port)
                yield port
            finally:
                server.kill()
