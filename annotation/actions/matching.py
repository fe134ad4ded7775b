"""Finds the entities that a file means, where it spells their ids otherwise than the KB does."""

from array import array
from collections import defaultdict
from collections.abc import Mapping, Sequence, Set
from functools import cached_property

import numpy as np

from annotation.actions.lookup import Lookup
from annotation.database import BATCH, batched
from annotation.errors import InputError
from annotation.formats.identifiers import Spelling, spelling

Named = tuple[str, str]  # an entity's id and address


class Matcher:
    def __init__(self, lookup: Lookup) -> None:
        self._lookup = lookup
        self.respelt: dict[str, str] = {}  # the KB's id by the file's
        self._unknown: set[str] = set()
        self._numbered: tuple[str, str] | None = None  # a register that the KB's bare numbers were taken for

    def match(
        self, ids: Set[str], spellings: Mapping[str, Sequence[str]] = {}
    ) -> tuple[dict[str, str], set[str]]:
        """The KB's id for those that it has under another, and those that fit no entity or several."""
        current = self._lookup.resolve(ids - self.respelt.keys() - self._unknown)
        strange = {id for id in ids if id not in self._lookup and id not in current}
        if new := strange - self.respelt.keys() - self._unknown:
            self._respell({id: spellings.get(id) or [id] for id in sorted(new)})
        return current | {id: self.respelt[id] for id in strange - self._unknown}, strange & self._unknown

    def _respell(self, ids: dict[str, Sequence[str]]) -> None:
        names = {name: spelling(name) for names in ids.values() for name in names}
        locals_ = {name.local for name in names.values()}
        # This also fetches them from a remote KB.
        merged = self._lookup.resolve({*names, *locals_})
        alike: defaultdict[str, set[Named]] = defaultdict(set)
        for key, url in self._entities(locals_):
            for name in filter(None, (key, url)):
                alike[spelling(name).local].add((key, url))
        for old in merged:
            alike[old].add((old, ""))
        for id, its_names in ids.items():
            near = [(name, entity) for name in its_names for entity in alike[names[name].local]]
            exact = {name for name in its_names if name in self._lookup or name in merged}
            keys = exact or {key for name, (key, url) in near if name == url}
            keys = keys or {entity[0] for name, entity in near if self._fits(name, names[name], *entity)}
            if len(keys := {merged.get(key, key) for key in keys}) == 1:
                self.respelt[id] = keys.pop()
            else:
                self._unknown.add(id)
        self._lookup.resolve(self.respelt[id] for id in ids if id in self.respelt)

    def _fits(self, name: str, spelt: Spelling, key: str, url: str) -> bool:
        own, address = spelling(key), spelling(url)
        if spelt.fits(address):
            return True
        if not (spelt.space and not own.space and own.local.isdigit() and spelt.fits(own)):
            return spelt.fits(own)
        if address.local == own.local:
            return False  # the address says whose number it is
        self._numbered = self._numbered or (spelt.space, name)
        if self._numbered[0] != spelt.space:
            raise InputError(
                f"The ids {self._numbered[1]!r} and {name!r} are from different registers, and the knowledge "
                "base has bare numbers. Give its ids their prefix."
            )
        return True

    def _entities(self, locals_: set[str]) -> set[Named]:
        """Those whose id or address may end so."""
        rows = self._lookup.kb.entities.values_list("key", "url")
        if self._lookup.kb.address:
            return {row for some in batched(locals_) for row in rows.filter(key__in=some)}
        hashes, ids = self._index
        wanted = [hash(local) for local in locals_]
        ranges = zip(hashes.searchsorted(wanted), hashes.searchsorted(wanted, "right"), strict=True)
        found = {id for first, last in ranges for id in ids[first:last].tolist()}
        return {row for some in batched(found) for row in rows.filter(pk__in=some)}

    @cached_property
    def _index(self) -> tuple[np.ndarray, np.ndarray]:
        """Sorted hashes of the local parts, and their entities: a tenth of the memory that a dict takes."""
        hashes, ids = array("q"), array("q")
        rows = self._lookup.kb.entities.order_by("id").values_list("id", "key", "url")
        last = 0
        while batch := list(rows.filter(id__gt=last)[: 10 * BATCH]):
            for last, *names in batch:
                for local in {spelling(name).local for name in names if name}:
                    hashes.append(hash(local))
                    ids.append(last)
        order = np.argsort(hashes)
        return np.asarray(hashes)[order], np.asarray(ids)[order]
