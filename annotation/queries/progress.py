"""How far a study has come."""

from collections import Counter
from dataclasses import dataclass
from decimal import Decimal

from django.db.models import Count, Sum

from annotation.models import Project, Source, Task


@dataclass(frozen=True)
class Progress:
    sources: Counter[str]  # mentions by who settled them
    in_review: int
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
    def answers_per_link(self) -> float | None:
        return self.answers / self.settled if self.settled else None


def progress(project: Project) -> Progress:
    sources: Counter[str] = Counter()
    in_review = 0
    for source, concern, count in project.mentions.values_list("source", "concern").annotate(n=Count("*")):
        sources[source] += count
        in_review += count if concern else 0
    answers = credited_answers(project)
    return Progress(sources, in_review, answers, answers * project.pay_per_answer)


def credited_answers(project: Project) -> int:
    return project.workers.aggregate(total=Sum("credited", default=0))["total"]


def within_budget(project: Project) -> bool:
    """Whether one more answer can be paid for, beside those under lease."""
    if project.answer_limit is None:
        return True
    # Leases first: one that is answered between the two queries is then counted twice, not missed.
    held = project.tasks.filter(state=Task.State.HELD).count()
    return held + credited_answers(project) < project.answer_limit


def last_answer_id(project: Project) -> int:
    return project.answers.order_by("-id").values_list("id", flat=True).first() or 0


def has_new_evidence(project: Project) -> bool:
    """Whether anything has happened that the last `settle` job did not see."""
    return project.evidence_version != project.settled_evidence or (
        last_answer_id(project) > project.settled_answer
    )
