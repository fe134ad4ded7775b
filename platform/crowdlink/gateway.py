"""Hands HTTP to Django's WSGI handler, so that no slow connection takes a thread that workers need.

A small body is whole before its request gets a thread, uploads have threads of their own, and a file is sent
after its thread has moved on.
"""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from functools import partial
from typing import Any

from a2wsgi import WSGIMiddleware
from django.core.exceptions import BadRequest
from django.core.handlers.wsgi import WSGIHandler

from annotation.request_size import SMALL_BYTES

Message = dict[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]

THREADS, UPLOAD_THREADS = 16, 4
SILENT_SECONDS = 60  # after which a body that has stopped coming is given up
CHUNK_BYTES = 2**18
FILE = "crowdlink.file"  # in a request's scope: the response whose file is still to be sent


class Gateway:
    def __init__(self, django: WSGIHandler) -> None:
        respond: Any = partial(_respond, django)
        self._requests: Any = WSGIMiddleware(respond, THREADS)
        self._uploads: Any = WSGIMiddleware(respond, UPLOAD_THREADS)

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        length = int(dict(scope["headers"]).get(b"content-length", 0))
        threads, body = self._uploads, partial(_next_part, receive)
        if length <= SMALL_BYTES:
            try:
                whole = await _whole_body(receive) if length else b""
            except BadRequest:  # without JSON, which a worker's page would take for a refusal
                await send(
                    {"type": "http.response.start", "status": 408, "headers": [(b"connection", b"close")]}
                )
                return await send({"type": "http.response.body"})
            threads, body = self._requests, partial(_at_hand, whole)
        try:
            await threads(scope, body, partial(_send, scope, send))
        finally:
            if response := scope.pop(FILE, None):
                await asyncio.to_thread(response.close)


async def _next_part(receive: Receive) -> Message:
    """Django would take a lost connection for the body's end, and keep the files before it."""
    try:
        async with asyncio.timeout(SILENT_SECONDS):
            message = await receive()
    except TimeoutError:
        raise BadRequest("The body has stopped coming.") from None
    if message["type"] == "http.disconnect":
        raise BadRequest("The body was cut off.")
    return message


async def _whole_body(receive: Receive) -> bytes:
    body, more = bytearray(), True
    while more:
        message = await _next_part(receive)
        body += message["body"]
        more = message["more_body"] and len(body) <= SMALL_BYTES
    return bytes(body)


async def _at_hand(body: bytes) -> Message:
    return {"type": "http.request", "body": body}


def _respond(django: WSGIHandler, environ: Message, start_response: Any) -> Iterable[bytes]:
    response = django(environ, start_response)
    if getattr(response, "file_to_stream", None) is None:
        return response
    environ["asgi.scope"][FILE] = response
    return []


async def _send(scope: Message, send: Send, message: Message) -> None:
    if message["type"] == "http.response.body" and FILE in scope:
        while chunk := await asyncio.to_thread(scope[FILE].file_to_stream.read, CHUNK_BYTES):
            await send({"type": "http.response.body", "body": chunk, "more_body": True})
    await send(message)
