"""How far a study has come."""

from collections import Counter
from dataclasses import dataclass
from datetime import timedelta
from decimal import Decimal

from django.db.models import Count, F, QuerySet, Sum
from django.utils import timezone

from annotation.models import Project, Source, Task, Worker
from annotation.prepared import prepared

PACE_ANSWERS, LEAST_PACE_ANSWERS = 300, 5
PACE_WINDOW, IDLE = timedelta(minutes=30), timedelta(minutes=5)


@dataclass(frozen=True)
class Progress:
    sources: Counter[str]  # mentions by who settled them
    in_review: int
    stuck: int  # open, and waiting for a reviewer instead of workers
    answers: int  # credited
    spent: Decimal

    @property
    def mentions(self) -> int:
        """Those that the study is to link, so gold aside."""
        return self.sources.total() - self.sources[Source.GOLD]

    @property
    def settled(self) -> int:
        return self.mentions - self.sources[Source.OPEN]

    @property
    def with_workers(self) -> int:
        return self.sources[Source.OPEN] - self.stuck

    @property
    def answers_per_link(self) -> float | None:
        return self.answers / self.settled if self.settled else None


def progress(project: Project) -> Progress:
    """Counts ranges of one index, which takes half the time that grouping by it does."""
    sources = Counter({source: project.mentions.filter(source=source).count() for source in Source.values})
    in_review = project.mentions.filter(source__in=Source.values, concern__gt="").count()
    stuck = project.mentions.filter(source=Source.OPEN, concern__gt="").count()
    return Progress(sources, in_review, stuck, *paid(project))


def answers_a_second(project: Project) -> float:
    """The crowd's pace of late; 0 when nobody is working."""
    now = timezone.now()
    latest = project.answers.order_by("-id").values_list("created", "credited")[:PACE_ANSWERS]
    recent = [created for created, credited in latest if credited and now - created < PACE_WINDOW]
    if len(recent) < LEAST_PACE_ANSWERS or now - recent[0] > IDLE:
        return 0
    return (len(recent) - 1) / max(1, (now - recent[-1]).total_seconds())


def wants_answers(project: Project) -> bool:
    """Whether any mention waits for a worker, or is with one."""
    queue = project.mentions.filter(wanted__gt=F("held"), hard__in=[False, True])  # picks SQLite's index
    return queue.exists() or project.tasks.filter(state=Task.State.HELD).exists()


def paid(project: Project) -> tuple[int, Decimal]:
    """The answers that are credited, and what they cost."""
    return _total(_credited_by_rate(project.pk))


@prepared
def _credited_by_rate(project_id: int) -> QuerySet[Worker, tuple[Decimal, int]]:
    return Worker.objects.filter(project=project_id).values_list("pay").annotate(Sum("credited"))


@prepared
def _held_by_rate(project_id: int) -> QuerySet[Task, tuple[Decimal, int]]:
    held = Task.objects.filter(project=project_id, state=Task.State.HELD)
    return held.values_list("worker__pay").annotate(n=Count("*"))


def _total(by_rate: list[tuple[Decimal, int]]) -> tuple[int, Decimal]:
    return sum(count for _, count in by_rate), sum((pay * count for pay, count in by_rate), Decimal(0))


def given_answers(project: Project) -> int:
    """Credited or imported."""
    return project.workers.aggregate(n=Sum(F("credited") + F("imported"), default=0))["n"]


def answered_documents(project: Project) -> dict[int, int]:
    """How many answers each has, by id."""
    return dict(project.answers.values_list("mention__document").annotate(n=Count("*")))


def committed(project: Project) -> tuple[int, Decimal]:
    """Answers and money, given or under lease."""
    # Leases first: one that is answered between the two queries is then counted twice, not missed.
    return _total(_held_by_rate(project.pk) + _credited_by_rate(project.pk))


def within_budget(project: Project, pay: Decimal) -> bool:
    """Whether one more answer at this pay is covered."""
    if project.answer_limit is None:
        return True
    answers, money = committed(project)
    return (project.budget_answers is None or answers < project.budget_answers) and (
        project.budget_money is None or money + pay <= project.budget_money
    )


def last_answer_id(project: Project) -> int:
    return project.answers.order_by("-id").values_list("id", flat=True).first() or 0


def has_new_evidence(project: Project) -> bool:
    """Whether anything has happened that the last `settle` job did not see."""
    return project.evidence_version != project.settled_evidence or (
        last_answer_id(project) > project.settled_answer
    )
