"""NIF 2 in Turtle, as GERBIL exchanges it."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import BinaryIO
from urllib.parse import quote, unquote

from msgspec import json

from annotation.errors import InputError
from annotation.formats.grouping import grouped
from annotation.formats.identifiers import OWN_ENTITIES, as_iri, is_iri
from annotation.formats.linked import Linked, Omissions, in_order, omit
from annotation.formats.marks import Annotated, Mark, assemble, link
from annotation.formats.offsets import Span
from annotation.formats.rdf import BASE, statements
from annotation.formats.source import Source
from annotation.records import NIL

PREFIXES = {
    "nif": "http://persistence.uni-leipzig.org/nlp2rdf/ontologies/nif-core#",
    "itsrdf": "http://www.w3.org/2005/11/its/rdf#",
    "xsd": "http://www.w3.org/2001/XMLSchema#",
}
PROPERTIES = {
    **{
        PREFIXES["nif"] + n: n for n in ("isString", "referenceContext", "anchorOf", "beginIndex", "endIndex")
    },
    **{PREFIXES["itsrdf"] + n: n for n in ("taIdentRef", "taClassRef")},
    "http://www.w3.org/1999/02/22-rdf-syntax-ns#type": "type",
}
# Parts of a text that are no mentions, unless they have a link.
STRUCTURE = {PREFIXES["nif"] + n for n in ("Context", "Section", "Paragraph", "Title", "Sentence", "Word")}
OWN_DOCUMENTS = "urn:crowdlink:document:"
NOT_IN_KB = "http://aksw.org/notInWiki/"
GLIMPSED_STATEMENTS = 20_000

Node = dict[str, list[str]]  # values by property


def recognises(opening: str) -> bool:
    return (
        bool(re.match(r"(?i)\s*+(?:#.*+\s*+)*+(?:@?prefix|@?base|<\S++\s++<)", opening))
        and PREFIXES["nif"] in opening
    )


def read(source: Source) -> Iterator[Annotated]:
    """A document's id is its IRI. If the file marks nothing at all, the mentions are left to be found."""
    marked = False

    def by_context() -> Iterator[tuple[str, tuple[str, Node]]]:
        nonlocal marked
        for iri, pairs in grouped(_triples(source)):
            node: Node = defaultdict(list)
            for name, value in dict.fromkeys(map(tuple, pairs)):
                node[name].append(value)
            if node["isString"]:
                yield iri, (iri, node)
            elif node["referenceContext"] and (node["taIdentRef"] or not STRUCTURE & {*node["type"]}):
                marked = True
                yield node["referenceContext"][0], (iri, node)

    for context, parts in grouped(by_context()):
        nodes = dict(parts)
        whole = nodes.pop(context, None)
        if whole is None and source.glimpse:
            continue
        if whole is None:
            raise InputError(f"{source.name}: mentions refer to <{context}>, which has no nif:isString.")
        if nodes or whole.get("referenceContext", [context]) == [context]:  # else a sentence of another
            document = _document(context, whole, nodes, source)
            document.mentions = document.mentions if marked else None
            yield document


def _triples(source: Source) -> Iterator[tuple[str, tuple[str, str]]]:
    """A glimpse ends between two subjects, once it has a text."""
    last, has_text = "", False
    for number, quad in enumerate(statements(source)):
        if name := PROPERTIES.get(quad.predicate.value):
            subject, value = (getattr(term, "value", "") for term in (quad.subject, quad.object))
            if "\0" in value:
                raise InputError(f"{source.name}, <{subject}>: a NUL character cannot be stored.")
            if source.glimpse and has_text and number > GLIMPSED_STATEMENTS and subject != last:
                return
            last, has_text = subject, has_text or name == "isString"
            yield subject, (name, value)


def _document(iri: str, context: Node, mentions: dict[str, Node], source: Source) -> Annotated:
    origin = f"{source.name}, <{iri}>"
    text, *others = context["isString"]
    if others:
        raise InputError(f"{origin}: it has two texts.")
    first = _index(context, "beginIndex", origin) if context.get("beginIndex") else 0
    marks, spellings = [], {}
    for key, node in mentions.items():
        where = f"{source.name}, <{key}>"
        start, end = (_index(node, name, where) - first for name in ("beginIndex", "endIndex"))
        refs = node.get("taIdentRef", [])
        names = [_own(ref, OWN_ENTITIES) for ref in refs if "/notInWiki" not in ref]
        spellings[" ".join(names)] = names
        answer = link(" ".join(names) or "NIL") if refs else None
        quote, type = (next(iter(node.get(name, [])), None) for name in ("anchorOf", "taClassRef"))
        marks.append(Mark(Span(start, end, quote, where), answer, type or ""))
    id = _own(iri.removesuffix(f"#char=0,{len(text)}"), OWN_DOCUMENTS).removeprefix(BASE)
    document = assemble(id, text, marks, origin)
    document.spellings = spellings
    return document


def _index(node: Node, name: str, where: str) -> int:
    values = node.get(name, [])
    if len(values) != 1 or not re.fullmatch("[0-9]{1,9}", values[0]):
        raise InputError(f"{where}: it needs one nif:{name}, a whole number.")
    return int(values[0])


def _own(iri: str, prefix: str) -> str:
    """The id that an export made the IRI from, or else the IRI."""
    return unquote(iri.removeprefix(prefix)).replace("\0", "%00") if iri.startswith(prefix) else iri


def write(out: BinaryIO, rows: Iterable[Linked], omissions: Omissions) -> None:
    out.write("".join(f"@prefix {name}: <{iri}> .\n" for name, iri in PREFIXES.items()).encode())
    for document, spans in in_order(rows, omissions, holds_confidence=True):
        text = document.text
        iri = document.id if is_iri(document.id) else OWN_DOCUMENTS + quote(document.id, safe="")
        context, stem = (iri, f"{iri};") if "#" in iri else (f"{iri}#char=0,{len(text)}", f"{iri}#")
        nodes = [_string(context, "Context", 0, len(text), f"nif:isString {_literal(text)}")]
        for mention, result in spans:
            start, end = mention.start, mention.end
            name, anchor = f"{stem}char={start},{end}", text[start:end]
            unknown = result.entity == NIL
            entity = NOT_IN_KB + quote("_".join(anchor.split()), safe="") if unknown else as_iri(result)
            facts = [
                f"nif:referenceContext <{context}>",
                f"nif:anchorOf {_literal(anchor)}",
                f"itsrdf:taIdentRef <{entity}>",
                f'itsrdf:taConfidence "{result.confidence:.5g}"^^xsd:double',
            ]
            if is_iri(type := str(mention.extra.get("type") or result.type)):
                facts.append(f"itsrdf:taClassRef <{type}>")
            else:
                omit(omissions, "mentions' types that are no IRIs", "type" in mention.extra)
            # A mention of the whole text must not be the same node as its context.
            nodes.append(_string(name + ";mention" * (name == context), "Phrase", start, end, *facts))
        out.write("".join(nodes).encode())


def _string(iri: str, kind: str, start: int, end: int, *facts: str) -> str:
    lines = [
        f"\n<{iri}> a nif:{kind}, nif:String, nif:RFC5147String",
        f'nif:beginIndex "{start}"^^xsd:nonNegativeInteger',
        f'nif:endIndex "{end}"^^xsd:nonNegativeInteger',
        *facts,
    ]
    return " ;\n  ".join(lines) + " .\n"


def _literal(text: str) -> str:
    """Every escape of JSON's that msgspec writes is one of Turtle's too."""
    return json.encode(text).decode()
