"""Live Wikidata, or another Wikibase, through its action API."""

import re
from collections.abc import Iterable
from typing import Any, TypeVar
from urllib.parse import urljoin, urlsplit

from django.conf import settings
from msgspec import Struct

from annotation.errors import InputError
from annotation.formats.wikidata import ENTITY_PREFIX, PROPERTY_NAMES, Item, languages_for
from annotation.records import Alias, Entity, Fact
from annotation.remote.calls import Reply, Unavailable
from annotation.remote.service import RESULTS, Service, as_query, storable

T = TypeVar("T")

WIKIDATA_API = "https://www.wikidata.org/w/api.php"
KIND = "Wikibase's API"
ITEM_ID = re.compile(r"Q[1-9][0-9]{0,8}")  # any other id would fail its whole call
MOST_IDS, MOST_ITEMS = 50, 20  # in a call; an item's statements can fill a megabyte
MAXLAG_SECONDS = 5
PASSING_ERROR = re.compile("maxlag|ratelimited|readonly|internal_api_error|busy|backend")


class _Error(Struct):
    code: str = ""
    info: str = ""


class _Outcome(Struct):
    error: _Error | None = None


class _Match(Struct):
    type: str = ""
    text: str = ""


class _Hit(Struct):
    id: str
    label: str = ""
    description: str = ""
    match: _Match | None = None


class _Hits(Struct):
    search: list[_Hit]


class _Items(Struct):
    entities: dict[str, Item]


class Wikibase(Service):
    def title(self) -> str:
        if self.address == WIKIDATA_API and not settings.CONTACT:
            raise InputError(
                "Wikidata wants to know whom to write to. "
                "The server's operator sets CROWDLINK_CONTACT to their e-mail address."
            )
        self._search(["a"])
        return "Wikidata" if self.address == WIKIDATA_API else f"Wikibase at {urlsplit(self.address).netloc}"

    def search(self, names: Iterable[str]) -> dict[str, list[Entity]]:
        hits = self.cached("names", names, self._search, list[Entity], 1)
        whole = self.entities(hit.id for found in hits.values() for hit in found)
        return {
            name: storable(filter(None, (whole[hit.id] for hit in found))) for name, found in hits.items()
        }

    def suggest(self, typed: str) -> list[Entity]:
        """Without their statements, which would take two more calls."""
        return self.cached("names", [typed], self._search, list[Entity], 1)[typed]

    def entities(self, ids: Iterable[str]) -> dict[str, Entity | None]:
        found: dict[str, Entity | None] = dict.fromkeys(ids)
        found |= self.cached(
            "entities", filter(ITEM_ID.fullmatch, found), self._get, Entity | None, MOST_ITEMS
        )
        present = list(filter(None, found.values()))
        types = filter(ITEM_ID.fullmatch, (type for entity in present for type in entity.types))
        names = self.cached("types", types, self._names, str, MOST_IDS)
        relations = PROPERTY_NAMES if self.address == WIKIDATA_API else {}
        for entity in present:
            entity.types = [names.get(type, type) for type in entity.types]
            entity.facts = [Fact(relations.get(f.relation, f.relation), f.target) for f in entity.facts]
        return found

    def _search(self, names: list[str]) -> list[list[Entity]]:
        query = {"search": as_query(names[0]), "language": self.language, "uselang": self.language}
        hits = self._call(_Hits, action="wbsearchentities", type="item", limit=str(RESULTS), **query).search
        return [storable(map(self._found, hits))]

    def _found(self, hit: _Hit) -> Entity:
        matched = hit.match.text if hit.match and hit.match.type in ("label", "alias") else ""
        aliases = [Alias(matched)] if hit.label and matched not in ("", hit.label) else []
        return Entity(hit.id, hit.label or matched, hit.description, aliases, url=self._url(hit.id))

    def _get(self, ids: list[str]) -> list[Entity | None]:
        items = self._items(ids, "labels|aliases|descriptions|claims")
        return [
            storable([one.to_entity(self.language, self._url(one.id))])[0] if one else None for one in items
        ]

    def _names(self, ids: list[str]) -> list[str]:
        items = self._items(ids, "labels")
        return [item.name(self.language) if item else id for id, item in zip(ids, items, strict=True)]

    def _items(self, ids: list[str], parts: str) -> list[Item | None]:
        languages = "|".join(languages_for(self.language))
        given = self._call(
            _Items, action="wbgetentities", ids="|".join(ids), props=parts, languages=languages
        )
        items = {item.redirects["from"]: item for item in given.entities.values() if "from" in item.redirects}
        items |= given.entities
        if any(id not in items or not ITEM_ID.fullmatch(items[id].id or id) for id in ids):
            raise Unavailable(f"{urlsplit(self.address).netloc} left an id unanswered.")
        return [items[id] if items[id].id and items[id].missing is None else None for id in ids]

    def _url(self, id: str) -> str:
        return ENTITY_PREFIX + id if self.address == WIKIDATA_API else urljoin(self.address, f"/entity/{id}")

    def _call(self, shape: type[T], **query: Any) -> T:
        def read(reply: Reply) -> T:
            if error := reply.decoded(_Outcome, KIND).error:
                wait = reply.retry_after if PASSING_ERROR.search(error.code) else None
                raise Unavailable(f"{reply.host} reports {error.code[:60]}: {error.info[:200] or '-'}", wait)
            return reply.decoded(shape, KIND)

        lag = {"maxlag": str(MAXLAG_SECONDS)} if self.caller.say else {}
        return self.caller.call(self.address, read, {"format": "json", **query, **lag})
