"""The sockets of open pages. They carry only news that something changed; pages then ask for it."""

import asyncio
from typing import Any

from channels.auth import AuthMiddlewareStack
from channels.db import database_sync_to_async
from channels.generic.websocket import AsyncWebsocketConsumer
from channels.routing import URLRouter
from channels.security.websocket import AllowedHostsOriginValidator, OriginValidator
from django.conf import settings
from django.urls import path, re_path
from msgspec import json

from annotation.models import Project, Worker
from annotation.queries.access import projects_of
from annotation.queries.workers import bearer_of
from annotation.relay import Stamp, members_group, read_stamps, relay, workers_group

TOKEN_SECONDS = 10


class ProjectSocket(AsyncWebsocketConsumer):
    event: str
    project_id: int | None = None
    told: Stamp | None = None

    async def __call__(self, *arguments: Any) -> None:
        try:
            await super().__call__(*arguments)
        finally:  # `disconnect` is not called when the channel layer fails
            if self.project_id is not None:
                relay.unwatch(self.project_id)

    @property
    def slug(self) -> str:
        return self.scope["url_route"]["kwargs"]["slug"]

    async def follow(self, project_id: int, group: str) -> None:
        """Sends the event once at the start too, for a page that missed one while it was cut off."""
        self.groups = [group]  # Channels leaves these when the socket closes
        await self.channel_layer.group_add(group, self.channel_name)
        if stamp := (await read_stamps([project_id])).get(project_id):
            self.project_id = project_id
            relay.watch(project_id, stamp)
            await self.changed({"stamp": stamp})

    async def changed(self, message: dict[str, Any]) -> None:
        stamp = Stamp(*message["stamp"])
        if self.told and (stamp == self.told or stamp.revision < self.told.revision):
            return
        if self.told and stamp.revision != self.told.revision and not await self.still_belongs():
            await self.close()
            return
        self.told = stamp
        await self.send(json.encode({"event": self.event, "run": stamp.run}).decode())

    async def still_belongs(self) -> bool:
        return True


class MemberSocket(ProjectSocket):
    event = "changed"

    async def connect(self) -> None:
        project = await self.project()
        if project is None:
            await self.close()
            return
        await self.accept()
        await self.follow(project.pk, members_group(project.pk))

    async def still_belongs(self) -> bool:
        return await self.project() is not None

    @database_sync_to_async
    def project(self) -> Project | None:
        return projects_of(self.scope["user"]).filter(slug=self.slug).first()


class WorkerSocket(ProjectSocket):
    """The first message is the worker's token: in the address it would end up in logs."""

    event = "suggestions"

    async def connect(self) -> None:
        await self.accept()
        self._deadline = asyncio.create_task(self._close_if_silent())

    async def _close_if_silent(self) -> None:
        await asyncio.sleep(TOKEN_SECONDS)
        await self.close()

    async def receive(self, text_data: str | None = None, bytes_data: bytes | None = None) -> None:
        if self.project_id is not None:
            return
        self._deadline.cancel()
        try:
            bearer = await database_sync_to_async(bearer_of)(text_data or "")
        except Worker.DoesNotExist:
            bearer = None
        if bearer and bearer.project_slug == self.slug:
            await self.follow(bearer.project_id, workers_group(bearer.project_id))
        else:
            await self.close()

    async def disconnect(self, code: int) -> None:
        self._deadline.cancel()


class NoSocket(AsyncWebsocketConsumer):
    async def connect(self) -> None:
        await self.close()


class OwnPageOrProgram(OriginValidator):
    """A browser always names an origin, and a program need not."""

    def valid_origin(self, parsed_origin: Any) -> bool:
        return parsed_origin is None or super().valid_origin(parsed_origin)


sockets = URLRouter(
    [
        path(
            "ws/projects/<slug:slug>",
            AllowedHostsOriginValidator(AuthMiddlewareStack(MemberSocket.as_asgi())),
        ),
        path("ws/work/<slug:slug>", OwnPageOrProgram(WorkerSocket.as_asgi(), settings.ALLOWED_HOSTS)),
        re_path("", NoSocket.as_asgi()),
    ]
)
