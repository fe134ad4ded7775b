"""The statements of an RDF file in any common syntax. It can make the parser read no other file or host."""

import io
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import TYPE_CHECKING, Any, BinaryIO, cast
from xml.sax import ContentHandler, SAXParseException

import msgspec
from defusedxml import DefusedXmlException
from defusedxml.expatreader import create_parser

from annotation.errors import InputError
from annotation.formats import limits
from annotation.formats.json_lines import check_nesting, decode
from annotation.formats.source import Source

if TYPE_CHECKING:
    from pyoxigraph import Quad

BASE = "http://document.invalid/"  # for a file whose IRIs are relative
XML = re.compile(r"\s*<(?:[?!]|[\w:.-]+\s)")
XML_DECLARATION = re.compile(r"""\s*<\?xml\s[^>]*?(?:encoding\s*=\s*["']([\w.-]+)["'][^>]*)?>""")
JSON = re.compile(r'\s*(?:\[\s*)?\{\s*"')
TURTLE = re.compile(r"(?i)\s*+(?:#.*+\s*+)*+(?:@?prefix\s|@?base\s|(?:<\S++|_:\S++)\s++(?:<|a\s))")
OPENING = 2**16
# The parser recurses into both, and would crash the process.
XML_NESTING, TRIPLE_TERMS = 200, 1000


def recognises(opening: str) -> bool:
    return bool(
        TURTLE.match(opening)
        or (XML.match(opening) and "22-rdf-syntax-ns#" in opening)
        or (JSON.match(opening) and re.search('"@(?:context|graph|id)"', opening))
    )


def statements(source: Source) -> Iterator["Quad"]:
    from pyoxigraph import RdfFormat, parse

    opening = source.opening(OPENING)
    if XML.match(opening):
        syntax, lines = RdfFormat.RDF_XML, _checked_xml(source, opening)
    elif JSON.match(opening):
        syntax, lines = RdfFormat.JSON_LD, iter([_checked_json(source)])
    else:  # TriG includes Turtle and N-Triples
        syntax, lines = (
            RdfFormat.N_QUADS if source.suffix == ".nq" else RdfFormat.TRIG,
            _checked_turtle(source),
        )
    try:
        yield from parse(cast(BinaryIO, _Utf8(lines)), syntax, base_iri=BASE, lenient=True)
    except SyntaxError as error:
        where = source.at(error.lineno) if error.lineno else source.name
        if "LoadDocumentCallback" in error.msg:
            raise InputError(f"{where}: a remote @context is not fetched. Put it into the file.") from None
        name = "Turtle" if syntax == RdfFormat.TRIG else syntax.name
        raise InputError(f"{where}: this is not valid {name}. {error.msg}") from None


def _checked_xml(source: Source, opening: str) -> Iterator[str]:
    """The RDF parser would expand entities, takes only UTF-8, and overlooks that a file is cut short."""
    declaration = XML_DECLARATION.match(opening)
    source = replace(source, encoding=source.encoding or (declaration and declaration[1]))

    def lines() -> Iterator[str]:
        rest = source.lines()
        return chain([XML_DECLARATION.sub("", next(rest), 1)], rest)

    guard = create_parser()
    guard.setContentHandler(_Depth(source.name))
    for number, line in enumerate(chain(lines(), [None]), 1):
        try:
            if line and "<!ENTITY" in line:  # the RDF parser heeds one even in a comment
                raise DefusedXmlException
            guard.close() if line is None else guard.feed(line)
        except DefusedXmlException:
            advice = "Save the file as Turtle, or as RDF/XML without entities."
            raise InputError(f"{source.at(number)}: XML entities are not read. {advice}") from None
        except SAXParseException as error:
            where = source.at(error.getLineNumber() or number)
            raise InputError(f"{where}: this is not valid XML ({error.getMessage()}).") from None
    return lines()


class _Depth(ContentHandler):
    def __init__(self, where: str) -> None:
        super().__init__()
        self._where, self._depth = where, 0

    def startElement(self, name: str, attrs: object) -> None:
        self._depth += 1
        limits.enforce(self._depth, XML_NESTING, "levels of nesting", self._where)

    def endElement(self, name: str) -> None:
        self._depth -= 1


def _checked_turtle(source: Source) -> Iterator[str]:
    terms = 0
    for number, line in enumerate(source.lines(), 1):
        if "<<(" in line:
            terms += line.count("<<(")
            limits.enforce(terms, TRIPLE_TERMS, "triples nested in triples", source.at(number))
        yield line


def _checked_json(source: Source) -> str:
    """The RDF parser holds it whole, so its size and depth are bounded first."""
    text = io.StringIO()
    for line in source.lines():
        text.write(line)
        limits.enforce(text.tell(), limits.LINE_CHARACTERS, "characters in JSON-LD. Use Turtle", source.name)
    check_nesting(decode(text.getvalue(), msgspec.json.Decoder(), source.name), source.name)
    return text.getvalue()


class _Utf8(io.RawIOBase):
    def __init__(self, lines: Iterator[str]) -> None:
        self._lines, self._rest = filter(None, lines), memoryview(b"")

    def readinto(self, buffer: Any) -> int:
        self._rest = self._rest or memoryview(next(self._lines, "").encode())
        size = min(len(buffer), len(self._rest))
        buffer[:size], self._rest = self._rest[:size], self._rest[size:]
        return size
