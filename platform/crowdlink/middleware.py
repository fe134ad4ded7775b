import logging
from collections.abc import Callable

from django.http import HttpRequest, HttpResponse
from django.template.loader import render_to_string
from django.utils.deprecation import MiddlewareMixin

from annotation.api.errors import RETRY_SECONDS, error_reply
from annotation.outages import outage

Handler = Callable[[HttpRequest], HttpResponse]

POLICY = "default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'self'; frame-ancestors "

logger = logging.getLogger(__name__)


def content_security_policy(get_response: Handler) -> Handler:
    """Pages show text from strangers, so nothing inline and nothing from elsewhere may run."""

    def respond(request: HttpRequest) -> HttpResponse:
        response = get_response(request)
        framed = response.get("X-Frame-Options") == "SAMEORIGIN"  # from `xframe_options_sameorigin`
        response.setdefault("Content-Security-Policy", POLICY + ("'self'" if framed else "'none'"))
        return response

    return respond


class Outages(MiddlewareMixin):
    """Says what is away, in a reply that pages and programs know to retry."""

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if not (cause := outage(error)):
            return None
        logger.error(cause, exc_info=error)
        response: HttpResponse
        if request.path.startswith("/api/"):
            response = error_reply(503, "unavailable", cause)
        elif "HX-Request" in request.headers:
            response = HttpResponse(cause, "text/plain; charset=utf-8")
        else:
            response = HttpResponse(render_to_string("503.html", {"cause": cause}))
        response.status_code, response["Retry-After"] = 503, RETRY_SECONDS
        response._has_been_logged = True  # type: ignore[attr-defined]
        return response
