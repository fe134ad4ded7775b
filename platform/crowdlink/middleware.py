from collections.abc import Callable

from django.http import HttpRequest, HttpResponse

Handler = Callable[[HttpRequest], HttpResponse]

POLICY = "default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'self'; frame-ancestors "


def content_security_policy(get_response: Handler) -> Handler:
    """Pages show text from strangers, so nothing inline and nothing from elsewhere may run."""

    def respond(request: HttpRequest) -> HttpResponse:
        response = get_response(request)
        framed = response.get("X-Frame-Options") == "SAMEORIGIN"  # from `xframe_options_sameorigin`
        response.setdefault("Content-Security-Policy", POLICY + ("'self'" if framed else "'none'"))
        return response

    return respond
