"""What load balancers and Prometheus ask for, and the middleware that times requests."""

import logging
import os
import shutil
import socket
from importlib import import_module
from pathlib import Path
from time import perf_counter

from django.conf import settings
from django.db import Error
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.urls import path
from django.utils.crypto import constant_time_compare
from django.views.decorators.cache import never_cache

from crowdlink.logs import route_of
from crowdlink.middleware import Handler
from crowdlink.readiness import database, overall, readiness

SLOW_SECONDS = 1

logger = logging.getLogger("crowdlink.requests")


@never_cache
def health(request: HttpRequest) -> HttpResponse:
    try:
        database()
    except Error:
        return JsonResponse({"status": "failing"}, status=503)
    return JsonResponse({"status": "ok"})


@never_cache
def ready(request: HttpRequest) -> HttpResponse:
    states = readiness.states()
    status = overall(states)
    return JsonResponse({"status": status, "checks": states}, status=503 if status == "failing" else 200)


@never_cache
def metrics(request: HttpRequest) -> HttpResponse:
    if not settings.METRICS_TOKEN:
        return HttpResponse("Set CROWDLINK_METRICS_TOKEN to turn metrics on.\n", "text/plain", 404)
    if not constant_time_compare(
        request.headers.get("Authorization", ""), f"Bearer {settings.METRICS_TOKEN}"
    ):
        return HttpResponse("Send the token.\n", "text/plain", 401, headers={"WWW-Authenticate": "Bearer"})
    from crowdlink.metrics import exposition

    return HttpResponse(exposition(), "text/plain; version=0.0.4; charset=utf-8")


urlpatterns = [path("healthz", health), path("readyz", ready), path("metrics", metrics)]


def metrics_folder(port: int) -> Path:
    return settings.DATA / "metrics" / f"{socket.gethostname()}-{port}"


def share_metrics(port: int) -> None:
    """Call it before a server's web processes start. They add up their counts in this folder."""
    if settings.METRICS_TOKEN:
        folder = metrics_folder(port)
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = str(folder)  # read when prometheus_client is imported


def watch(get_response: Handler) -> Handler:
    """Probes come by IP address, so they are answered here, before the host name is checked."""
    import_module(settings.ROOT_URLCONF)  # no worker should wait for this once a probe has said "ready"
    probes = {f"/{route.pattern}": route.callback for route in urlpatterns}
    counting = bool(settings.METRICS_TOKEN)
    if counting:
        from crowdlink.metrics import count_request

    def respond(request: HttpRequest) -> HttpResponse:
        if probe := probes.get(request.path):
            return probe(request)
        started = perf_counter()
        response = get_response(request)
        seconds, status = perf_counter() - started, response.status_code
        method, route = request.method or "", route_of(request)
        if counting:
            count_request(method, route, status, seconds)
        # An outage, which is what gives 503, logs itself now and then.
        if (status >= 500 or seconds >= SLOW_SECONDS) and status != 503:
            facts = {"method": method, "route": route, "status": status, "seconds": round(seconds, 3)}
            level = logging.ERROR if status >= 500 else logging.WARNING
            logger.log(level, "%(method)s %(route)s gave %(status)s in %(seconds)s s", facts, extra=facts)
        return response

    return respond
