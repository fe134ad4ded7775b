"""Erasing a worker's personal data."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import path

from annotation.actions.erasing import bonus_due, erase
from annotation.models import Project
from annotation.views.access import OWNERS, project_page, project_view
from annotation.views.parameters import showing_errors


@project_view(OWNERS)
def erase_worker(request: HttpRequest, project: Project, worker_id: int) -> HttpResponse:
    worker = get_object_or_404(project.workers, pk=worker_id)
    if request.method != "POST":
        return project_page(request, project, "members/erase.html", worker=worker, due=bonus_due(worker))
    with showing_errors(request):
        erase(worker, forfeit_bonus="forfeit_bonus" in request.POST)
        messages.success(request, f"The personal data of {worker} is erased.")
        return redirect(f"{project.get_absolute_url()}/workers/{worker.pk}")
    return redirect(request.path)


urlpatterns = [path("projects/<slug:slug>/workers/<int:worker_id>/erase", erase_worker)]
