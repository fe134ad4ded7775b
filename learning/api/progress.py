from http import HTTPStatus
from typing import Any

from rest_framework import serializers

from annotation.api import replies
from annotation.api.members import Calls, MemberView
from annotation.api.paging import Paging, paged
from annotation.api.replies import Money, Number
from annotation.models import Job
from annotation.queries.browsing import Page, page_by_id
from annotation.queries.progress import progress
from annotation.views.access import ANY_MEMBER, OWNERS
from learning import models, outlook
from learning.actions.requesting import request_simulation

LARGEST_SAMPLE = 20_000

api = Calls("Progress and forecast")


class Report(serializers.ModelSerializer):
    """The estimated accuracy of all mentions without gold, with its 90% interval and what it rests on."""

    class Meta:
        model = models.Report
        exclude = ["project"]


class Verdict(serializers.Serializer):
    headline = serializers.CharField()
    advice = serializers.CharField()


class Progress(serializers.Serializer):
    mentions = serializers.IntegerField(source="now.mentions", help_text="To be linked, so gold aside.")
    settled = serializers.IntegerField(source="now.settled")
    with_workers = serializers.IntegerField(source="now.with_workers", help_text="Open, and not in review.")
    in_review = serializers.IntegerField(source="now.in_review")
    sources = serializers.DictField(
        source="now.sources", child=serializers.IntegerField(), help_text="Mentions by who settled them."
    )
    answers = serializers.IntegerField(source="now.answers", help_text="That are credited.")
    spent = Money(source="now.spent")
    seconds_left = serializers.FloatField(allow_null=True, help_text="At the crowd's pace of late.")
    report = Report(allow_null=True)
    verdict = Verdict(allow_null=True, help_text="Null while the work simply goes on.")


def points(help_text: str) -> serializers.ListField:
    return serializers.ListField(child=serializers.ListField(child=Number()), help_text=help_text)


class Forecast(serializers.ModelSerializer):
    """What simulated workers needed on a sample of the mentions."""

    simulation = serializers.CharField(source="simulation.slug", help_text="The project they worked on.")
    curve = points("[answers per mention, accuracy] as the study went on.")
    majority = points("The same for majority votes.")

    class Meta:
        model = models.Forecast
        exclude = ["id", "project"]


class Cost(serializers.Serializer):
    mentions = serializers.IntegerField()
    least_answers = serializers.IntegerField()
    forecast_answers = serializers.IntegerField(allow_null=True)
    over_budget = serializers.BooleanField()
    outdated = serializers.BooleanField(help_text="The settings or documents changed after the forecast.")
    forecast = Forecast(allow_null=True)


class Simulation(serializers.Serializer):
    """The defaults are those of the `simulate` command."""

    sample = serializers.IntegerField(
        required=False, min_value=1, max_value=LARGEST_SAMPLE, help_text="Mentions to copy."
    )
    skill = Number(
        required=False, min_value=0.01, max_value=0.99, help_text="How often a careful worker is right."
    )
    careless = Number(required=False, min_value=0, max_value=0.99, help_text="The share who do not try.")
    seed = serializers.IntegerField(required=False, min_value=0, max_value=2**31 - 1)


@api.add("GET", "progress", ANY_MEMBER, reply=Progress)
def show_progress(view: MemberView) -> dict[str, Any]:
    """Show how far the study has come, and how accurate its links are."""
    project = view.project
    now, report = progress(project), project.reports.order_by("-id").first()
    left = outlook.time_left(project, now)
    verdict = outlook.verdict(project, now, report)
    return {"now": now, "report": report, "verdict": verdict, "seconds_left": left and left.total_seconds()}


@api.add("GET", "reports", ANY_MEMBER, query=Paging, reply=paged(Report))
def list_reports(view: MemberView, cursor: int, limit: int) -> Page[models.Report]:
    """List the history of accuracy and agreement, oldest first."""
    return page_by_id(view.project.reports.all(), cursor, limit)


@api.add("GET", "forecast", OWNERS, reply=Cost)
def show_forecast(view: MemberView) -> outlook.Cost:
    """Show how many answers the study is likely to take."""
    return outlook.cost(view.project)


@api.add("POST", "forecast", OWNERS, body=Simulation, reply=replies.Job, status=HTTPStatus.ACCEPTED)
def simulate(view: MemberView, **crowd: float) -> Job:
    """Make a forecast, with simulated workers on a copy of the project."""
    return request_simulation(view.project, **crowd)


urlpatterns = api.urlpatterns()
