from collections.abc import Callable
from http import HTTPStatus
from typing import Any

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.urls import include, path
from django.views import defaults

from annotation.api import calls
from annotation.api.errors import error_reply
from annotation.routing import pages_of
from learning import api

Handler = Callable[..., HttpResponse]


def page_or_json(page: Handler, status: HTTPStatus, code: str, message: str) -> Handler:
    def handle(request: HttpRequest, *given: Any, **named: Any) -> HttpResponse:
        is_call = request.path.startswith("/api/")
        return error_reply(status, code, message) if is_call else page(request, *given, **named)

    return handle


handler400 = page_or_json(
    defaults.bad_request,
    HTTPStatus.BAD_REQUEST,
    "invalid",
    "The request has too many parts, or names another host than CROWDLINK_URL does.",
)
handler404 = page_or_json(
    defaults.page_not_found, HTTPStatus.NOT_FOUND, "not_found", "There is no such call."
)
handler500 = page_or_json(
    defaults.server_error,
    HTTPStatus.INTERNAL_SERVER_ERROR,
    "server_error",
    "Something went wrong. The server's log has the details.",
)
urlpatterns = [
    path("api/v1/", include("annotation.api.urls")),
    path("api/v1/", include([*pages_of(calls), *pages_of(api)])),
    path("", include("crowdlink.monitoring")),
    path("", include("learning.urls")),
    path("", include("annotation.urls")),
]
if settings.OIDC_ISSUER:
    urlpatterns.append(path("", include("crowdlink.oidc")))
