"""Mail with a link in it. The link starts with the server's own address, never with a request's Host."""

import logging
from contextlib import suppress
from threading import Thread
from typing import Any

from django.core.mail import EmailMessage
from django.template.loader import render_to_string

from annotation.errors import InputError
from annotation.management.base import absolute_url

logger = logging.getLogger(__name__)


def compose(template: str, to: str, path: str, **context: Any) -> EmailMessage:
    """The template's first paragraph is the subject."""
    text = render_to_string(f"mail/{template}.txt", {"link": absolute_url(path), **context})
    subject, _, body = text.partition("\n\n")
    return EmailMessage(" ".join(subject.split()), body, to=[to])


def send(message: EmailMessage) -> None:
    try:
        message.send()
    except OSError as error:
        logger.error("Mail cannot be sent through EMAIL_URL: %s", error)
        raise InputError("The mail could not be sent. The server's log says why.") from None


def send_unnoticed(message: EmailMessage) -> None:
    """Neither the time that the request takes nor a failure tells whether there was somebody to write to."""

    def attempt() -> None:
        with suppress(InputError):
            send(message)

    Thread(target=attempt).start()
