"""The Export tab."""

from django.contrib import messages
from django.core.files.storage import default_storage
from django.http import FileResponse, HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect
from django.urls import path

from annotation.actions.exporting import EXPORT_FORMATS, KEPT_EXPORTS, request_export
from annotation.models import Job, Project
from annotation.queries.jobs import listed_jobs, withdrawals
from annotation.views.access import ANY_MEMBER, project_action, project_page, project_view
from annotation.views.jobs import job_list


@project_view(ANY_MEMBER)
def exports(request: HttpRequest, project: Project) -> HttpResponse:
    listed = job_list(listed_jobs(project).filter(kind=Job.Kind.EXPORT), KEPT_EXPORTS)
    return project_page(
        request,
        project,
        "projects/export.html",
        formats=EXPORT_FORMATS,
        files=[(job, _file_name(project, job)) for job in listed["jobs"]],
        withdrawals=withdrawals(project),
        kept=KEPT_EXPORTS,
        **listed,
    )


@project_action(ANY_MEMBER)
def start_export(request: HttpRequest, project: Project, format: str) -> None:
    request_export(project, format)


@project_view(ANY_MEMBER)
def download(request: HttpRequest, project: Project, job_id: int) -> HttpResponseBase:
    job = get_object_or_404(project.jobs, pk=job_id, kind=Job.Kind.EXPORT, state=Job.State.DONE)
    if job.arguments["withdrawals"] != withdrawals(project):
        messages.warning(request, "A worker has withdrawn consent since that file was made. Export again.")
        return redirect("export", project.slug)
    file = default_storage.open(job.arguments["stored"])
    return FileResponse(file, as_attachment=True, filename=_file_name(project, job))


def _file_name(project: Project, job: Job) -> str:
    return project.slug + EXPORT_FORMATS[job.arguments["format"]].suffix


urlpatterns = [
    path("projects/<slug:slug>/export", exports, name="export"),
    path("projects/<slug:slug>/export/files/<int:job_id>", download, name="download"),
    path("projects/<slug:slug>/export/<slug:format>", start_export, name="start-export"),
]
