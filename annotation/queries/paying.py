"""What workers have earned, and at what rate."""

from collections import defaultdict
from decimal import ROUND_CEILING, Decimal
from statistics import median
from typing import NamedTuple

from django.db.models import QuerySet

from annotation.models import Project, Worker
from annotation.models.paying import Participant, ProlificStudy
from annotation.prolific import COMPLETION_URL
from annotation.queries.progress import paid

CENT = Decimal("0.01")
HOUR = 3600
PACE_ANSWERS = 3000  # the latest, so that the cost does not grow with the study
LEAST_PACE_ANSWERS = 5  # of one worker
LONGEST_SECONDS = 180  # a longer gap between two answers was a break


class Rate(NamedTuple):
    """Hourly pay for one kind of answer."""

    label: str
    per_answer: Decimal
    typical: Decimal  # of the median worker
    slowest: Decimal
    below_floor: int  # workers
    fair_per_answer: Decimal | None  # what would lift the median worker to the floor, if they are under it


class Payroll(NamedTuple):
    study: ProlificStudy | None
    answers: int  # credited
    total: Decimal
    pace: float | None  # the median worker's seconds for an answer
    paced_workers: int
    rates: list[Rate]
    due_people: int  # who are owed a bonus
    due_total: Decimal


def payroll(project: Project) -> Payroll:
    study, seconds = prolific_study(project), paces(project)
    due = bonuses(project, study) if study else []
    return Payroll(
        study,
        *paid(project),
        pace=median(seconds) if seconds else None,
        paced_workers=len(seconds),
        rates=hourly_rates(project, study, seconds),
        due_people=len(due),
        due_total=sum((total - participant.bonus_paid for participant, total in due), Decimal(0)),
    )


def prolific_study(project: Project) -> ProlificStudy | None:
    return ProlificStudy.objects.filter(project=project).first()


def completion(worker: Worker, *, left: bool) -> dict[str, str] | None:
    """The code of a participant with no task. Enough answers earn the full one, whatever the checks say."""
    study = ProlificStudy.objects.filter(project__participants__worker=worker).first()
    if study is None:
        return None
    if worker.credited >= study.answers_required:
        code = study.completed_code
    elif worker.stopped:
        code = study.stopped_code
    elif left:
        return None
    else:
        code = study.no_tasks_code
    return {"code": code, "url": COMPLETION_URL + code}


def earned(pay: Decimal, answers: int) -> Decimal:
    """Rounded in the worker's favour."""
    return (max(0, answers) * pay).quantize(CENT, ROUND_CEILING)


def bonuses(project: Project, study: ProlificStudy) -> list[tuple[Participant, Decimal]]:
    """Those who are owed more than has been marked as paid, each with their whole bonus."""
    beyond = participants(project).filter(worker__credited__gt=study.answers_required)
    totals = ((p, earned(p.worker.pay, p.worker.credited - study.answers_required)) for p in beyond)
    return [(participant, total) for participant, total in totals if total > participant.bonus_paid]


def participants(project: Project) -> QuerySet[Participant]:
    rows = project.participants.select_related("worker")
    return rows.defer("worker__consented_to", "worker__stored_standing").order_by("id")


def paces(project: Project) -> list[float]:
    """Seconds for an answer, for each worker lately. Stopped workers would flatter the hourly pay."""
    latest = project.answers.order_by("-id").values_list("worker", "worker__status", "seconds", "credited")
    times = defaultdict(list)
    for worker, status, seconds, credited in latest[:PACE_ANSWERS]:
        if credited and status in Worker.WORKING:
            times[worker].append(min(seconds, LONGEST_SECONDS))
    return [sum(own) / len(own) for own in times.values() if len(own) >= LEAST_PACE_ANSWERS and sum(own) > 0]


def hourly_rates(project: Project, study: ProlificStudy | None, seconds: list[float]) -> list[Rate]:
    if not seconds:
        return []
    prices = {"Answers": project.pay_per_answer}
    if study:
        prices = {"Answers within the reward": study.reward / study.answers_required}
        if project.pay_per_answer:
            prices["Answers for a bonus"] = project.pay_per_answer
    times, floor = [Decimal(s) for s in seconds], project.hourly_floor or Decimal(0)
    fair = (floor * median(times) / HOUR).quantize(Decimal("0.0001"), ROUND_CEILING)
    return [
        Rate(
            label,
            price,
            typical=price * HOUR / median(times),
            slowest=price * HOUR / max(times),
            below_floor=sum(price * HOUR < floor * time for time in times),
            fair_per_answer=fair if price < fair else None,
        )
        for label, price in prices.items()
    ]
