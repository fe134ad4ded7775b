"""A client of the Reconciliation Service API, versions 0.1 and 0.2."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any
from urllib.parse import quote

import msgspec
from msgspec import Raw, Struct

from annotation.records import Entity
from annotation.remote.calls import Reply, Unavailable, allowed_host
from annotation.remote.service import RESULTS, Service, as_query, storable

KIND = "a Reconciliation service"
USUAL_BATCH, LARGEST_BATCH = 10, 50


class _Type(Struct):
    id: str | int = ""
    name: str | None = None


class _Result(Struct):
    id: str | int
    name: str | int | None = None
    description: str | None = None
    type: list[_Type | str] | _Type | str | None = None
    notable: list[_Type | str] | None = None  # the types of a suggestion


class _Results(Struct):
    result: list[_Result]


class _View(Struct):
    url: str = ""


class _Endpoint(Struct):
    service_url: str = ""
    service_path: str = ""


class _Suggest(Struct):
    entity: _Endpoint | None = None


class _Manifest(Struct, rename="camel"):
    name: str
    identifier_space: Any
    versions: list[str] = msgspec.field(default_factory=lambda: ["0.1"])
    batch_size: int | None = None
    view: _View | None = None
    suggest: _Suggest | None = None


class Reconciliation(Service):
    def title(self) -> str:
        return self._ask_for_manifest().name

    def search(self, names: Iterable[str]) -> dict[str, list[Entity]]:
        size = min(max(1, self._manifest.batch_size or USUAL_BATCH), LARGEST_BATCH)
        return self.cached("names", names, self._reconcile, list[Entity], size)

    def suggest(self, typed: str) -> list[Entity]:
        """Whole names go to the main endpoint, as many suggest services only know beginnings."""
        found: list[Entity] = []
        if self._suggest_url:
            found = self.cached("beginnings", [typed], self._suggest, list[Entity], 1)[typed]
        return found or self.search([typed])[typed]

    def entities(self, ids: Iterable[str]) -> dict[str, Entity | None]:
        """The API has no look-up by id, but asks services to find an entity by it."""
        return {id: next((e for e in found if e.id == id), None) for id, found in self.search(ids).items()}

    @cached_property
    def _manifest(self) -> _Manifest:
        return self.cached("manifest", [""], lambda _: [self._ask_for_manifest()], _Manifest, 1)[""]

    def _ask_for_manifest(self) -> _Manifest:
        manifest = self.caller.call(self.address, lambda reply: reply.decoded(_Manifest, KIND))
        if not {"0.1", "0.2"} & set(manifest.versions):
            raise Unavailable("The service speaks neither version 0.1 nor 0.2 of the Reconciliation API.")
        return manifest

    @property
    def _suggest_url(self) -> str | None:
        """None also where the manifest names a host that may not be called."""
        if not (endpoint := self._manifest.suggest and self._manifest.suggest.entity):
            return None
        url = (endpoint.service_url or self.address) + endpoint.service_path
        try:
            allowed_host(url)
        except Unavailable:
            return None
        return url

    def _suggest(self, typed: list[str]) -> list[list[Entity]]:
        query = {"prefix": as_query(typed[0])}
        found = self.caller.call(self._suggest_url or "", lambda reply: reply.decoded(_Results, KIND), query)
        return [storable(map(self._entity, found.result))]

    def _reconcile(self, names: list[str]) -> list[list[Entity]]:
        queries = {f"q{n}": {"query": as_query(name), "limit": RESULTS} for n, name in enumerate(names)}

        def read(reply: Reply) -> list[list[Entity]]:
            answers = reply.decoded(dict[str, Raw], KIND)
            if queries.keys() - answers.keys():
                raise Unavailable(f"{reply.host} left a query unanswered.", reply.retry_after)
            parts = (Reply(reply.host, reply.status, {}, bytes(answers[key])) for key in queries)
            return [storable(map(self._entity, part.decoded(_Results, KIND).result)) for part in parts]

        return self.caller.call(self.address, read, form={"queries": msgspec.json.encode(queries).decode()})

    def _entity(self, result: _Result) -> Entity:
        id, view, types = str(result.id), self._manifest.view, result.type or result.notable or []
        # Where ids are whole IRIs, the template is the id alone.
        url = id if view and view.url == "{{id}}" else view.url.replace("{{id}}", quote(id)) if view else ""
        return Entity(
            id=id,
            name=str(result.name or ""),
            description=result.description or "",
            types=[_type_name(type) for type in (types if isinstance(types, list) else [types])],
            url=url,
        )


def _type_name(type: _Type | str) -> str:
    return type if isinstance(type, str) else type.name or str(type.id)
