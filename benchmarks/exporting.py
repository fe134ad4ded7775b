"""How quickly, and in how much memory, a large project is exported.

python -m benchmarks.exporting FOLDER [--size 1000000] [--formats jsonl csv ...] [--answering]

FOLDER becomes an installation of its own, on SQLite, and is used again if it is there. Each export is the
whole command in a process of its own, start-up included, on a project whose answers have been weighed. The
archive is also imported. --answering times a worker's answers before and during one more export.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import quantiles
from typing import TYPE_CHECKING

from benchmarks.installation import set_up

if TYPE_CHECKING:
    from annotation.models import Project

SLUG = "large"
MANAGE = [sys.executable, str(Path(__file__).parents[1] / "manage.py")]
IDLE_SECONDS, THINKING_SECONDS = 5, 0.05


def measure(name: str, mentions: int, file: Path, *words: object, **env: str) -> None:
    start = time.perf_counter()
    command = subprocess.Popen([*MANAGE, *map(str, words)], env=os.environ | env, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(command.pid, 0)
    wall, cpu = time.perf_counter() - start, usage.ru_utime + usage.ru_stime
    if status:
        raise SystemExit(f"{name} failed.")
    cells = f"{wall:.1f} | {cpu:.1f} | {mentions / wall:,.0f} | {mentions / cpu:,.0f}"
    print(f"{name} | {cells} | {usage.ru_maxrss / 1024:.0f} | {file.stat().st_size / 2**20:.0f}", flush=True)


def time_answers(project: "Project", name: str, going_on: Callable[[], bool]) -> None:
    from annotation.actions import turns
    from annotation.actions.answering import Choice
    from annotation.actions.workers import join
    from annotation.records import Outcome

    turn, times = turns.next_task(join(project)[0].pk), []
    while going_on():
        task, start = turn.tasks[0], time.perf_counter()
        turn = turns.answer_task(task.worker_id, task.pk, Choice(Outcome.ENTITY, task.shown[0]), more=True)
        times.append(1000 * (time.perf_counter() - start))
        time.sleep(THINKING_SECONDS)
    cuts = quantiles(times, n=20)
    print(f"{len(times)} answers {name}: median {cuts[9]:.0f} ms, p95 {cuts[18]:.0f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--size", type=int, default=1_000_000, help="mentions, and as many answers")
    parser.add_argument("--formats", nargs="*", help="default: all")
    parser.add_argument("--answering", action="store_true")
    args = parser.parse_args()
    set_up(args.folder)
    from annotation.actions.exporting import formats
    from annotation.management.base import migrate
    from annotation.models import Project
    from annotation.models.paying import ProlificStudy
    from annotation.queries.progress import last_answer_id

    migrate()
    if not Project.objects.filter(slug=SLUG).exists():
        # In a process of its own, as an export's peak memory would start from that of this one.
        build = f"from benchmarks.large_project import build; build({SLUG!r}, {args.size})"
        start = f"from benchmarks.installation import set_up; set_up({str(args.folder)!r})"
        subprocess.run([sys.executable, "-c", f"{start}; {build}"], check=True)
    project = Project.objects.get(slug=SLUG)
    project.settled_answer, project.settled_evidence = last_answer_id(project), project.evidence_version
    project.pace_checks, project.quality_control = False, "off"
    project.save()

    mentions = project.mentions.count()
    print("format | wall s | CPU s | mentions a second | a CPU second | peak MB | file MB")
    with tempfile.TemporaryDirectory(dir=args.folder) as folder:
        out = Path(folder, "out.zip")
        for name in formats() if args.formats is None else args.formats:
            measure(name, mentions, out, "export", SLUG, "--format", name, "--out", out)
            if name == "archive":
                measure("import", mentions, out, "import", out, CROWDLINK_DATA=f"{folder}/elsewhere")
        if args.answering:
            ProlificStudy.objects.all().delete()  # it would turn our worker away
            until = time.monotonic() + IDLE_SECONDS
            time_answers(project, "before", lambda: time.monotonic() < until)
            with subprocess.Popen([*MANAGE, "export", SLUG, "--out", out]) as export:
                time_answers(project, "during an export", lambda: export.poll() is None)


if __name__ == "__main__":
    main()
