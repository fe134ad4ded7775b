"""Wikidata's JSON: dumps with one entity a line, in an array or bare. The live API gives the same items."""

import re
from collections.abc import Iterator
from typing import Any

from msgspec import Struct, json

from annotation.formats.json_lines import decode, filled_lines
from annotation.formats.shelf import Shelf
from annotation.formats.source import Source
from annotation.records import Alias, Entity, Fact

ENTITY_PREFIX = "http://www.wikidata.org/entity/"
INSTANCE_OF = "P31"
OTHER_TYPES = ("lexeme", "form", "sense", "mediainfo", "entityschema")
# Those that best tell namesakes apart. A dump that has its properties names the rest.
PROPERTY_NAMES = {
    "P17": "country",
    "P19": "place of birth",
    "P27": "citizenship",
    "P31": "instance of",
    "P50": "author",
    "P54": "team",
    "P57": "director",
    "P106": "occupation",
    "P131": "located in",
    "P136": "genre",
    "P159": "headquarters",
    "P175": "performer",
    "P279": "subclass of",
    "P361": "part of",
    "P641": "sport",
}
OPENING = re.compile(
    r'(?s)\s*\[?\s*\{(?!.{0,200}"name"\s*:)(?=.{0,400}?"(?:id|entity)"\s*:\s*"[QPL]\d+")'
    r'.*?"(?:labels|claims|lemmas|redirects?)"\s*:'
)
OTHER_ARRAY = re.compile(r'\s*\[(?!\s*\n[ \t]*\{")')  # on one line, or with an item on many

Nothing = tuple[()]  # PHP writes an empty map as []


class _Term(Struct, gc=False):
    value: str


class _Value(Struct, gc=False):
    type: str = ""
    value: Any = None


class _Snak(Struct, gc=False):
    datavalue: _Value | None = None  # absent for "no value" and "unknown value"


class _Statement(Struct, gc=False):
    mainsnak: _Snak | None = None
    rank: str = "normal"

    @property
    def target(self) -> str | None:
        given = self.mainsnak and self.mainsnak.datavalue
        if not given or not isinstance(given.value, dict) or self.rank == "deprecated":
            return None
        if given.value.get("entity-type", "item") != "item" or given.type not in ("wikibase-entityid", ""):
            return None
        number = given.value.get("numeric-id")  # all that older dumps have
        return str(given.value.get("id") or (f"Q{number}" if number else "")) or None


class Item(Struct):
    id: str = ""
    type: str = "item"
    labels: dict[str, _Term | str] | Nothing = ()  # a plain string in "simplified" subsets
    descriptions: dict[str, _Term | str] | Nothing = ()
    aliases: dict[str, list[_Term | str]] | Nothing = ()
    claims: dict[str, list[_Statement | str | float | None]] | Nothing = ()
    missing: Any = None
    redirects: dict[str, str] = {}  # `from` and `to`, as the API marks a merged item
    entity: str = ""  # with `redirect`, as a merged item's own page has it
    redirect: str = ""

    def name(self, language: str) -> str:
        return _first(self.labels, language) or next(map(_text, dict(self.labels).values()), "") or self.id

    def to_entity(self, language: str, url: str) -> Entity:
        """Its types and relations are still ids."""
        name, labels, aliases = self.name(language), dict(self.labels), dict(self.aliases)
        own = [code for code in languages_for(language) if code != "en" or language.startswith("en")]
        names = [term for code in own for term in (labels.get(code, ""), *aliases.get(code, ()))]
        facts = dict.fromkeys(
            (relation, target)
            for relation, statements in dict(self.claims).items()
            for statement in statements
            if isinstance(statement, _Statement) and (target := statement.target)
        )
        return Entity(
            id=self.id,
            name=name,
            description=_first(self.descriptions, language),
            aliases=[Alias(text) for text in dict.fromkeys(map(_text, names)) if text not in ("", name)],
            types=[target for relation, target in facts if relation == INSTANCE_OF],
            facts=[Fact(*fact) for fact in sorted(facts, key=lambda fact: fact[0] not in PROPERTY_NAMES)],
            url=url,
        )


ITEM = json.Decoder(Item)


def languages_for(language: str) -> list[str]:
    """`mul` holds the names that are the same in all languages."""
    return list(dict.fromkeys([language, language.partition("-")[0], "mul", "en"]))


def recognises(opening: str) -> bool:
    return bool(OPENING.match(opening))


def read_entities(source: Source) -> Iterator[tuple[int, Entity]]:
    language, relations = source.language.lower(), dict(PROPERTY_NAMES)
    with Shelf() as shelf:
        for number, line in _items(source):
            item = decode(line, ITEM, source.at(number))
            if item.redirect:
                shelf.merge(item.entity or item.id, item.redirect)
            elif item.type == "property":
                relations[item.id] = item.name(language)
            elif item.type not in OTHER_TYPES and item.missing is None:
                if "from" in item.redirects:
                    shelf.merge(item.redirects["from"], item.id)
                if item.id not in shelf:  # subsets that were joined may share items
                    shelf.put(number, item.to_entity(language, ENTITY_PREFIX + item.id))
        for number, entity in shelf.entities():
            entity.types = [shelf.name(type) or type for type in entity.types]
            entity.facts = [Fact(relations.get(f.relation, f.relation), f.target) for f in entity.facts]
            yield number, entity


def _items(source: Source) -> Iterator[tuple[int, str]]:
    """A dump is far too large to read as one array, and lines picked from it keep their commas."""
    if OTHER_ARRAY.match(source.opening(100)):
        yield from filled_lines(source)
        return
    for number, line in enumerate(source.lines(), 1):
        if line := line.strip("\ufeff[], \t\r\n"):
            yield number, line.replace("\\u0000", "\\ufffd")  # no database takes NUL


def _first(terms: dict[str, _Term | str] | Nothing, language: str) -> str:
    given = dict(terms)
    return next((_text(given[code]) for code in languages_for(language) if code in given), "")


def _text(term: _Term | str) -> str:
    return (term if isinstance(term, str) else term.value).strip()
