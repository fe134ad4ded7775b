"""SKOS and SKOS-XL vocabularies. A concept's IRI is its id."""

import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter

from annotation.errors import InputError
from annotation.formats import limits, rdf
from annotation.formats.shelf import Shelf
from annotation.formats.source import Source
from annotation.records import Alias, Entity, Fact

SUFFIXES = (".ttl", ".n3", ".nt", ".nq", ".trig", ".rdf", ".xml", ".owl", ".skos", ".jsonld")
SKOS, XL = "http://www.w3.org/2004/02/skos/core#", "http://www.w3.org/2008/05/skos-xl#"
LABELS = ("prefLabel", "altLabel", "hiddenLabel")
PROPERTIES = {
    **{SKOS + name: name for name in (*LABELS, "definition", "scopeNote", "broader", "narrower", "related")},
    **{XL + name: f"xl:{name}" for name in LABELS},
    XL + "literalForm": "text",
    "http://www.w3.org/1999/02/22-rdf-syntax-ns#value": "text",  # of a note that is a resource
    "http://www.w3.org/1999/02/22-rdf-syntax-ns#type": "type",
    "http://www.w3.org/2000/01/rdf-schema#label": "label",
    "http://www.w3.org/2002/07/owl#deprecated": "deprecated",
    "http://purl.org/dc/terms/isReplacedBy": "isReplacedBy",
    "http://purl.org/dc/terms/replaces": "replaces",
}
NO_CONCEPTS = {SKOS + name for name in ("ConceptScheme", "Collection", "OrderedCollection")}
NO_LANGUAGE = 2  # the `_distance` of a label that has none

# Values by property, each with its language: empty for a plain literal, None for a resource.
Node = defaultdict[str, list[tuple[str, str | None]]]


def recognises(opening: str) -> bool:
    return rdf.recognises(opening) and any(sign in opening for sign in (SKOS, XL, '"@context"'))


def read_entities(source: Source) -> Iterator[tuple[int, Entity]]:
    """RDF has no order, so the statements are sorted on disk, and every concept is said to be on line 1."""
    with Shelf() as shelf:
        graph = shelf.database
        graph.execute("CREATE TABLE graph (subject, property, value, language)")
        graph.executemany("INSERT INTO graph VALUES (?, ?, ?, ?)", _statements(source))
        graph.execute("CREATE INDEX subjects ON graph (subject)")
        found = False
        for iri, rows in groupby(graph.execute("SELECT * FROM graph ORDER BY subject"), itemgetter(0)):
            node = Node(list)
            for _, name, value, language in rows:
                node[name].append((value, language))
            for old in _values(node, "replaces"):
                shelf.merge(old, iri)
            for new in (successors := [new for new in _values(node, "isReplacedBy") if new != iri]):
                shelf.merge(iri, new)
            gone = successors or {"true", "1"} & {value.lower() for value in _values(node, "deprecated")}
            if not gone and _is_concept(iri, node) and (entity := _entity(iri, node, graph, source)):
                shelf.put(1, entity)
                found = True
        if not found:
            raise InputError(f"{source.name}: the file holds no skos:Concept with a label.")
        yield from shelf.entities()


def _statements(source: Source) -> Iterator[tuple[str, str, str, str | None]]:
    from pyoxigraph import BlankNode, Literal, NamedNode

    def key(node: object) -> str:
        return (
            node.value.removeprefix(rdf.BASE).replace("\0", "") if isinstance(node, NamedNode) else str(node)
        )

    for subject, predicate, value, _ in rdf.statements(source):
        if name := PROPERTIES.get(predicate.value):
            if isinstance(value, Literal):
                yield (
                    key(subject),
                    name,
                    value.value.replace("\0", "").strip(),
                    (value.language or "").lower(),
                )
            elif name == "narrower":
                yield key(value), "broader", key(subject), None
            elif isinstance(value, NamedNode | BlankNode):
                yield key(subject), name, key(value), None


def _values(node: Node, name: str) -> list[str]:
    return sorted({value for value, _ in node[name]})


def _is_concept(iri: str, node: Node) -> bool:
    """Many files leave the type to be inferred."""
    types = set(_values(node, "type"))
    is_labelled = bool(node["prefLabel"] or node["xl:prefLabel"]) and not types & NO_CONCEPTS
    return not iri.startswith("_:") and (is_labelled or SKOS + "Concept" in types)


def _entity(iri: str, node: Node, graph: sqlite3.Connection, source: Source) -> Entity | None:
    wanted = source.language.lower()

    def texts(*names: str) -> list[tuple[int, str, str]]:
        """The best language first."""
        found: list[tuple[str, str | None]] = []
        for value, language in (pair for name in names for pair in node[name] + node[f"xl:{name}"]):
            query = "SELECT value, language FROM graph WHERE subject = ? AND property = 'text'"
            found += graph.execute(query, [value]).fetchall() if language is None else [(value, language)]
        worded = {(language or "", text) for text, language in found if text}
        return sorted((_distance(language, wanted), language, text) for language, text in worded)

    if not (names := texts("prefLabel") or texts("label")):
        return None
    _, language, name = names[0]
    others = (text for distance, its, text in texts(*LABELS) if distance <= NO_LANGUAGE or its == language)
    aliases = [Alias(text) for text in dict.fromkeys(others) if text != name]
    notes = sorted(texts("definition") + texts("scopeNote"), key=itemgetter(0))
    where = f"{source.name}, <{iri[:100]}>"
    limits.enforce(len(iri), limits.ID_CHARACTERS, "characters in an id", where)
    longest = max([len(name), *(len(alias.text) for alias in aliases)])
    limits.enforce(longest, limits.NAME_CHARACTERS, "characters in a label", where)
    return Entity(
        id=iri,
        name=name,
        description=notes[0][2] if notes else "",
        aliases=aliases,
        facts=[Fact("broader", parent) for parent in _values(node, "broader") if parent != iri],
        links=_values(node, "related"),
        url=iri if iri.startswith(("http://", "https://")) else "",
    )


def _distance(language: str, wanted: str) -> int:
    base = language.partition("-")[0]
    steps = [
        language == wanted,
        base == wanted.partition("-")[0],
        language in ("", "mul", "und"),
        base == "en",
    ]
    return [*steps, True].index(True)
