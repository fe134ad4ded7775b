"""The charts of a study's history, and of its forecast."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from django.utils import timezone

from annotation.models import Project
from annotation.queries.progress import Progress
from learning.models import Forecast, Report, Run
from learning.plotting import Chart, Point, share

UNITS = {unit.title(): timedelta(**{unit: 1}) for unit in ("days", "hours", "minutes", "seconds")}
EARLY = 0.05  # of the links so far; before these, answers per link are huge and would flatten the line
BUDGET_IN_SIGHT = 3  # times the spend; a budget beyond it would flatten the line


def history(
    project: Project, now: Progress, reports: Sequence[Report], runs: Sequence[Run], left: timedelta | None
) -> list[Chart]:
    """Reports and runs come oldest first."""
    return [
        Chart(
            "Answers per link",
            "Answers",
            [(r.answers, r.answers / r.settled) for r in reports if r.settled > EARLY * now.settled],
            "All answers so far, over the mentions settled.",
            from_zero=True,
        ),
        Chart(
            "Estimated accuracy",
            "Answers",
            [(r.answers, r.accuracy) for r in reports],
            "Shaded: the 90% interval. Dashed: the target.",
            share,
            band=[(r.answers, r.high) for r in reports] + [(r.answers, r.low) for r in reversed(reports)],
            dashed=[(r.answers, project.target_accuracy) for r in reports],
        ),
        Chart(
            "The linker across runs",
            "Run",
            [(r.number, score) for r in runs if (score := r.metrics.get("held_out_accuracy")) is not None],
            "Agreement with labels held out of its training.",
            share,
            empty="Drawn once a run has labels to be measured on.",
        ),
        *_over_time(project, now, reports, left),
        Chart(
            "Agreement",
            "Answers",
            [(r.answers, r.raw_agreement) for r in reports if r.raw_agreement is not None],
            "Of two answers on the same mention.",
            share,
            empty="Drawn once mentions have two answers.",
        ),
    ]


def _over_time(
    project: Project, now: Progress, reports: Sequence[Report], left: timedelta | None
) -> list[Chart]:
    # The latest report is rewritten long after a study has ended, which would stretch the axis.
    last_answer = project.answers.order_by("-id").values_list("created", flat=True).first() or timezone.now()
    times = [min(report.updated, last_answer) for report in reports]
    start = min(times, default=last_answer)
    span = last_answer + (left or timedelta()) - start
    name, unit = next((pair for pair in UNITS.items() if span >= 3 * pair[1]), ("Seconds", UNITS["Seconds"]))

    def at(time: datetime) -> float:
        return (time - start) / unit

    price = float(project.pay_per_answer) or 1
    settled = [(at(time), report.settled) for time, report in zip(times, reports, strict=True)]
    spent = [(at(time), report.answers * price) for time, report in zip(times, reports, strict=True)]
    limit = project.answer_limit
    ahead: list[Point] = []
    if left and settled:
        reachable = now.with_workers
        if limit is not None and now.answers_per_link:
            reachable = min(reachable, round((limit - now.answers) / now.answers_per_link))
        ahead = [settled[-1], (at(last_answer + left), now.settled + reachable)]
    budget = (
        [(x, limit * price) for x, _ in spent] if limit and limit <= BUDGET_IN_SIGHT * now.answers else []
    )
    return [
        Chart(
            "Mentions settled",
            name,
            settled,
            "Dashed: the time left at this pace." if ahead else "",
            dashed=ahead,
            from_zero=True,
            whole_x=False,
        ),
        Chart(
            f"Spend in {project.currency}" if project.pay_per_answer else "Answers given",
            name,
            spent,
            "Dashed: the budget." if budget else "",
            dashed=budget,
            from_zero=True,
            whole_x=False,
        ),
    ]


def forecast_chart(forecast: Forecast) -> Chart:
    return Chart(
        "Accuracy for the answers paid",
        "Answers per mention",
        forecast.curve,
        "Solid: Crowdlink. Dashed: a plain majority vote of the same simulated workers.",
        share,
        dashed=forecast.majority,
        whole_x=False,
    )
