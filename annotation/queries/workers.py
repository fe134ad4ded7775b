"""Who a token belongs to, and what they have written."""

import hashlib
from functools import lru_cache
from typing import Any, NamedTuple

from annotation.models import Worker


class Bearer(NamedTuple):
    worker_id: int
    project_id: int
    project_slug: str


def token_digest(token: str) -> str:
    """Only this is stored, so that a copy of the database lets nobody answer as a worker."""
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


@lru_cache(maxsize=20_000)
def bearer_of(token: str) -> Bearer:
    """Raises Worker.DoesNotExist. A token's owner never changes; whether they may work is read each turn."""
    row = Worker.objects.values_list("id", "project_id", "project__slug").get(
        token_digest=token_digest(token)
    )
    return Bearer(*row)


def inbox(worker: Worker) -> list[dict[str, Any]]:
    """The worker's messages with their replies, oldest first."""
    return [dict(message) for message in worker.messages.order_by("id").values("text", "appeal", "reply")]
