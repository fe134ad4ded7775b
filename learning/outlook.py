"""Where a study stands against its target, and what it is likely to take from here."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Literal, NamedTuple

from annotation.models import Job, Project, Task
from annotation.models.projects import ASKING_SETTINGS
from annotation.queries.progress import (
    Progress,
    answers_a_second,
    has_new_evidence,
    progress,
    wants_answers,
    within_budget,
)
from learning.models import Forecast, Report

# The settings that change what a simulated crowd needs.
FORECAST_SETTINGS = [
    *ASKING_SETTINGS,
    *("quality_control", "qualification_tasks", "check_share", "blind_share", "candidates_shown"),
]


class Verdict(NamedTuple):
    tone: Literal["", "success", "warning"]
    headline: str
    advice: str = ""
    page: str = ""  # of the project, where the advice can be followed


def verdict(project: Project, now: Progress, report: Report | None) -> Verdict | None:
    """None while there is nothing to say but that the work goes on."""
    if not now.mentions or not project.launched:
        return None
    asking = wants_answers(project)
    idle = asking and not project.tasks.filter(state=Task.State.HELD).exists()
    if idle and not within_budget(project, project.pay_per_answer):
        return Verdict(
            "warning",
            f"The budget is spent{_shortfall(project, report)}.",
            "Some mentions still need answers, and keep their best guess until you raise it.",
            "settings",
        )
    if idle and now.answers and not (project.paused or project.archived):
        return Verdict(
            "",
            "Nobody is working, and some mentions still need answers.",
            "No worker gets a mention twice, so this may take new workers. Or lower the most answers, "
            "and review what is left.",
            "members",
        )
    if asking or report is None:
        return None
    if has_new_evidence(project) or project.settled_rules != project.rules_version:
        return Verdict("", "The latest answers are being weighed.", "Some mentions may need another look.")
    return (
        _short(project, now, report)
        if report.accuracy < project.target_accuracy
        else _reached(project, report)
    )


def _shortfall(project: Project, report: Report | None) -> str:
    """Only an interval that lies wholly under the target rules it out."""
    if report is None or report.accuracy >= project.target_accuracy:
        return ""
    if report.high < project.target_accuracy:
        return ", so the target cannot be met"
    return ", and the target is probably not met"


def _short(project: Project, now: Progress, report: Report) -> Verdict:
    headline = f"Workers have given the answers allowed{_shortfall(project, report)}."
    if project.fixed_overlap:
        advice = "The overlap is fixed. Raise the most answers, so that doubtful mentions get more."
        return Verdict("warning", headline, advice, "settings")
    if now.stuck:
        advice = (
            f"Workers could not settle {now.stuck:,} of the mentions. Review those, or allow more answers."
        )
        return Verdict("warning", headline, advice, "review")
    if report.basis == "review":
        advice = "The sample found mistakes that workers share. Mend the guidelines, and review more links."
    else:
        advice = (
            "Workers have finished, but second looks found more mistakes than expected. Set a higher target."
        )
    return Verdict("warning", "The estimate is below the target.", advice, "settings")


def _reached(project: Project, report: Report) -> Verdict:
    if report.basis != "review":
        return Verdict(
            "",
            "Workers have finished, and the estimate reaches the target.",
            "Whether the target is truly met cannot be known without a reviewer's sample.",
            "review/sample",
        )
    if report.low < project.target_accuracy:
        advice = "Its interval still reaches below it. A larger sample would narrow that."
        return Verdict("success", "The target is probably met.", advice, "review/sample")
    return Verdict("success", "The target is met.", "A reviewer's sample confirms it.", "export")


def time_left(project: Project, now: Progress) -> timedelta | None:
    """Until the last mention is settled or the budget spent, at the crowd's pace of late."""
    pace = answers_a_second(project)
    if not pace or not now.with_workers or project.paused or project.archived:
        return None
    least = max(1, project.min_answers)
    answers = now.with_workers * max(least, min(now.answers_per_link or least, project.max_answers))
    if project.answer_limit is not None:
        answers = min(answers, project.answer_limit - now.answers)
    return timedelta(seconds=answers / pace) if answers > 0 else None


@dataclass(frozen=True)
class Cost:
    """What a study's settings would take, before it starts."""

    project: Project
    mentions: int
    forecast: Forecast | None

    @property
    def least_answers(self) -> int:
        return self.mentions * self.project.min_answers

    @property
    def outdated(self) -> bool:
        """Whether the settings or the documents have changed since the forecast."""
        if self.forecast is None:
            return False
        loads = self.project.jobs.filter(kind=Job.Kind.LOAD, state=Job.State.DONE)
        then = self.forecast.simulation
        return loads.filter(finished__gt=self.forecast.created).exists() or any(
            getattr(then, name) != getattr(self.project, name) for name in FORECAST_SETTINGS
        )

    @property
    def forecast_answers(self) -> int | None:
        return round(self.mentions * self.forecast.answers_per_mention) if self.forecast else None

    @property
    def over_budget(self) -> bool:
        needed = self.least_answers if self.outdated else self.forecast_answers or self.least_answers
        return self.project.answer_limit is not None and needed > self.project.answer_limit


def cost(project: Project) -> Cost:
    forecast = project.forecasts.select_related("simulation").order_by("-id").first()
    return Cost(project, progress(project).mentions, forecast)
