"""Links that a member copies from a page and passes on."""

from django.conf import settings
from django.http import HttpRequest
from django.http.request import split_domain_port

THIS_COMPUTER = ("localhost", "127.0.0.1", "[::1]")


def link_context(request: HttpRequest) -> dict[str, object]:
    """For members/link.html. Without CROWDLINK_URL, the address in the member's browser is the best guess."""
    return {
        "origin": settings.PUBLIC_URL or f"{request.scheme}://{request.get_host()}",
        "only_local": not settings.PUBLIC_URL and split_domain_port(request.get_host())[0] in THIS_COMPUTER,
    }
