from collections.abc import Callable

from django.http import HttpRequest, HttpResponse

from annotation.api.errors import error_reply
from annotation.formats import limits

Handler = Callable[[HttpRequest], HttpResponse]

FORM_BYTES = 2**20  # for the fields that come with a file


def refuse_large_requests(get_response: Handler) -> Handler:
    """By the stated length, since Django would first write the whole body to disk."""

    def respond(request: HttpRequest) -> HttpResponse:
        length = request.headers.get("Content-Length", "")
        if not length.isdecimal() or int(length) <= limits.FILE_BYTES + FORM_BYTES:
            return get_response(request)
        message = f"The upload is over the limit of {limits.FILE_BYTES:,} bytes."
        if request.path.startswith("/api/"):
            return error_reply(413, "too_large", message)
        return HttpResponse(message, "text/plain; charset=utf-8", 413)

    return respond
