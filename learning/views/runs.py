"""The Linker tab: each run of training, and why it went live or did not."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import path
from django.views.decorators.http import require_POST

from annotation.models import Job, Project
from annotation.queries.browsing import page_by_id
from annotation.queries.jobs import listed_jobs
from annotation.views.access import ANY_MEMBER, OWNERS, project_page, project_view
from annotation.views.jobs import job_list
from annotation.views.parameters import number, showing_errors
from learning.actions.requesting import request_training

# A metric or setting that is not named here is shown under its own name.
WORDS = {
    "held_out_accuracy": "Agrees with held-out labels",
    "previous_accuracy": "The run before, on the same labels",
    "warm_start": "Went on from the run before",
    "labels": "Labelled mentions",
    "crowd_dimensions": "Length of crowd features",
}
DATA = ("documents", "mentions", "entities", "labels")
UNSHOWN = ("encoder_dimensions", "linker_version")


@project_view(ANY_MEMBER)
def runs(request: HttpRequest, project: Project) -> HttpResponse:
    return project_page(
        request,
        project,
        "browse/runs.html",
        page=page_by_id(project.runs.all(), number(request, "after"), newest_first=True),
        **job_list(listed_jobs(project).filter(kind=Job.Kind.TRAIN), 1),
    )


@project_view(ANY_MEMBER)
def run(request: HttpRequest, project: Project, run_number: int) -> HttpResponse:
    row = get_object_or_404(project.runs, number=run_number)
    data = {name: row.metrics[name] for name in DATA if name in row.metrics}
    used = {name: row.metrics.get(name, value) for name, value in row.settings.items()}
    results = {name: value for name, value in row.metrics.items() if name not in {*DATA, *used, *UNSHOWN}}
    tables = {
        "Results": results,
        "Data": data | {"answers": row.answers, "corrections": row.corrections},
        "Settings": used,
    }
    in_words = {
        title: [_in_words(*pair) for pair in table.items()] for title, table in tables.items() if table
    }
    seconds = row.finished and (row.finished - row.started).total_seconds()
    return project_page(request, project, "browse/run.html", run=row, tables=in_words, seconds=seconds)


def _in_words(name: str, value: Any) -> tuple[str, str]:
    label = WORDS.get(name, name.replace("_", " ").capitalize())
    if value is None or value == "":
        return label, "Not measured" if name.endswith("accuracy") else "None"
    if isinstance(value, bool):
        return label, "Yes" if value else "No"
    if isinstance(value, float):
        return label, f"{value:.1%}" if name.endswith("accuracy") else f"{value:,.4g}"
    return label, f"{value:,}" if type(value) is int and name != "seed" else str(value)


@project_view(OWNERS)
@require_POST
def train(request: HttpRequest, project: Project, run_number: int | None = None) -> HttpResponse:
    earlier = None if run_number is None else get_object_or_404(project.runs, number=run_number)
    with showing_errors(request):
        request_training(project, earlier)
    return redirect(f"{project.get_absolute_url()}/runs")


urlpatterns = [
    path("projects/<slug:slug>/runs", runs),
    path("projects/<slug:slug>/runs/train", train),
    path("projects/<slug:slug>/runs/<int:run_number>", run),
    path("projects/<slug:slug>/runs/<int:run_number>/roll-back", train),
]
