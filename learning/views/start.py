"""The guided start after the upload: the task as workers see it, then cost, forecast and launch."""

from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import path

from annotation.actions.projects import launch
from annotation.models import Job, Project
from annotation.queries.jobs import listed_jobs
from annotation.views.access import OWNERS, project_page, project_view
from annotation.views.jobs import job_list
from annotation.views.parameters import showing_errors
from annotation.views.settings import SettingsForm
from learning import outlook
from learning.actions.requesting import request_simulation
from learning.study_charts import forecast_chart

TASK_SETTINGS = ["guidelines", "consent", "language"]
PLAN_SETTINGS = [
    "target_accuracy",
    "min_answers",
    "pay_per_answer",
    "currency",
    "budget_money",
    "budget_answers",
]
ASSUMED_SECONDS = 12  # for an answer; the Pay tab has workers' true pace once there are some


@project_view(OWNERS)
def task(request: HttpRequest, project: Project) -> HttpResponse:
    form = SettingsForm(project, TASK_SETTINGS, request.POST or None)
    if form.apply():
        return redirect("start-plan" if "continue" in request.POST else "start-task", project.slug)
    return project_page(request, project, "projects/start_task.html", form=form)


@project_view(OWNERS)
def plan(request: HttpRequest, project: Project) -> HttpResponse:
    """Its live part sends the form along, to show the cost of what has been typed but not saved."""
    typed = request.GET if "target_accuracy" in request.GET else None
    form = SettingsForm(project, PLAN_SETTINGS, request.POST or typed or None)
    if request.method == "POST" and form.apply():
        project.refresh_from_db()
        return _go_on(request, project)
    cost = _cost(form.instance if form.is_valid() else project)
    return project_page(request, project, "projects/start_plan.html", form=form, **cost)


def _go_on(request: HttpRequest, project: Project) -> HttpResponse:
    if "launch" in request.POST:
        with showing_errors(request):
            launch(project)
            messages.success(request, "The study is launched. Send your workers the link below.")
            return redirect(project)
    if "forecast" in request.POST:
        request_simulation(project)
    return redirect("start-plan", project.slug)


def _cost(project: Project) -> dict[str, Any]:
    cost = outlook.cost(project)
    hourly = project.pay_per_answer * 3600 / ASSUMED_SECONDS
    return {
        "planned": project,
        "cost": cost,
        "least_pay": cost.least_answers * project.pay_per_answer,
        "forecast_pay": (cost.forecast_answers or 0) * project.pay_per_answer,
        "chart": cost.forecast and forecast_chart(cost.forecast),
        "hourly": hourly,
        "assumed_seconds": ASSUMED_SECONDS,
        **job_list(listed_jobs(project).filter(kind=Job.Kind.SIMULATE), 1),
    }


urlpatterns = [
    path("projects/<slug:slug>/start/task", task, name="start-task"),
    path("projects/<slug:slug>/start/plan", plan, name="start-plan"),
]
