"""Log lines, as JSON or as text, without the secrets that addresses and headers carry."""

import json
import logging
import re
from datetime import UTC, datetime
from typing import Any

HIDDEN = "[hidden]"
SECRETS = re.compile(
    r"""(?x)
    (?P<kept>
        (?<![\w.])/join/ | /invitations/ | /services/ | \bclk_
        | /sign-in/(?:reset/)?\d+/ | ://[^\s/]+/join/
        | \bBearer[ ] | [?&](?:token|code|state|ticket|proof|X-Amz-Signature)=
    )[\w.:%~+-]+
    | (?P<user>://[^\s/:@]*:)[^\s/]+(?=@)
    | (?P<row>\bKey[ ]\([\w, ]+\)=|\bFailing[ ]row[ ]contains[ ]).*  # PostgreSQL quotes the row at fault
    """
)
# What a call may add with `extra`.
FIELDS = ("method", "route", "status", "seconds", "job", "kind", "project", "attempt", "state")


def route_of(request: Any) -> str:
    """The pattern that the address matched, which holds no code or token."""
    match = getattr(request, "resolver_match", None)
    return f"/{match.route}" if match else "other"


def _without_secrets(text: str, record: logging.LogRecord) -> str:
    request = getattr(record, "request", None)
    if len(path := getattr(request, "path", "")) > 1:
        text = re.sub(rf"(?<![\w/]){re.escape(path)}(?![\w/])", lambda _: route_of(request), text)
    return SECRETS.sub(lambda found: (found["kept"] or found["user"] or found["row"]) + HIDDEN, text)


class Text(logging.Formatter):
    def __init__(self) -> None:
        super().__init__("%(asctime)s %(levelname)s %(name)s: %(message)s")

    def format(self, record: logging.LogRecord) -> str:
        return _without_secrets(super().format(record), record)


class Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "process": record.process,
            "message": _without_secrets(record.getMessage(), record),
        }
        if method := getattr(request := getattr(record, "request", None), "method", None):
            line |= {"method": method, "route": route_of(request)}
        line |= {field: getattr(record, field) for field in FIELDS if hasattr(record, field)}
        if record.exc_info:
            line["exception"] = _without_secrets(self.formatException(record.exc_info), record)
        return json.dumps(line, default=str)
