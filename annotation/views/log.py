"""The log of a project, and the operator's log of the whole server."""

from typing import Any

from django.contrib.auth.decorators import login_required
from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path

from annotation.models import Project
from annotation.models.audit import LogEntry
from annotation.queries.browsing import page_by_id
from annotation.views.access import OWNERS, project_page, project_view
from annotation.views.parameters import number

ENTRIES_SHOWN = 50


def _listed(request: HttpRequest, entries: QuerySet[LogEntry]) -> dict[str, Any]:
    page = page_by_id(entries, number(request, "after"), ENTRIES_SHOWN, newest_first=True)
    return {"entries": page.rows, "next": page.next}


@project_view(OWNERS)
def project_log(request: HttpRequest, project: Project) -> HttpResponse:
    return project_page(request, project, "members/log.html", **_listed(request, project.log.all()))


@login_required
def server_log(request: HttpRequest) -> HttpResponse:
    if not request.user.is_superuser:
        raise PermissionDenied("Only the server's operator reads its whole log.")
    return render(request, "members/server_log.html", _listed(request, LogEntry.objects.all()))


urlpatterns = [
    path("projects/<slug:slug>/members/log", project_log, name="log"),
    path("accounts/log", server_log, name="server-log"),
]
