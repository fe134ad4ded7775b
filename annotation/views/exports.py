"""The Export tab."""

from collections.abc import Callable
from typing import Any

from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.core.files import File
from django.http import FileResponse, HttpRequest, HttpResponse, HttpResponseBase, QueryDict
from django.shortcuts import get_object_or_404, redirect
from django.urls import path

from annotation.actions.exporting import KEPT_EXPORTS, ExportFile, formats, open_export, request_export
from annotation.actions.releasing import is_withheld, open_release, request_release
from annotation.errors import InputError
from annotation.exports.format import Group, Options
from annotation.models import Job, Project, Source
from annotation.queries.access import role_of
from annotation.queries.jobs import listed_jobs, unserved_queues
from annotation.views.access import ANY_MEMBER, OWNERS, project_action, project_page, project_view
from annotation.views.jobs import job_list

SOURCES = {
    Source.GOLD: "Gold",
    Source.REVIEW: "Settled by a reviewer",
    Source.CROWD: "Settled by workers",
    Source.MACHINE: "Settled by the linker",
    Source.OPEN: "Still open",
}


@project_view(ANY_MEMBER)
def exports(request: HttpRequest, project: Project) -> HttpResponse:
    owner = _is_owner(request, project)
    offered = {
        name: format
        for name, format in formats().items()
        if not format.for_owners or (owner and not project.simulates_id)
    }
    groups = {group: {name: f for name, f in offered.items() if f.group == group} for group in Group}
    exported = job_list(listed_jobs(project).filter(kind=Job.Kind.EXPORT), KEPT_EXPORTS)["jobs"]
    releasing = job_list(listed_jobs(project).filter(kind=Job.Kind.RELEASE), 1)["jobs"]
    return project_page(
        request,
        project,
        "projects/export.html",
        formats=offered,
        groups={group: members for group, members in groups.items() if members},
        sources=SOURCES,
        files=list(map(ExportFile, exported)),
        kept=KEPT_EXPORTS,
        releasing=[job for job in releasing if job.state != Job.State.DONE],
        releases=[
            {"row": release, "withheld": is_withheld(release), "options": Options(**release.options)}
            for release in project.releases.order_by("-id")
        ],
        unserved=unserved_queues([*exported, *releasing]),
    )


def _is_owner(request: HttpRequest, project: Project) -> bool:
    return role_of(request.user, project) in OWNERS


def _options(form: QueryDict) -> Options:
    typed = form.get("min_confidence", "").strip()
    try:
        confidence = float(typed or 0)
    except ValueError:
        raise InputError(f"The least confidence is a number from 0 to 1, not {typed[:20]!r}.") from None
    if "has_sources" in form and "source" not in form:
        raise InputError("Tick at least one kind of mention.")
    credit: dict[str, Any] = {name: form.get(name, "") for name in ("license", "creator", "url")}
    return Options(confidence, tuple(form.getlist("source")), "identified" in form, **credit)


@project_action(ANY_MEMBER)
def start_export(request: HttpRequest, project: Project, format: str) -> None:
    request_export(project, format, _options(request.POST), owner=_is_owner(request, project))


@project_action(OWNERS)
def start_release(request: HttpRequest, project: Project) -> None:
    form = request.POST
    request_release(project, form.get("name", ""), _options(form), form.get("notes", ""))


@project_view(ANY_MEMBER)
def download(request: HttpRequest, project: Project, job_id: int) -> HttpResponseBase:
    job = get_object_or_404(project.jobs, pk=job_id, kind=Job.Kind.EXPORT, state=Job.State.DONE)
    file, owner = ExportFile(job), _is_owner(request, project)
    if file.for_owners and not owner:
        raise PermissionDenied("Only an owner may download this file.")
    return _sent(request, project, lambda: open_export(job, owner=owner), file.name)


@project_view(ANY_MEMBER)
def download_release(request: HttpRequest, project: Project, release_id: int) -> HttpResponseBase:
    release = get_object_or_404(project.releases, pk=release_id)
    return _sent(request, project, lambda: open_release(release), release.file_name)


def _sent(request: HttpRequest, project: Project, opened: Callable[[], File], name: str) -> HttpResponseBase:
    try:
        return FileResponse(opened(), as_attachment=True, filename=name)
    except InputError as error:
        messages.warning(request, str(error))
        return redirect("export", project.slug)


urlpatterns = [
    path("projects/<slug:slug>/export", exports, name="export"),
    path("projects/<slug:slug>/export/files/<int:job_id>", download, name="download"),
    path("projects/<slug:slug>/export/releases/<int:release_id>", download_release, name="download-release"),
    path("projects/<slug:slug>/export/<slug:format>", start_export, name="start-export"),
    path("projects/<slug:slug>/releases", start_release, name="start-release"),
]
