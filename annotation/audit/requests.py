"""Logs what members do through pages and the API. Workers' calls pass through without a query."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any

from django.contrib import messages
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponseBase

from annotation.actions.audit import record
from annotation.actions.exporting import ExportFile
from annotation.audit.acts import BUTTONS, Act, act_of, short_route
from annotation.audit.facts import Facts, Scene, changes
from annotation.models import Job, Project
from annotation.models.audit import LogEntry
from annotation.models.members import MemberInvitation
from annotation.models.tokens import Token
from annotation.queries.tokens import find_token

METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE")


@dataclass
class Begun:
    act: Act
    scene: Scene
    slug: str
    arguments: dict[str, Any]
    before: Facts


class LogActs:
    def __init__(self, get_response: Callable[[HttpRequest], HttpResponseBase]) -> None:
        self._get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponseBase:
        response = self._get_response(request)
        if (begun := getattr(request, "begun", None)) and response.status_code < HTTPStatus.BAD_REQUEST:
            _finish(request, response, begun)
        return response

    def process_view(self, request: HttpRequest, view: Any, given: Any, arguments: dict[str, Any]) -> None:
        assert request.resolver_match
        route = request.resolver_match.route
        # HEAD brings no data, and Django takes any other word for a method.
        act = act_of(request.method if request.method in METHODS else "GET", route)
        if act and request.method != "HEAD":
            request.begun = _begin(request, route, act, arguments)  # type: ignore[attr-defined]


def _begin(request: HttpRequest, route: str, act: Act, arguments: dict[str, Any]) -> Begun:
    project = None
    if "slug" in arguments:
        project = Project.objects.filter(slug=arguments["slug"]).values_list("pk", "slug").first()
    elif "code" in arguments:
        invited = MemberInvitation.objects.filter(code=arguments["code"])
        project = invited.values_list("project", "project__slug").first()
    project_id, slug = project or (None, "")
    scene = Scene(project_id, "" if project else _account_at_stake(request, route))
    for (its_route, sent), other in BUTTONS.items():
        if its_route == short_route(route) and any(
            re.fullmatch(sent, f"{field}={value}", re.S) for field, value in request.POST.items()
        ):
            act = other
    return Begun(act, scene, slug, arguments, act.facts(scene) if act.facts else {})


def _account_at_stake(request: HttpRequest, route: str) -> str:
    if route == "accounts":
        return User.normalize_username(request.POST.get("name", "").strip().replace("\0", ""))
    if route.startswith("api/"):
        token = find_token(request.headers.get("Authorization", "").partition(" ")[2].strip())
        return token.user.username if token else ""
    return request.user.get_username()


def _finish(request: HttpRequest, response: HttpResponseBase, begun: Begun) -> None:
    act, user, token = begun.act, request.user, getattr(request, "auth", None)  # DRF sets both for a call
    if not isinstance(user, User):
        return
    changed = changes(begun.before, act.facts(begun.scene)) if act.facts else []
    if not (changed or ((act.always or not act.facts) and _was_done(request, response))):
        return
    entry = LogEntry(
        project_id=begun.scene.project_id,
        slug=begun.slug,
        account=user.username,
        through=LogEntry.Through.PAGE,
        action=act.words.format(**begun.arguments, account=begun.scene.account),
        changes=changed,
    )
    if isinstance(token, Token):
        entry.through, entry.token = LogEntry.Through.TOKEN, token.name or f"token {token.pk}"
    if act.creates:
        entry.project_id, entry.slug = user.membership_set.values_list("project", "project__slug").latest(
            "id"
        )
    if "Content-Disposition" in response and "job_id" in begun.arguments:
        entry.action += _contents(begun.arguments["job_id"])
    record(entry)


def _was_done(request: HttpRequest, response: HttpResponseBase) -> bool:
    """A page that refuses shows its form again, or leaves a message that is no success."""
    if "Content-Disposition" in response:
        return True
    if response.status_code == HTTPStatus.OK and response["Content-Type"].startswith("text/html"):
        return False
    # Only this request's. One that an earlier request left unread must not hide an act.
    said = messages.get_messages(request)._queued_messages  # type: ignore[union-attr]
    return all(message.level == messages.SUCCESS for message in said)


def _contents(job_id: int) -> str:
    for file in map(ExportFile, Job.objects.filter(pk=job_id)):
        return f" ({file.job.arguments['format']}{', with who the workers are' * file.options.identified})"
    return ""
