"""Tells open pages that their project has changed.

Changes are made by other processes and hosts, so each web process looks at the few numbers that they
move. That costs an answer nothing, and no change is lost while a process restarts. Through Redis, the
first process to see a change tells the sockets of all.
"""

import asyncio
import logging
from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

from channels.db import database_sync_to_async
from channels.layers import get_channel_layer
from django.db.models import OuterRef, Subquery

from annotation.models import Answer, Project

LOOK_SECONDS = 0.4

logger = logging.getLogger(__name__)


class Stamp(NamedTuple):
    run: int | None
    revision: int
    last_answer: int | None


def members_group(project_id: int) -> str:
    return f"members-{project_id}"


def workers_group(project_id: int) -> str:
    return f"workers-{project_id}"


@database_sync_to_async
def read_stamps(project_ids: Collection[int]) -> dict[int, Stamp]:
    last_answer = Subquery(Answer.objects.filter(project=OuterRef("pk")).order_by("-id").values("id")[:1])
    rows = Project.objects.filter(pk__in=project_ids).values_list("id", "run", "revision", last_answer)
    return {project_id: Stamp(*stamp) for project_id, *stamp in rows}


class Relay:
    """Runs only while a socket is open."""

    def __init__(self) -> None:
        self._sockets: Counter[int] = Counter()
        self._seen: dict[int, Stamp] = {}
        self._looking: asyncio.Task[None] | None = None

    def watch(self, project_id: int, stamp: Stamp) -> None:
        self._sockets[project_id] += 1
        self._seen.setdefault(project_id, stamp)
        if self._looking is None or self._looking.done():
            self._looking = asyncio.create_task(self._look())

    def unwatch(self, project_id: int) -> None:
        self._sockets[project_id] -= 1
        if not self._sockets[project_id]:
            del self._sockets[project_id], self._seen[project_id]

    async def _look(self) -> None:
        while self._sockets:
            await asyncio.sleep(LOOK_SECONDS)
            try:
                for project_id, stamp in (await read_stamps(list(self._sockets))).items():
                    await self._tell(project_id, stamp)
            except Exception:
                logger.exception("Pages cannot be kept current")

    async def _tell(self, project_id: int, stamp: Stamp) -> None:
        before = self._seen.get(project_id, stamp)
        if stamp == before:
            return
        layer, message = get_channel_layer(), {"type": "changed", "stamp": list(stamp)}
        await layer.group_send(members_group(project_id), message)
        if stamp.run != before.run:
            await layer.group_send(workers_group(project_id), message)
        if project_id in self._seen:
            self._seen[project_id] = stamp


relay = Relay()
