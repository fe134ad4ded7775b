"""The list of projects."""

from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path

from annotation.queries.access import projects_of


@login_required
def project_list(request: HttpRequest) -> HttpResponse:
    return render(
        request, "projects/list.html", {"projects": projects_of(request.user).filter(simulates=None)}
    )


urlpatterns = [path("", project_list, name="projects")]
