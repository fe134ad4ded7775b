"""The ways to spell one entity's id: bare, with a prefix, or as an IRI."""

import re
from typing import NamedTuple
from urllib.parse import quote, unquote

from annotation.records import Link

OWN_ENTITIES = "urn:crowdlink:entity:"  # for those that have no IRI
WIKIDATA = "http://www.wikidata.org/entity/"

IRI = re.compile(
    r"(?i)(?:https?://[\w.-]+(?::\d+)?(?=[/#?]|$)|urn:)(?:[\w!$&'()*+,./:;=?@~#-]|%[0-9a-f]{2})*"
)
WEB = re.compile(r"(?i)https?://(?:www\.)?(.*?/(?:wiki|resource|page)/|.*[/#=])(.+?)/?")
PREFIXED = re.compile(r"([A-Za-z][\w.-]*):(.+)")
FREEBASE = re.compile(r"(?:/|.*freebase\.com/(?:ns/)?)([mg])[./](\w+)")
WIKIPEDIA = re.compile(r"(?:(\w+)\.)?(?:(?:m\.)?wikipedia|dbpedia)\.org/(?:wiki|resource|page)/")
SAME_SPACES = {
    "wd": "wikidata",
    "wikidata.org/entity/": "wikidata",
    "wikidata.org/wiki/": "wikidata",
    "dbr": "en.wikipedia",
    "dbpedia": "en.wikipedia",
}


class Spelling(NamedTuple):
    space: str  # empty for a bare id
    local: str

    def fits(self, other: "Spelling") -> bool:
        """The same number in two registers is two entities. A prefix fits an address that names it."""
        short, long = sorted([self.space, other.space], key=len)
        return self.local == other.local and (short in ("", long) or short in re.split(r"[./#?=]", long))


def spelling(id: str) -> Spelling:
    space, local = "", id
    if id.startswith(OWN_ENTITIES):
        return spelling(unquote(id.removeprefix(OWN_ENTITIES)))
    if found := FREEBASE.fullmatch(id):
        space, local = "freebase", f"{found[1]}.{found[2]}"
    elif found := WEB.fullmatch(id):
        space, local = found[1].lower(), unquote(found[2])
        if space.endswith("/obo/") and "_" in local:
            return spelling(local.replace("_", ":", 1))
        if wiki := WIKIPEDIA.fullmatch(space):
            space = f"{wiki[1] or 'en'}.wikipedia"
        elif inner := PREFIXED.fullmatch(local):  # as at identifiers.org
            space, local = inner[1].lower(), inner[2]
    elif found := PREFIXED.fullmatch(id):
        space, local = found[1].lower(), found[2]
    if ":" in local and space.endswith(
        "wikipedia"
    ):  # a title with a colon reads alike with and without its address
        return spelling(local)
    return Spelling(SAME_SPACES.get(space, space), local.replace(" ", "_"))


def is_iri(text: str) -> bool:
    return bool(IRI.fullmatch(text)) and text.count("#") < 2


def as_iri(link: Link) -> str:
    """The entity's id if that is an IRI, or else its address, or else one that is made from the id."""
    if is_iri(link.entity):
        return link.entity
    if spelling(link.url) == ("wikidata", link.entity):
        return WIKIDATA + link.entity
    return link.url if is_iri(link.url) else OWN_ENTITIES + quote(link.entity, safe="")
