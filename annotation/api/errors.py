"""Every error has one shape: {"error": {"code": ..., "message": ...}}."""

from http import HTTPStatus
from math import ceil
from typing import Any

from django.http import JsonResponse
from rest_framework import exceptions
from rest_framework.response import Response
from rest_framework.views import exception_handler

from annotation.actions.attempts import TooManyAttempts
from annotation.errors import InputError, NotFound
from annotation.models import Worker
from annotation.remote import calls

MESSAGE_CHARACTERS = 2000  # a message may quote what was sent
RETRY_SECONDS = 5


class Unavailable(exceptions.APIException):
    status_code = HTTPStatus.SERVICE_UNAVAILABLE
    default_code = "unavailable"

    def __init__(self, message: str, wait: float | None = RETRY_SECONDS) -> None:
        super().__init__(message)
        self.wait = wait and ceil(wait)  # DRF sends it as Retry-After


class KbUnavailable(Unavailable):
    default_code = "kb_unavailable"


def error_response(error: Exception, context: dict[str, Any]) -> Response | None:
    if isinstance(error, Worker.DoesNotExist):
        error = exceptions.NotFound("This study has been deleted.")
    elif isinstance(error, NotFound):
        error = exceptions.NotFound(str(error))
    elif isinstance(error, calls.Unavailable):
        error = KbUnavailable(str(error), error.retry_after)
    elif isinstance(error, TooManyAttempts):
        error = exceptions.Throttled(detail=str(error))
    elif isinstance(error, InputError):
        error = exceptions.ValidationError(str(error))
    if not isinstance(error, exceptions.APIException):
        return None  # Django logs it, and replies through the handlers in crowdlink.urls
    response = exception_handler(error, context)
    if response is not None:
        response.data = _shape(error.default_code, _message(error.detail))
    return response


def error_reply(status: int, code: str, message: str) -> JsonResponse:
    """For what goes wrong outside DRF."""
    return JsonResponse(_shape(code, message), status=status)


def _shape(code: str, message: str) -> dict[str, Any]:
    writable = message[:MESSAGE_CHARACTERS].encode(errors="replace").decode()  # half a surrogate pair is not
    return {"error": {"code": code, "message": writable}}


def _message(detail: object) -> str:
    if isinstance(detail, dict):
        named = (("" if name == "non_field_errors" else f"{name}: ", part) for name, part in detail.items())
        return " ".join(prefix + _message(part) for prefix, part in named)
    return " ".join(filter(None, map(_message, detail))) if isinstance(detail, list) else str(detail)
