"""Queries of the Reconciliation API 0.2 as documents for the linker, and its suggestions as candidates."""

from collections.abc import Mapping
from typing import Annotated, Any

import msgspec

from annotation.errors import InputError
from annotation.formats.limits import NAME_CHARACTERS
from annotation.models import Entity
from annotation.records import Distribution, Document, Mention, name_key

CANDIDATES = 10  # where a query sets no limit
CONTEXT_CHARACTERS = 1000
ANY_TYPE = "entity"  # OpenRefine offers the types of the first results, and this one


class Named(msgspec.Struct):
    id: str | int = ""
    name: str | None = None


Chances = list[tuple[Entity, float]]
Value = str | float | bool | Named | None


class Property(msgspec.Struct):
    v: Value | list[Value] = None


class Query(msgspec.Struct):
    query: str | None = None
    type: str | list[str] | None = None
    limit: Annotated[int, msgspec.Meta(ge=0)] | None = None
    properties: list[Property] = []

    @property
    def name(self) -> str:
        return _storable(self.query or "").strip()[:NAME_CHARACTERS]

    @property
    def types(self) -> set[str]:
        return set([self.type] if isinstance(self.type, str) else self.type or ()) - {"", ANY_TYPE}

    def as_document(self) -> Document:
        """The values of the other columns stand in for a mention's context."""
        values = [v for one in self.properties for v in (one.v if isinstance(one.v, list) else [one.v])]
        words = [v.name if isinstance(v, Named) else v for v in values]
        context = _storable(", ".join(word for word in words if isinstance(word, str)))[:CONTEXT_CHARACTERS]
        text = f"{self.name}, {context}" if context else self.name
        return Document("query", text, mentions=[Mention(0, len(self.name))] if self.name else [])


def _storable(text: str) -> str:
    return text.replace("\0", " ")


def read_queries(text: str) -> dict[str, Query]:
    try:
        return msgspec.json.decode(text, type=dict[str, Query], strict=False)
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"`queries` must be a JSON object of queries. {error}.") from None


def candidates(
    query: Query, chances: Distribution, entities: Mapping[str, Entity], sure: float
) -> list[dict[str, Any]]:
    """OpenRefine links a `match` unseen."""
    found = _with_id_first(
        query.name, [(entities[id], p) for id, p in chances.items() if id in entities], entities
    )
    if query.types:  # the chance of the types that are ruled out goes to all that remains, NIL included
        left = 1 - sum(p for entity, p in found if not query.types & {*entity.types})
        found = [(e, min(1, p / max(left, 1 - sure))) for e, p in found if query.types & {*e.types}]
    return [
        {
            "id": entity.key,
            "name": entity.name,
            "description": entity.description,
            "type": [{"id": type, "name": type} for type in entity.types],
            "score": round(100 * p, 2),
            "match": place == 0 and p >= sure,
        }
        for place, (entity, p) in enumerate(found[: query.limit or CANDIDATES])
    ]


def _with_id_first(text: str, found: Chances, entities: Mapping[str, Entity]) -> Chances:
    """An id finds its entity. One that is also its name, or another's, is as doubtful as any name."""
    named = [(entity, p) for entity, p in found if name_key(entity.name) == name_key(text)]
    if text not in entities or any(entity.key == text for entity, _ in named):
        return found
    return [(entities[text], 0.5 if named else 1.0), *((entity, p / 2) for entity, p in named)]
