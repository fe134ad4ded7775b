"""Every error has one shape: {"error": {"code": ..., "message": ...}}."""

from typing import Any

from rest_framework import exceptions
from rest_framework.response import Response
from rest_framework.views import exception_handler

from annotation.errors import InputError, NotFound
from annotation.models import Worker


def error_response(error: Exception, context: dict[str, Any]) -> Response | None:
    if isinstance(error, Worker.DoesNotExist):
        error = exceptions.NotFound("This study has been deleted.")
    elif isinstance(error, NotFound):
        error = exceptions.NotFound(str(error))
    elif isinstance(error, InputError):
        error = exceptions.ValidationError(str(error))
    response = exception_handler(error, context)
    if response is not None and isinstance(error, exceptions.APIException):
        response.data = {"error": {"code": error.default_code, "message": _message(error.detail)}}
    return response


def _message(detail: object) -> str:
    if isinstance(detail, dict):
        named = (("" if name == "non_field_errors" else f"{name}: ", part) for name, part in detail.items())
        return " ".join(prefix + _message(part) for prefix, part in named)
    return " ".join(map(_message, detail)) if isinstance(detail, list) else str(detail)
