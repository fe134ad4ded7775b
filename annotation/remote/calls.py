"""One HTTP call: only to allowed hosts, one at a time across all processes, and bounded in time and size."""

import math
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from datetime import timedelta
from http import HTTPStatus
from importlib.metadata import version
from typing import Any, TypeVar
from urllib.parse import quote, urljoin

import msgspec
import requests
import urllib3
from django.conf import settings
from django.db import connection
from django.utils import timezone

from annotation.database import writing
from annotation.errors import InputError
from annotation.models.remote import RemoteHost

T = TypeVar("T")
Say = Callable[[str], None]  # told what a job is doing or waiting for; it raises to cancel the job

REPLY_BYTES = 32 * 2**20
MOST_REDIRECTS = 3
MOST_TRIES = 6
# Seconds.
SEARCH_TIMEOUT, JOB_TIMEOUT = 6.0, 30.0
SEARCH_QUEUEING, JOB_QUEUEING = 3.0, 60.0
PAUSE = 0.3  # between calls to one host: Wikimedia allows 200 a minute
FIRST_WAIT = 5.0  # after a failure; a job doubles it each time
LONGEST_WAIT = 300.0  # a job fails rather than wait longer at once
LONGEST_REST = 3600.0  # that a host can ask for
POLL = 0.03

PASSING = {408, 429, 500, 502, 503, 504}
REDIRECTS = {301, 302, 303, 307, 308}

# A slow service must not take up all the threads that workers' answers need.
_searches = threading.BoundedSemaphore(3)


class Unavailable(InputError):
    """A remote KB gave no usable reply, which says nothing about what it holds."""

    def __init__(self, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after  # seconds; None if trying again is unlikely to help


class TooLarge(Unavailable):
    """Fewer questions at a time may succeed."""


@dataclass
class Reply:
    host: str
    status: int
    headers: Mapping[str, str]
    body: bytes

    @property
    def retry_after(self) -> float:
        with suppress(urllib3.exceptions.InvalidHeader, ValueError, OverflowError):
            asked = urllib3.Retry().parse_retry_after(self.headers.get("Retry-After", ""))
            return min(asked, LONGEST_REST)
        return FIRST_WAIT

    def decoded(self, shape: type[T], what: str) -> T:
        body = self.body.removeprefix(b"\xef\xbb\xbf").replace(
            b"\\u0000", b"\\ufffd"
        )  # no database takes NUL
        try:
            return msgspec.json.decode(body, type=shape, strict=False)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise Unavailable(f"{self.host} did not reply as {what} does: {error}.") from None


def allowed_host(url: str) -> str:
    """The host that the URL leads to, as the HTTP library reads it, if the operator allows it."""
    try:
        parts = urllib3.util.parse_url(requests.Request("GET", url).prepare().url or "")
    except (requests.RequestException, ValueError):
        raise Unavailable("The knowledge base's address is not a valid URL.") from None
    if parts.scheme not in ("http", "https") or parts.auth or not parts.host:
        raise Unavailable("A knowledge base's address starts with https:// or http://, and has no password.")
    port = parts.port or (443 if parts.scheme == "https" else 80)
    if parts.host not in settings.KB_HOSTS and f"{parts.host}:{port}" not in settings.KB_HOSTS:
        raise Unavailable(
            f"This server may not call {parts.netloc}. Its operator can add that to CROWDLINK_KB_HOSTS."
        )
    return str(parts.netloc)


class Caller:
    """For a job if it has `say`: it then waits and tries again. Otherwise somebody is waiting for it."""

    def __init__(self, say: Say | None) -> None:
        self.say = say
        self._timeout = JOB_TIMEOUT if say else SEARCH_TIMEOUT

    def call(
        self,
        url: str,
        read: Callable[[Reply], T],
        query: dict[str, str] | None = None,
        form: dict[str, str] | None = None,
    ) -> T:
        """A GET, or a POST if there is a form. `read` may find an error in a reply with the status 200."""
        if connection.in_atomic_block:
            raise RuntimeError("A remote KB must not be asked inside a transaction.")
        tries = 0
        while True:
            tries += 1
            try:
                with nullcontext() if self.say else _one_of_few():
                    return read(self._follow(url, query, form))
            except Unavailable as error:
                if not self.say or error.retry_after is None:
                    raise
                wait = max(error.retry_after, FIRST_WAIT * 2 ** (tries - 1))
                if tries == MOST_TRIES or wait > LONGEST_WAIT:
                    advice = "Load again later: what it has answered so far is kept."
                    raise Unavailable(f"{error} {advice}", error.retry_after) from None
                _wait(wait, f"Waiting {math.ceil(wait)} s. {error}", self.say)

    def _follow(self, url: str, query: dict[str, str] | None, form: dict[str, str] | None) -> Reply:
        for _ in range(MOST_REDIRECTS + 1):
            host = allowed_host(url)
            with self._turn(host):
                reply = _checked(_exchange(host, url, query, form, self._timeout))
            if reply.status not in REDIRECTS:
                return reply
            try:
                url, query = urljoin(url, reply.headers["Location"]), None
            except (KeyError, ValueError):
                raise Unavailable(f"{host} redirects to no valid address.") from None
            form = None if reply.status == HTTPStatus.SEE_OTHER else form
        raise Unavailable(f"{host} redirects more than {MOST_REDIRECTS} times.")

    @contextmanager
    def _turn(self, host: str) -> Iterator[None]:
        row = self._take_turn(host)
        rest, trouble = PAUSE, ""
        try:
            yield
        except Unavailable as error:
            if error.retry_after is not None:
                rest, trouble = max(PAUSE, error.retry_after), str(error)
            raise
        finally:
            with writing():
                mine = RemoteHost.objects.filter(name=host, free_at=row.free_at)
                mine.update(free_at=timezone.now() + timedelta(seconds=rest), trouble=trouble)

    def _take_turn(self, host: str) -> RemoteHost:
        """The turn runs out by itself, in case this process dies. A job lets searches go first."""
        deadline = time.monotonic() + (JOB_QUEUEING if self.say else SEARCH_QUEUEING)
        courtesy = 2 * POLL if self.say else 0
        while time.monotonic() < deadline:
            row = RemoteHost.objects.filter(name=host).first()
            now = timezone.now()
            left = (row.free_at - now).total_seconds() if row else -math.inf
            if row and row.trouble and left > 0:
                raise Unavailable(row.trouble, left)
            if left + courtesy <= 0:
                until = now + timedelta(seconds=self._timeout + FIRST_WAIT)
                with writing():
                    RemoteHost.objects.bulk_create([RemoteHost(host, now)], ignore_conflicts=True)
                    free = RemoteHost.objects.filter(name=host, free_at__lte=now)
                    if free.update(free_at=until, trouble=""):
                        return RemoteHost(host, until)
            time.sleep(POLL)
        raise Unavailable(f"{host} is busy with other searches.", 1)


@contextmanager
def _one_of_few() -> Iterator[None]:
    if not _searches.acquire(blocking=False):
        raise Unavailable("The knowledge base is busy with other searches.", 1)
    try:
        yield
    finally:
        _searches.release()


def _wait(seconds: float, why: str, say: Say) -> None:
    end = time.monotonic() + seconds
    while (left := end - time.monotonic()) > 0:
        say(why)
        time.sleep(min(left, 0.5))


def _checked(reply: Reply) -> Reply:
    if reply.status == HTTPStatus.OK or reply.status in REDIRECTS:
        return reply
    if reply.status == HTTPStatus.TOO_MANY_REQUESTS:
        raise Unavailable(f"{reply.host} asks for fewer requests (HTTP 429).", reply.retry_after)
    if reply.status in PASSING:
        raise Unavailable(f"{reply.host} is unavailable (HTTP {reply.status}).", reply.retry_after)
    kind = TooLarge if reply.status == HTTPStatus.REQUEST_ENTITY_TOO_LARGE else Unavailable
    raise kind(f"{reply.host} refused the request (HTTP {reply.status}).")


class _Session(requests.Session):
    def get_redirect_target(self, resp: Any) -> None:
        """Even with redirects off, a session would read a redirect's whole body."""


def _exchange(
    host: str, url: str, query: dict[str, str] | None, form: dict[str, str] | None, timeout: float
) -> Reply:
    """On a thread, because the library's timeout starts anew with every byte."""
    deadline = time.monotonic() + timeout
    contact = quote(settings.CONTACT, safe=":/@;?=&+, ") or "no contact given"
    headers = {"User-Agent": f"Crowdlink/0.1 ({contact}) requests/{version('requests')}"}
    headers["Accept"] = "application/json"

    def exchange() -> Reply:
        with _Session() as session:
            method = "POST" if form else "GET"
            sent = session.request(method, url, query, form, headers, timeout=timeout, stream=True)
            with sent as response:
                body = bytearray()
                while time.monotonic() < deadline:
                    if not (chunk := response.raw.read1(2**16, decode_content=True)):
                        return Reply(host, response.status_code, response.headers, bytes(body))
                    body += chunk
                    if len(body) > REPLY_BYTES:
                        raise TooLarge(f"{host} sent a reply of over {REPLY_BYTES:,} bytes.")
        raise TimeoutError

    pool = ThreadPoolExecutor(1)
    try:
        return pool.submit(exchange).result(timeout)
    except (TimeoutError, requests.Timeout, urllib3.exceptions.ReadTimeoutError):
        raise Unavailable(f"{host} did not reply within {timeout:g} seconds.", FIRST_WAIT) from None
    except requests.exceptions.SSLError:
        raise Unavailable(f"{host} has no valid certificate, or does not speak HTTPS.") from None
    except (requests.RequestException, urllib3.exceptions.HTTPError):
        raise Unavailable(f"{host} cannot be reached, or broke off its reply.", FIRST_WAIT) from None
    finally:
        pool.shutdown(wait=False)
