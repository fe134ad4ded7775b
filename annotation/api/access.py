"""Who may call the worker API, and how often."""

from typing import Any

from django.http import HttpRequest, HttpResponseBase
from rest_framework import exceptions
from rest_framework.authentication import BaseAuthentication
from rest_framework.request import Request
from rest_framework.throttling import SimpleRateThrottle

from annotation.models import Invitation, Project, Worker
from annotation.queries.workers import Bearer, bearer_of

JOINED_SECONDS = 365 * 24 * 60 * 60


class WorkerToken(BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[None, Bearer]:
        scheme, _, token = request.META.get("HTTP_AUTHORIZATION", "").partition(" ")
        if scheme.lower() != "bearer":
            raise exceptions.NotAuthenticated(
                "Send the token that `join` gave as `Authorization: Bearer TOKEN`."
            )
        try:
            bearer = bearer_of(token.strip())
        except Worker.DoesNotExist:
            raise exceptions.AuthenticationFailed("This token is not known here.") from None
        if bearer.project_slug != (request.parser_context or {})["kwargs"]["slug"]:
            raise exceptions.PermissionDenied("This token is for another project.")
        return None, bearer

    def authenticate_header(self, request: Request) -> str:
        return "Bearer"


def note_joined(response: HttpResponseBase, invitation: Invitation) -> None:
    """A link that is closed to newcomers still opens the page for those who joined by it."""
    path = invitation.get_absolute_url()
    response.set_signed_cookie(
        "joined", invitation.code, max_age=JOINED_SECONDS, path=path, httponly=True, samesite="Lax"
    )


def has_joined(request: HttpRequest, invitation: Invitation) -> bool:
    return request.get_signed_cookie("joined", None) == invitation.code


class Limit(SimpleRateThrottle):
    """A rate for each `who` in a project, lifted where the project has no pace checks."""

    def __init__(self, project: Project, who: object) -> None:
        super().__init__()
        self._key = f"{type(self).__name__}-{project.pk}-{who}" if project.pace_checks else None

    def get_cache_key(self, request: Request, view: Any) -> str | None:
        return self._key

    def allows(self) -> bool:
        """Counts a call."""
        return self.allow_request(None, None)  # type: ignore[arg-type]  # the key needs neither

    def enforce(self) -> None:
        if not self.allows():
            raise exceptions.Throttled(self.wait())


class JoinLimit(Limit):
    rate = "300/hour"  # for one address, which a whole lecture hall may share


class MessageLimit(Limit):
    rate = "10/hour"


class ProposalLimit(Limit):
    rate = "300/hour"


class SearchLimit(Limit):
    rate = "600/minute"
