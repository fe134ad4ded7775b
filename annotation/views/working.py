"""The workers' page, and its preview for members."""

from functools import partial
from pathlib import Path
from typing import Any

from django.conf import settings
from django.contrib.staticfiles import finders
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path
from django.utils import translation
from django.utils.http import urlencode
from django.views.decorators.cache import cache_control, never_cache
from django.views.decorators.clickjacking import xframe_options_sameorigin
from django.views.decorators.http import require_safe

from annotation import guidelines, prolific
from annotation.actions.lookup import search
from annotation.api.access import JoinLimit, has_joined
from annotation.api.errors import error_reply
from annotation.errors import InputError
from annotation.models import Invitation, Project
from annotation.queries.knowledge import cards
from annotation.queries.paying import prolific_study
from annotation.queries.tasks import document_around, previews
from annotation.views.access import ANY_MEMBER, project_view

STYLE_SHEETS = ("css/base.css", "css/work.css")


@require_safe
@never_cache
def work(request: HttpRequest, code: str) -> HttpResponse:
    invitation = Invitation.objects.select_related("project").filter(code=code).first()
    if invitation is None:
        return _turn_away(request, None, "unknown", 404)
    project = invitation.project
    is_open = not project.archived and Invitation.objects.usable().filter(pk=invitation.pk).exists()
    if not is_open and not has_joined(request, invitation):
        return _turn_away(request, project, "closed", 410)

    person, study = "", prolific_study(project)
    try:
        if ticket := request.GET.get("ticket", ""):
            # It only names the worker here, however old it is. Joining needs a fresh one.
            person = prolific.Arrival.from_ticket(ticket, project.pk, max_age=None).prolific_id
        elif study or "PROLIFIC_PID" in request.GET:
            if not JoinLimit(project, f"arrival-{request.META.get('REMOTE_ADDR')}").allows():
                return _turn_away(request, project, "busy", 429)
            ticket = prolific.arrival(request.GET.dict(), study).ticket(project.pk)
            kept = {"lang": request.GET["lang"]} if "lang" in request.GET else {}
            return redirect(f"{request.path}?{urlencode({'ticket': ticket, **kept})}")
    except InputError as error:
        return _turn_away(request, project, "prolific", 403, str(error))
    except prolific.Unreachable:
        return _turn_away(request, project, "busy", 503)
    return _work_page(
        request,
        project,
        api=f"/api/v1/projects/{project.slug}",
        join=f"/api/v1/invitations/{invitation.code}/join",
        socket=f"/ws/work/{project.slug}",
        # The time too: another installation at this address may have had a project of this number.
        storage=f"crowdlink/{project.pk}-{project.created.timestamp():.0f}/{person}/",
        ticket=ticket,
    )


@require_safe
@cache_control(public=True, max_age=60)
def styles(request: HttpRequest) -> HttpResponse:
    """The page's style sheets in one request."""
    sheets = (Path(str(finders.find(name))).read_bytes() for name in STYLE_SHEETS)
    return HttpResponse(b"".join(sheets), content_type="text/css; charset=utf-8")


@xframe_options_sameorigin
@project_view(ANY_MEMBER)
def preview(request: HttpRequest, project: Project) -> HttpResponse:
    return _work_page(request, project, api=request.path, preview=True, tasks=previews(project))


@project_view(ANY_MEMBER)
def preview_search(request: HttpRequest, project: Project) -> HttpResponse:
    try:
        return JsonResponse({"results": search(project, request.GET.get("q", "")) if project.kb_id else []})
    except InputError as error:
        return error_reply(503, "kb_unavailable", str(error))


@project_view(ANY_MEMBER)
def preview_document(request: HttpRequest, project: Project, mention_id: int) -> HttpResponse:
    return JsonResponse(document_around(get_object_or_404(project.mentions, pk=mention_id)))


def _work_page(request: HttpRequest, project: Project, **config: Any) -> HttpResponse:
    study = prolific_study(project)
    config |= {
        "batch": project.batch_size,
        "pay": float(project.pay_per_answer),
        "currency": project.currency,
        "remote": bool(project.kb and project.kb.address),
        "required": study.answers_required if study else 0,
    }
    with translation.override(_language(request, project)):
        context = {
            "project": project,
            "config": config,
            "guidelines": guidelines.render(project.guidelines, partial(cards, project)),
            "consent": guidelines.render(project.consent, partial(cards, project)),
            "languages": settings.LANGUAGES,
        }
        return render(request, "work/page.html", context)


def _turn_away(
    request: HttpRequest, project: Project | None, why: str, status: int, detail: str = ""
) -> HttpResponse:
    with translation.override(_language(request, project)):
        return render(request, "work/closed.html", {"why": why, "detail": detail}, status=status)


def _language(request: HttpRequest, project: Project | None) -> str:
    """The worker's choice, else the requester's, else the browser's."""
    wishes = (request.GET.get("lang"), project.language if project else None)
    known = dict(settings.LANGUAGES)
    return next((w for w in wishes if w and w in known), translation.get_language_from_request(request))


urlpatterns = [
    path("join/<slug:code>", work),
    path("work.css", styles, name="work-styles"),
    path("projects/<slug:slug>/preview", preview),
    path("projects/<slug:slug>/preview/search", preview_search),
    path("projects/<slug:slug>/preview/tasks/<int:mention_id>/document", preview_document),
]
