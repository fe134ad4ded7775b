"""What every remote KB can be asked. Each answer is cached by itself, so a load resumes where it failed."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from datetime import timedelta
from typing import Any, TypeVar

import msgspec
from django.utils import timezone

from annotation.database import batched, writing
from annotation.formats import limits
from annotation.models.remote import RemoteReply
from annotation.records import Entity
from annotation.remote.calls import Caller, TooLarge

T = TypeVar("T")

LIFETIME = timedelta(days=7)  # of a cached answer
RESULTS = 10
QUERY_CHARACTERS = 250


class Service(ABC):
    def __init__(self, address: str, language: str, caller: Caller) -> None:
        self.address, self.language, self.caller = address, language, caller

    @abstractmethod
    def title(self) -> str:
        """Its name. Fails unless it replies as its kind of service does."""

    @abstractmethod
    def search(self, names: Iterable[str]) -> dict[str, list[Entity]]:
        """For each name, the entities that it may stand for, best first."""

    @abstractmethod
    def suggest(self, typed: str) -> list[Entity]:
        """For what somebody has typed so far."""

    @abstractmethod
    def entities(self, ids: Iterable[str]) -> dict[str, Entity | None]:
        """None for an id that it does not have. One that was merged gives an entity with another id."""

    def cached(
        self,
        kind: str,
        questions: Iterable[str],
        ask: Callable[[list[str]], Sequence[T]],
        shape: Any,
        size: int,
    ) -> dict[str, T]:
        """The answer to each question. `ask` gets those that are new, up to `size` at a time."""
        keys = {question: self._key(kind, question) for question in questions}
        fresh = RemoteReply.objects.filter(fetched__gt=timezone.now() - LIFETIME)
        stored: dict[str, str] = {}
        for some in batched(keys.values()):
            stored.update(fresh.filter(key__in=some).values_list("key", "reply"))
        answers = {
            q: msgspec.json.decode(stored[key], type=shape) for q, key in keys.items() if key in stored
        }
        waiting = [question for question in keys if question not in answers]
        while batch := waiting[:size]:
            if self.caller.say:
                self.caller.say(f"Asking the knowledge base ({kind}, {len(waiting):,} to go)")
            try:
                answers.update(zip(batch, ask(batch), strict=True))
            except TooLarge:
                if not (size := len(batch) // 2):
                    raise
            else:
                _remember({keys[question]: answers[question] for question in batch})
                del waiting[:size]
        return answers

    def _key(self, kind: str, question: str) -> str:
        return hashlib.sha256(ascii([self.address, self.language, kind, question]).encode()).hexdigest()


def _remember(answers: dict[str, Any]) -> None:
    now = timezone.now()
    rows = [RemoteReply(key, msgspec.json.encode(answers[key]).decode(), now) for key in sorted(answers)]
    expired = RemoteReply.objects.filter(fetched__lte=now - LIFETIME).values_list("key", flat=True)
    with writing():
        RemoteReply.objects.bulk_create(
            rows, update_conflicts=True, unique_fields=["key"], update_fields=["reply", "fetched"]
        )
    if keys := list(expired[:100]):
        with writing():
            RemoteReply.objects.filter(key__in=keys, fetched__lte=now - LIFETIME).delete()


def as_query(text: str) -> str:
    """On one line, cut to length, and without what cannot be sent."""
    return " ".join(text.replace("\0", "").encode(errors="ignore").decode().split())[:QUERY_CHARACTERS]


def storable(entities: Iterable[Entity]) -> list[Entity]:
    """Each once, held to the limits of a KB file."""
    kept: dict[str, Entity] = {}
    for entity in entities:
        if 0 < len(entity.id) <= limits.ID_CHARACTERS and len(kept) < RESULTS:
            entity.name = entity.name.strip()[: limits.NAME_CHARACTERS] or entity.id
            entity.description = entity.description[: limits.NAME_CHARACTERS]
            entity.aliases = [alias for alias in entity.aliases if len(alias.text) <= limits.NAME_CHARACTERS]
            kept.setdefault(entity.id, entity)
    return list(kept.values())
