"""A project's workers as its members see them."""

from dataclasses import dataclass
from functools import cached_property
from statistics import median

from django.db.models import Count, F, QuerySet

from annotation.consensus import Reliability
from annotation.models import Answer, Project, Worker
from annotation.prepared import prepared
from annotation.queries.browsing import Page

PAGE = 50
PACE_ANSWERS = 50
MOST_RANKED = 1000  # reliability is computed, not stored, so only the busiest workers are ranked by it
ORDERS = {
    "answers": "Most answers",
    "recent": "Last active",
    "least": "Least reliable",
    "most": "Most reliable",
}


@prepared
def _latest_seconds(worker_id: int) -> QuerySet[Answer, tuple[float]]:
    return Answer.objects.filter(worker=worker_id).order_by("-id").values_list("seconds")[:PACE_ANSWERS]


@dataclass
class Profile:
    worker: Worker

    @cached_property
    def reliability(self) -> Reliability:
        return self.worker.reliability

    @cached_property
    def pace(self) -> float | None:
        """The median seconds of the latest answers."""
        seconds = [seconds for (seconds,) in _latest_seconds(self.worker.pk) if seconds]
        return median(seconds) if seconds else None

    @property
    def why(self) -> str:
        """What led to the worker's status."""
        worker, status = self.worker, Worker.Status
        if worker.status == status.CARELESS:
            return (
                f"The chance that their answers carry no information is {self.reliability.careless:.0%}. "
                f"Most likely this worker {self.reliability.habit}."
            )
        if worker.status == status.TOO_FAST:
            return (
                f"{worker.hasty:,} of {worker.credited:,} answers came too fast for anyone to read the task."
            )
        return {
            status.TRUSTED.value: "An owner let them back in, so only an owner can stop them again.",
            status.BLOCKED.value: "An owner blocked them. Their answers do not count, and stay credited.",
            status.WITHDRAWN.value: "They withdrew their consent. Their answers do not count.",
        }.get(worker.status, "")


def shown_answers(project: Project, answers: QuerySet[Answer]) -> QuerySet[Answer]:
    """Nobody sees those of a worker who withdrew their consent."""
    return answers.exclude(worker__in=project.workers.filter(status=Worker.Status.WITHDRAWN))


def head_count(project: Project) -> dict[str, int]:
    by_status = dict(project.workers.values_list("status").annotate(n=Count("*")))
    working = sum(by_status.get(status, 0) for status in Worker.WORKING)
    return {"working": working, "stopped": sum(by_status.values()) - working}


def roster(project: Project, show: str, order: str, skip: int) -> Page[Profile]:
    """`show` is "working", "stopped" or empty. Orders shift with every answer, so pages go by position."""
    workers: QuerySet[Worker] = project.workers.defer("consented_to").order_by("-credited", "-imported", "id")
    if show:
        workers = (workers.filter if show == "working" else workers.exclude)(status__in=Worker.WORKING)
    if order == "recent":
        workers = workers.order_by(F("last_answered").desc(nulls_last=True), "id")
    if order in ("least", "most"):
        ranked = list(map(Profile, workers.exclude(credited=0, imported=0)[:MOST_RANKED]))
        ranked.sort(key=lambda profile: profile.reliability.accuracy, reverse=order == "most")
        found = ranked[skip : skip + PAGE + 1]
    else:
        found = list(map(Profile, workers[skip : skip + PAGE + 1]))
    return Page(found[:PAGE], skip + PAGE if len(found) > PAGE else None)
