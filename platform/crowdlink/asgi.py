"""Channels serves the sockets. HTTP goes to Django's WSGI handler on a few long-lived threads, which
keep their database connections; its ASGI handler would open one for each request."""

import os

from a2wsgi import WSGIMiddleware
from channels.routing import ProtocolTypeRouter
from django.core.wsgi import get_wsgi_application

HTTP_THREADS = 16

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "crowdlink.settings")
http = WSGIMiddleware(get_wsgi_application(), workers=HTTP_THREADS)  # type: ignore[arg-type]

from annotation.consumers import sockets  # noqa: E402  (its models need Django set up)

application = ProtocolTypeRouter({"http": http, "websocket": sockets})
