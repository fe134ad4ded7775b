"""The formats that published knowledge bases come in."""

from annotation.formats import obo, skos, wikidata
from annotation.formats.format import Format
from annotation.records import Entity

READERS: dict[str, Format[tuple[int, Entity]]] = {
    "obo": Format("OBO", obo.read_entities, (".obo",), obo.recognises),
    "skos": Format("SKOS", skos.read_entities, skos.SUFFIXES, skos.recognises),
    "wikidata": Format("Wikidata dump", wikidata.read_entities, (), wikidata.recognises),
}
