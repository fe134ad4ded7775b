"""Listing, cancelling and retrying jobs."""

from typing import Any

from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.urls import path

from annotation import jobs
from annotation.actions import retrying
from annotation.models import Job, Project
from annotation.queries.jobs import listed_jobs, unserved_queues
from annotation.queries.powers import may_steer
from annotation.views.access import ANY_MEMBER, project_action, project_page, project_view

JOBS_LISTED = 50


def job_list(rows: QuerySet[Job], most: int) -> dict[str, Any]:
    """The context of parts/jobs.html: the latest jobs, and any earlier one that has not ended."""
    latest = list(rows[:most])
    shown = latest + [job for job in rows.filter(state__in=Job.UNFINISHED) if job not in latest]
    busy = any(job.state in Job.UNFINISHED for job in shown)
    return {"jobs": shown, "busy": busy, "unserved": unserved_queues(shown)}


@project_view(ANY_MEMBER)
def all_jobs(request: HttpRequest, project: Project) -> HttpResponse:
    listed = job_list(listed_jobs(project).defer("arguments"), JOBS_LISTED)
    return project_page(request, project, "projects/jobs.html", **listed)


def _own_job(request: HttpRequest, project: Project, job_id: int) -> Job:
    job = get_object_or_404(project.jobs, pk=job_id)
    if not may_steer(request.user, job):
        raise PermissionDenied("Only an owner may cancel or retry this job.")
    return job


@project_action(ANY_MEMBER)
def cancel(request: HttpRequest, project: Project, job_id: int) -> None:
    jobs.cancel(_own_job(request, project, job_id))


@project_action(ANY_MEMBER)
def retry(request: HttpRequest, project: Project, job_id: int) -> None:
    retrying.retry(_own_job(request, project, job_id))


urlpatterns = [
    path("projects/<slug:slug>/jobs", all_jobs, name="jobs"),
    path("projects/<slug:slug>/jobs/<int:job_id>/cancel", cancel, name="cancel-job"),
    path("projects/<slug:slug>/jobs/<int:job_id>/retry", retry, name="retry-job"),
]
