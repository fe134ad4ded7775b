from collections.abc import Callable

from django.http import HttpRequest, HttpResponse
from django.urls import resolve

from annotation.api.errors import error_reply
from annotation.api.members import MemberView
from annotation.formats import limits

Handler = Callable[[HttpRequest], HttpResponse]

SMALL_BYTES = 2**18  # only members send more
FORM_BYTES = 2**20  # for the fields that come with a file


def refuse_large_requests(get_response: Handler) -> Handler:
    """By the stated length, since Django would first write the whole body to disk, even a stranger's."""

    def respond(request: HttpRequest) -> HttpResponse:
        length = request.headers.get("Content-Length", "")
        if not length.isdecimal() or int(length) <= SMALL_BYTES:
            return get_response(request)
        if int(length) > limits.FILE_BYTES + FORM_BYTES:
            message = f"The upload is over the limit of {limits.FILE_BYTES:,} bytes."
        elif _is_for_members(request):
            return get_response(request)
        else:
            message = f"Only a member who is signed in can send over {SMALL_BYTES:,} bytes."
        if request.path.startswith("/api/"):
            return error_reply(413, "too_large", message)
        return HttpResponse(message, "text/plain; charset=utf-8", 413)

    return respond


def _is_for_members(request: HttpRequest) -> bool:
    """A member's call checks its token before it reads anything."""
    view = getattr(resolve(request.path_info).func, "view_class", object)
    return issubclass(view, MemberView) or request.user.is_authenticated
