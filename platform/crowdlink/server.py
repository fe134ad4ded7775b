"""Runs the web processes and a job worker for each queue, as one process group."""

import multiprocessing
import os
import signal
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from ipaddress import ip_address
from typing import Any

import django
import uvicorn
from django.conf import settings

from crowdlink.cli import collect_seldom

NICENESS: dict[object, int] = {"default": 5, "training": 10}  # by queue: workers' requests come first
LARGEST_SOCKET_MESSAGE = 4096


def listen(host: str, port: int) -> socket.socket:
    return socket.create_server(
        (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=2048
    )


def local_url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    if ip_address(host).is_unspecified:
        host = socket.gethostname()
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def serve(listener: socket.socket, queues: list[str], processes: int = 1) -> None:
    children: list[tuple[Any, object]] = [(_work, queue) for queue in queues] + [(_serve_web, listener)] * (
        processes - 1
    )
    for child in children:
        threading.Thread(target=_keep_running, args=child, daemon=True).start()
    _serve_web(listener)


def _serve_web(listener: socket.socket) -> None:
    if not ip_address(listener.getsockname()[0]).is_loopback and not settings.PUBLIC_URL:
        settings.ALLOWED_HOSTS.append("*")  # the operator opened it up without saying under what name
    config = uvicorn.Config(
        "crowdlink.asgi:application",
        lifespan="off",
        log_config=None,
        access_log=False,
        server_header=False,
        timeout_keep_alive=75,
        timeout_graceful_shutdown=3,
        ws_max_size=LARGEST_SOCKET_MESSAGE,
    )
    uvicorn.Server(config).run(sockets=[listener])


def _keep_running(target: Callable[[Any], None], argument: object) -> None:
    """Start the process again whenever it dies, as one that ran out of memory does."""
    while threading.main_thread().is_alive():
        process = multiprocessing.get_context("spawn").Process(
            target=_as_child, args=[target, argument], daemon=True
        )
        process.start()
        process.join()
        time.sleep(1)


def _as_child(target: Callable[[Any], None], argument: object) -> None:
    threading.Thread(target=_end_with_parent, daemon=True).start()
    os.nice(NICENESS.get(argument, 0))
    collect_seldom()
    django.setup()
    with suppress(KeyboardInterrupt):
        target(argument)


def _work(queue: str) -> None:
    from annotation.job_worker import work

    work(queue)


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os.kill(os.getpid(), signal.SIGKILL)
