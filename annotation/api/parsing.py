"""Bodies, each kind with a limit on its size."""

from collections.abc import Mapping
from http import HTTPStatus
from io import BytesIO
from typing import IO, Any

from rest_framework.exceptions import APIException, ParseError
from rest_framework.parsers import JSONParser

MOST_BYTES = 64 * 1024
MOST_MEMBER_BYTES = 2**20


class TooLarge(APIException):
    status_code = HTTPStatus.REQUEST_ENTITY_TOO_LARGE
    default_code = "too_large"


def read_at_most(stream: IO[bytes], limit: int) -> bytes:
    body = stream.read(limit + 1)
    if len(body) > limit:
        raise TooLarge(f"The body is over the limit of {limit:,} bytes.")
    return body


class SmallJsonParser(JSONParser):
    """Workers are strangers, and none of their calls needs a large or deep body."""

    media_type = "*/*"  # curl says that its JSON is a form
    most_bytes = MOST_BYTES

    def parse(
        self, stream: IO[Any], media_type: str | None = None, parser_context: Mapping[str, Any] | None = None
    ) -> Any:
        try:
            return super().parse(BytesIO(read_at_most(stream, self.most_bytes)), media_type, parser_context)
        except RecursionError:
            raise ParseError("The body is nested too deeply.") from None


class MemberJsonParser(SmallJsonParser):
    most_bytes = MOST_MEMBER_BYTES
