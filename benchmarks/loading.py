"""How fast `load` takes mentions with given candidates, and how long a worker waits meanwhile.

python -m benchmarks.loading FOLDER [--mentions 100000] [--per-document 10] [--answers 0] [--worker]

FOLDER becomes an installation of its own, on SQLite, and must be new. The time is that of the whole command,
from its start until the tasks are ready. Each mention has five candidates from a KB of 5,000 entities.
With --worker, one worker answers five times a second in the same project.
"""

import argparse
import os
import random
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median, quantiles
from typing import Any

import msgspec

from benchmarks.installation import set_up

ENTITIES, CANDIDATES, WORKERS = 5000, 5, 200
SENTENCE = "Officials said on Monday that the talks with Place {:04d} would go on next week. "
NAME = slice(SENTENCE.index("Place"), SENTENCE.index("Place") + len("Place 0000"))
MANAGE = [sys.executable, str(Path(__file__).parents[1] / "manage.py")]
SLUG = "loading"
PAUSE = 0.2


def documents(prefix: str, mentions: int, per_document: int) -> Iterator[dict[str, Any]]:
    rng = random.Random(0)
    for number in range(mentions // per_document):
        text, marked = "", []
        for _ in range(per_document):
            ids = rng.sample(range(ENTITIES), CANDIDATES)
            candidates = [{"id": f"E{id}", "prior": 0.5 / rank**2} for rank, id in enumerate(ids, 1)]
            marked.append(
                {"start": len(text) + NAME.start, "end": len(text) + NAME.stop, "candidates": candidates}
            )
            text += SENTENCE.format(ids[0])
        yield {"id": f"{prefix}{number}", "text": text, "mentions": marked}


def answers(rows: Iterator[dict[str, Any]], each: int) -> Iterator[str]:
    rng = random.Random(0)
    yield "worker,document,start,end,candidates,choice\n"
    for row in rows:
        for mention in row["mentions"]:
            ids = [candidate["id"] for candidate in mention["candidates"]]
            for worker in rng.sample(range(WORKERS), each):
                choice = ids[0] if rng.random() < 0.8 else rng.choice(ids)
                yield f"{worker},{row['id']},{mention['start']},{mention['end']},{'|'.join(ids)},{choice}\n"


def write(path: Path, rows: Iterator[dict[str, Any]]) -> Path:
    with path.open("wb") as out:
        out.writelines(msgspec.json.encode(row) + b"\n" for row in rows)
    return path


def waits(running: int) -> list[float]:
    """The seconds that each answer takes, until the process has ended."""
    from annotation.actions import turns
    from annotation.actions.answering import Choice
    from annotation.actions.workers import join
    from annotation.models import Project
    from annotation.records import Outcome

    turn, found = turns.next_task(join(Project.objects.get(slug=SLUG))[0].pk), []
    while not os.waitid(os.P_PID, running, os.WEXITED | os.WNOHANG | os.WNOWAIT):
        task, start = turn.tasks[0], time.perf_counter()
        turn = turns.answer_task(task.worker_id, task.pk, Choice(Outcome.ENTITY, task.shown[0]), more=True)
        found.append(time.perf_counter() - start)
        time.sleep(PAUSE)
    return found


def timed(what: str, count: int, *words: object, worker: bool) -> None:
    start = time.perf_counter()
    running = os.posix_spawn(MANAGE[0], [*MANAGE, "load", SLUG, *map(str, words)], os.environ)
    waited = waits(running) if worker else []
    _, status, usage = os.wait4(running, 0)
    if status:
        sys.exit("The load failed.")
    wall, cpu = time.perf_counter() - start, usage.ru_utime + usage.ru_stime
    print(
        f"{count:,} {what} | {wall:.1f} s, {count / wall:,.0f} a second | "
        f"{cpu:.1f} CPU s, {count / cpu:,.0f} a CPU second | {usage.ru_maxrss / 1024:.0f} MB"
    )
    if len(waited) > 1:
        figures = median(waited), quantiles(waited, n=20, method="inclusive")[-1], max(waited)
        print("a worker's answer: median {:.3f} s | p95 {:.3f} s | longest {:.3f} s".format(*figures))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--mentions", type=int, default=100_000)
    parser.add_argument("--per-document", type=int, default=10)
    parser.add_argument("--answers", type=int, default=0, help="then import so many for each mention")
    parser.add_argument("--worker", action="store_true")
    args = parser.parse_args()
    folder = args.folder.resolve()
    folder.mkdir(parents=True)
    set_up(folder)

    kb = write(folder / "kb.jsonl", ({"id": f"E{n}", "name": f"Place {n:04d}"} for n in range(ENTITIES)))
    first = write(folder / "first.jsonl", documents("first", 3000 if args.worker else 10, 10))
    for words in (
        ["load", SLUG, "--kb", kb, "--documents", first],
        ["configure", SLUG, "auto_train=false", "pace_checks=false", "quality_control=off"],
    ):
        subprocess.run([*MANAGE, *words], check=True, stdout=subprocess.DEVNULL)
    corpus = write(folder / "documents.jsonl", documents("d", args.mentions, args.per_document))
    timed("mentions", args.mentions, "--documents", corpus, worker=args.worker)
    if args.answers:
        with (table := folder / "answers.csv").open("w") as out:
            out.writelines(answers(documents("d", args.mentions, args.per_document), args.answers))
        timed("answers", args.mentions * args.answers, "--answers", table, worker=args.worker)


if __name__ == "__main__":
    main()
