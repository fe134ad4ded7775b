"""Hands HTTP to Django's WSGI handler, so that no slow connection takes a thread that workers need.

A small body is whole before its request gets a thread, uploads have threads of their own, and a file is sent
after its thread has moved on. Any other request changes threads only twice: a2wsgi's own adapter does so ten
times, which costs a sixth of an answer's time.
"""

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from contextvars import copy_context
from functools import partial
from io import BytesIO
from typing import Any, cast

from a2wsgi.wsgi import Body, build_environ
from django.core.exceptions import BadRequest
from django.core.handlers.wsgi import WSGIHandler

from annotation.request_size import SMALL_BYTES

Message = dict[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]

THREADS, UPLOAD_THREADS = 16, 4
SILENT_SECONDS = 60  # after which a body that has stopped coming is given up
CHUNK_BYTES = 2**18


class Gateway:
    def __init__(self, django: WSGIHandler) -> None:
        self._django = django
        self._requests, self._uploads = ThreadPoolExecutor(THREADS), ThreadPoolExecutor(UPLOAD_THREADS)

    async def __call__(self, scope: Any, receive: Receive, send: Send) -> None:
        loop, length = asyncio.get_running_loop(), int(dict(scope["headers"]).get(b"content-length", 0))
        body: Any
        if length > SMALL_BYTES:
            threads, body = self._uploads, Body(loop, cast(Any, partial(_next_part, receive)))
        else:
            try:
                threads, body = self._requests, BytesIO(await _whole_body(receive) if length else b"")
            except BadRequest:  # without JSON, which a worker's page would take for a refusal
                await send(_start(408, [("connection", "close")]))
                await send({"type": "http.response.body"})
                return
        environ = build_environ(scope, body)
        start, content = await loop.run_in_executor(threads, copy_context().run, self._respond, environ)
        await send(start)
        if isinstance(content, bytes):
            await send({"type": "http.response.body", "body": content})
        else:
            await _send_file(content, send)

    def _respond(self, environ: Any) -> tuple[Message, Any]:
        """The reply's start, and its whole body or the response that holds its file."""
        start: Message = {}

        def begin(status: str, headers: list[tuple[str, str]], *_: Any) -> Any:
            start.update(_start(status[:3], headers))

        response: Any = self._django(environ, begin)
        if getattr(response, "file_to_stream", None) is not None:
            return start, response
        with closing(response):
            return start, b"".join(response)


def _start(status: int | str, headers: list[tuple[str, str]]) -> Message:
    encoded = [(name.lower().encode(), value.strip().encode("latin-1")) for name, value in headers]
    return {"type": "http.response.start", "status": int(status), "headers": encoded}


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


async def _send_file(response: Any, send: Send) -> None:
    try:
        while chunk := await asyncio.to_thread(response.file_to_stream.read, CHUNK_BYTES):
            await send({"type": "http.response.body", "body": chunk, "more_body": True})
        await send({"type": "http.response.body"})
    finally:
        await asyncio.to_thread(response.close)
