"""Channels serves the sockets. HTTP goes to Django's WSGI handler on a few long-lived threads, which
keep their database connections; its ASGI handler would open one for each request."""

import os

from channels.routing import ProtocolTypeRouter
from django.core.wsgi import get_wsgi_application

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "crowdlink.settings")
django = get_wsgi_application()

from annotation.consumers import sockets  # noqa: E402  (its models need Django set up)
from crowdlink.gateway import Gateway  # noqa: E402

application = ProtocolTypeRouter({"http": Gateway(django), "websocket": sockets})
