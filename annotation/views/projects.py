"""The list of projects, and the steps in a project's life."""

from django import forms
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.contrib.auth.models import User
from django.core.exceptions import PermissionDenied
from django.db.models import Count, Sum
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.views.decorators.http import require_POST

from annotation.actions import projects
from annotation.actions.importing import give_up, request_import
from annotation.errors import InputError
from annotation.models import Job, Project
from annotation.queries.access import may_create_projects, projects_of
from annotation.queries.imports import unfinished_imports
from annotation.queries.jobs import unserved_queues
from annotation.views.access import OWNERS, project_action, project_view


class NewProjectForm(forms.Form):
    title = forms.CharField(label="Name of the study", max_length=200, help_text="Workers see it too.")


@login_required
def project_list(request: HttpRequest) -> HttpResponse:
    user = request.user
    form = NewProjectForm(request.POST if request.method == "POST" else None)
    if form.is_valid():
        return redirect("upload", projects.create_draft(form.cleaned_data["title"], _creator(request)).slug)
    imports = list(unfinished_imports(projects_of(user)))
    listed = (
        projects_of(user)
        .filter(simulates=None)
        .exclude(pk__in=[job.project_id for job in imports])
        .annotate(joined=Count("workers"), credited=Sum("workers__credited", default=0))
        .order_by("archived", "-id")
    )
    context = {
        "projects": listed,
        "form": form,
        "may_create": may_create_projects(user),
        "imports": imports,
        "importing": any(job.state in Job.UNFINISHED for job in imports),
        "unserved": unserved_queues(imports),
    }
    return render(request, "projects/list.html", context)


def _creator(request: HttpRequest) -> User:
    if not isinstance(request.user, User) or not may_create_projects(request.user):
        raise PermissionDenied("Only the operator of this server can let you create projects.")
    return request.user


@login_required
@require_POST
def import_project(request: HttpRequest) -> HttpResponse:
    owner, file = _creator(request), request.FILES.get("archive")
    try:
        if file is None:
            raise InputError("Choose the archive to import.")
        request_import(file, file.name or "archive", owner)
    except InputError as error:
        messages.error(request, str(error))
    return redirect("projects")


@project_view(OWNERS)
@require_POST
def abandon_import(request: HttpRequest, project: Project) -> HttpResponse:
    for job in unfinished_imports(Project.objects.filter(pk=project.pk)):
        give_up(job)
    return redirect("projects")


@project_action(OWNERS)
def pause(request: HttpRequest, project: Project, paused: bool) -> None:
    projects.configure(project, {"paused": paused})


@project_view(OWNERS)
@require_POST
def archive(request: HttpRequest, project: Project, archived: bool) -> HttpResponse:
    projects.set_archived(project, archived)
    return redirect(project)


@project_view(OWNERS)
@require_POST
def delete(request: HttpRequest, project: Project) -> HttpResponse:
    if request.POST.get("confirmation", "").strip() != project.slug:
        messages.error(request, f"Nothing was deleted. To delete the project, type {project.slug}.")
        return redirect("settings", project.slug)
    projects.request_deletion(project)
    messages.success(request, f"“{project.title}” has been deleted.")
    return redirect("projects")


urlpatterns = [
    path("", project_list, name="projects"),
    path("import", import_project, name="import"),
    path("projects/<slug:slug>/import/abandon", abandon_import, name="abandon-import"),
    path("projects/<slug:slug>/pause", pause, {"paused": True}, name="pause"),
    path("projects/<slug:slug>/resume", pause, {"paused": False}, name="resume"),
    path("projects/<slug:slug>/archive", archive, {"archived": True}, name="archive"),
    path("projects/<slug:slug>/restore", archive, {"archived": False}, name="restore"),
    path("projects/<slug:slug>/delete", delete, name="delete"),
]
