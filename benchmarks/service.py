"""How long the linking service takes for a paragraph, once it is warm.

python -m benchmarks.service FOLDER KB TRAIN TEXTS [--documents 20] [--calls 30]

FOLDER becomes an installation of its own, trained on the first documents of TRAIN, and is used again if it is
there. The paragraphs are the openings of the documents in TEXTS, each sent once. Requests pass through all of
Django in this process, and through the socket to the helper process. It reads Linux's /proc.
"""

import argparse
import os
import resource
import secrets
import tempfile
import time
from itertools import islice
from pathlib import Path
from statistics import median
from typing import Any

from annotation.formats import read_documents, write_documents
from annotation.records import Document
from benchmarks.installation import set_up

SLUG = "served"
PARAGRAPH = 600  # characters


def first_documents(path: Path, count: int) -> list[Document]:
    with path.open("rb") as stream:
        return list(islice(read_documents(stream, path.name), count))


def build(kb: Path, documents: list[Document]) -> None:
    from django.core.management import call_command

    with tempfile.NamedTemporaryFile(suffix=".jsonl") as file:
        write_documents(file.file, [(d, [{}] * len(d.mentions or ())) for d in documents])
        file.flush()
        call_command("load", SLUG, "--kb", kb, "--documents", file.name)
    call_command("train", SLUG)


def helper_use() -> tuple[float, float]:
    """Seconds of CPU, and megabytes, of this process's children."""
    pids = [pid for path in Path("/proc/self/task").glob("*/children") for pid in path.read_text().split()]
    rows = [Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split() for pid in pids]
    ticks, pages = sum(int(row[11]) + int(row[12]) for row in rows), sum(int(row[21]) for row in rows)
    return ticks / os.sysconf("SC_CLK_TCK"), pages * resource.getpagesize() / 2**20


def measure(documents: list[Document]) -> None:
    from django.test import Client

    from annotation.actions.accounts import OPERATOR, account
    from annotation.actions.tokens import create_token

    token = create_token(account(OPERATOR), "link", days=1)
    client = Client(headers={"host": "localhost", "authorization": f"Bearer {token}"})

    def timed(body: dict[str, Any]) -> tuple[float, float, int]:
        wall, cpu = time.perf_counter(), time.process_time() + helper_use()[0]
        while (
            reply := client.post(f"/api/v1/projects/{SLUG}/link", body, "application/json")
        ).status_code == 503:
            pass
        mentions = len(reply.json()["mentions"])
        return time.perf_counter() - wall, time.process_time() + helper_use()[0] - cpu, mentions

    def body(document: Document, spans: bool) -> dict[str, Any]:
        text = f"{document.text[:PARAGRAPH]} {secrets.token_hex(2)}"  # never in the encoder's cache
        given = [{"start": m.start, "end": m.end} for m in document.mentions or () if m.end <= PARAGRAPH]
        return {"text": text} | ({"mentions": given} if spans else {})

    print("first call: {:.1f} s, {:.1f} s of CPU".format(*timed(body(documents[0], False))))
    for spans in (True, False):
        wall, cpu, mentions = zip(*(timed(body(d, spans)) for d in documents[1 + spans :: 2]), strict=True)
        print(
            f"{'with' if spans else 'without'} spans: {median(mentions):.0f} mentions; "
            f"median {median(wall):.2f} s, "
            f"{median(cpu):.2f} s of CPU; most {max(wall):.2f} s, {max(cpu):.2f} s of CPU"
        )
    own = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"memory: helper {helper_use()[1]:.0f} MB, this process at most {own:.0f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for name in ("folder", "kb", "train", "texts"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--documents", type=int, default=20, help="to train on")
    parser.add_argument("--calls", type=int, default=30)
    options = parser.parse_args()
    is_new = not options.folder.exists()
    set_up(options.folder)
    if is_new:
        build(options.kb, first_documents(options.train, options.documents))
        print("Built. Run it again to measure, so that this process has not loaded torch.")
    else:
        measure(first_documents(options.texts, 1 + options.calls))


if __name__ == "__main__":
    main()
