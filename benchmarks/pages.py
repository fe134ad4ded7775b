"""How long every members' page and API call takes on a project of a million mentions and a million answers.

python -m benchmarks.pages FOLDER [--size 1000000] [--only WORD]

FOLDER becomes an installation of its own, on SQLite, and is used again if it is there. Requests pass through
all of Django in this process, with no socket. Filters pick the commonest name and the busiest worker.
"""

import argparse
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from typing import TYPE_CHECKING, Any

from benchmarks.installation import set_up

if TYPE_CHECKING:
    from annotation.models import Project

SLUG = "large"
BUDGET_MS = 300
REPEATS = 5


def pages(project: "Project") -> list[str]:
    from annotation.queries.browsing import named

    name = project.kb.entities.get(key="E0").name.split()[0].lower()
    common = named(project, name).filter(source="open")
    in_long, in_short = common.first(), common.last()
    last = project.documents.latest("id").pk
    filters = [
        *(f"after={last - 30}", "state=open", "state=review", "state=waiting", "confidence=under-60"),
        *(
            "state=gold&confidence=under-60",
            "state=crowd&after=0.99_1",
            "entity=E0",
            "entity=E0&state=waiting",
        ),
        *("worker=W1", "worker=W1&state=review&entity=E1", f"q={name}", f"q={name}&state=review"),
        f"q={name}&worker=W1&entity=E0&confidence=under-95&state=open",
    ]
    return [
        *("", "/jobs", "/export", "/upload", "/pay", "/members", "/settings", "/preview"),
        *("/start/task", "/start/plan", "/documents"),
        *(f"/documents?{query}" for query in filters),
        *(f"/documents/{last}", "/documents/1?from=200000", f"/documents/1?mention={in_long.pk}"),
        *("/entities", "/entities?q=b", f"/entities?q={name}", "/entities?added", "/entities/show?id=E0"),
        *("/workers", "/workers?order=least", "/workers?order=recent&after=1900", "/workers?show=stopped"),
        *("/workers/1", "/workers/1?show=comments", "/workers/1?show=failed", "/workers/messages"),
        *("/runs", "/runs/1", "/review", "/review?kind=disagreement&after=0.99_1", "/review/search?q=b"),
        *(f"/review?mention={in_long.pk}", f"/review?mention={in_short.pk}"),
        *("/review/proposals", "/review/sample"),
    ]


def calls(project: "Project") -> list[str]:
    """Late pages are asked for at their largest."""
    name = project.kb.entities.get(key="E0").name.split()[0].lower()
    mention, answer = project.mentions.latest("id").pk, project.answers.latest("id").pk
    document, entity = project.documents.latest("id").pk, project.kb.entities.latest("id").pk
    gold = project.mentions.filter(source="gold").latest("id")
    ends = {"mentions": mention, "workers/answers": answer, "documents": document, "entities": entity}
    filters = [
        *("", "document=1", "document=1&cursor=9000", "source=open", "concern=tie", "under=0.6", "nil=true"),
        *("at_least=0&limit=1000", "source=crowd&cursor=0.99_1", f"at_least=0&cursor=1.0_{gold.pk}"),
        *("entity=E0", f"name={name}", "worker=1", "worker=1&source=review&entity=E1"),
    ]
    return [
        *("", "settings", "progress", "reports", "forecast", "jobs", "runs", "runs/1", "preview", "kb"),
        *(f"{rows}?cursor={last - 1500}&limit=1000" for rows, last in ends.items()),
        *(f"mentions?{query}" for query in filters),
        *("mentions/1", f"mentions/{mention}", "documents", "documents/1", "documents?key=d1"),
        *("entities?added=true", "entities/search?q=b", "entities/show?id=E0"),
        *("workers", "workers?limit=1000", "workers/1", "workers/messages?handled=false", "workers/answers"),
        *("workers/answers?worker=1", "workers/answers?worker=1999", "workers/answers?mention=1"),
        *("review", "review?concern=disagreement&cursor=0.99_1", "review/proposals", "review/sample"),
        *("review/steps", "members", "invitations", "worker-links", "exports", "releases"),
        *("pay", "pay/earnings?limit=1000", "pay/participants?limit=1000"),
    ]


def timed(request: Callable[[], Any]) -> tuple[float, float]:
    """Milliseconds on the clock, and of CPU."""
    wall, cpu = time.perf_counter(), time.process_time()
    response = request()
    if response.status_code not in (200, 302):
        raise SystemExit(f"{response.request['PATH_INFO']} answered {response.status_code}.")
    return 1000 * (time.perf_counter() - wall), 1000 * (time.process_time() - cpu)


def measure(only: str) -> None:
    from django.contrib.auth.models import User
    from django.test import Client

    from annotation.actions.tokens import create_token
    from annotation.models import Project

    project = Project.objects.get(slug=SLUG)
    user = User.objects.get_or_create(username="benchmark", is_superuser=True)[0]
    user.api_tokens.all().delete()
    client = Client(headers={"host": "localhost", "authorization": f"Bearer {create_token(user, 'write')}"})
    client.force_login(user)
    timed(lambda: client.get("/account"))  # imports the views
    print(f"{project.mentions.count():,} mentions, {project.answers.count():,} answers; times in ms")
    print(f"{'first':>6} {'median':>7} {'CPU':>5}  page")
    medians = {}

    def row(label: str, times: list[tuple[float, float]]) -> None:
        medians[label], cpu = map(median, zip(*times[1:], strict=True))
        print(f"{times[0][0]:6.0f} {medians[label]:7.0f} {cpu:5.0f}  {label}", flush=True)

    base = project.get_absolute_url()
    addresses = ["/", *(base + page for page in pages(project))]
    addresses += [f"/api/v1{base}/{call}".rstrip("/") for call in calls(project)]
    for path in addresses:
        if only in path:
            row(path, [timed(partial(client.get, path)) for _ in range(1 + REPEATS)])
    over = [path for path, wall in medians.items() if wall > BUDGET_MS]
    print(f"Over {BUDGET_MS} ms: {', '.join(over) or 'none'}")

    mention = project.mentions.filter(entity="E0", source="open", concern="tie").latest("id")
    for scope in ("mention", "everywhere") if only in f"{base}/review" else ():
        decide = partial(
            client.post, f"{base}/review/mentions/{mention.pk}/decide", {"entity": "E1", "scope": scope}
        )
        times = []
        for _ in range(1 + REPEATS):
            times.append(timed(decide))
            client.post(f"{base}/review/undo/{project.reviews.latest('id').pk}")
        row(f"a reviewer's decision, with the scope {scope}", times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--size", type=int, default=1_000_000, help="mentions, and answers")
    parser.add_argument("--only", default="", help="time the pages whose address holds this")
    options = parser.parse_args()
    is_new = not options.folder.exists()
    set_up(options.folder)
    if is_new:
        from benchmarks.large_project import build

        start = time.process_time()
        build(SLUG, options.size)
        print(f"Built in {time.process_time() - start:.0f} s of CPU")
    measure(options.only)


if __name__ == "__main__":
    main()
