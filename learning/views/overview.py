"""The Overview tab: a study's live dashboard."""

from datetime import timedelta

from django.http import HttpRequest, HttpResponse
from django.urls import path

from annotation.models import Project, Source
from annotation.queries.jobs import listed_jobs, unserved_queues
from annotation.queries.progress import Progress, progress
from annotation.queries.reviewing import open_proposals
from annotation.views.access import ANY_MEMBER, project_page, project_view
from annotation.views.jobs import job_list
from annotation.views.links import link_context
from learning import outlook, study_charts
from learning.crowd.accuracy import NOTES

WORKERS_LISTED, RUNS_LISTED, JOBS_LISTED = 6, 3, 3
RUNS_CHARTED = 100
SOURCES = {
    Source.CROWD: "By workers",
    Source.MACHINE: "By the linker",
    Source.REVIEW: "By a reviewer",
}


@project_view(ANY_MEMBER)
def overview(request: HttpRequest, project: Project) -> HttpResponse:
    now = progress(project)
    reports = list(project.reports.order_by("id"))
    report = reports[-1] if reports else None
    runs = list(project.runs.order_by("-number")[:RUNS_CHARTED])
    left = outlook.time_left(project, now)
    charts = study_charts.history(project, now, [r for r in reports if r.answers], runs[::-1], left)
    jobs = job_list(listed_jobs(project).defer("arguments"), JOBS_LISTED)
    if project.launched and not project.archived and not project.simulates_id:
        jobs["unserved"] = unserved_queues(jobs["jobs"], "default")  # it keeps the consensus
    workers = project.workers.defer("consented_to")
    return project_page(
        request,
        project,
        "projects/overview.html",
        now=now,
        parts=_parts(now),
        report=report,
        basis=report and dict[str, str](NOTES.items())[report.basis],
        verdict=outlook.verdict(project, now, report),
        time_left=left and _roughly(left),
        charts=charts if any(chart.line for chart in charts) else [],
        workers=workers.filter(credited__gt=0).order_by("-credited", "id")[:WORKERS_LISTED],
        joined=workers.count(),
        runs=runs[:RUNS_LISTED],
        unread=project.messages.filter(handled=False).count(),
        proposals=open_proposals(project).count(),
        invitation=project.invitations.current(),
        **jobs,
        **link_context(request),
    )


def _parts(now: Progress) -> list[dict[str, object]]:
    """The stretches of the progress bar, in per cent of its width."""
    counts = [(source.value, label, now.sources[source]) for source, label in SOURCES.items()]
    counts += [("stuck", "Left undecided", now.stuck), ("open", "Open", now.with_workers)]
    parts, start = [], 0.0
    for kind, label, count in counts:
        width = 100 * count / max(1, now.mentions)
        parts.append(
            {"kind": kind, "label": label, "count": count, "x": f"{start:.2f}", "width": f"{width:.2f}"}
        )
        start += width
    return parts


def _roughly(left: timedelta) -> str:
    minutes = left / timedelta(minutes=1)
    if minutes < 100:
        return f"{max(1, round(minutes))} min"
    return f"{minutes / 60:.1f} h" if minutes < 48 * 60 else f"{minutes / 60 / 24:,.0f} days"


urlpatterns = [path("projects/<slug:slug>", overview, name="overview")]
