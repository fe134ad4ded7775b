"""An HTML file as one document: the text that a browser would show. Nothing that it refers to is opened."""

import codecs
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from html.parser import HTMLParser

from annotation.errors import InputError
from annotation.formats import limits
from annotation.formats.format import OPENING_BYTES
from annotation.formats.plain_text import one_document
from annotation.formats.source import Source
from annotation.records import Document

CHARSET = re.compile(r"""(?i)<meta[^<>]{1,200}charset=["']?([\w-]+)""")
SPACES = re.compile(r"[ \t\r\n\f]+")
UNSEEN = {"script", "style", "template", "title", "noscript", "iframe", "select"}
PARAGRAPHS = "p h1 h2 h3 h4 h5 h6 blockquote pre ul ol dl table hr article section header footer figure"
LINES = "br div li dt dd tr caption figcaption address aside nav main form fieldset details summary center"
# What parts an element from the text around it. Where two meet, the wider stands.
GAPS = ["", " ", "\t", "\n", "\n\n"]
GAP_OF = (
    {"td": "\t", "th": "\t"} | dict.fromkeys(LINES.split(), "\n") | dict.fromkeys(PARAGRAPHS.split(), "\n\n")
)


def read_documents(source: Source) -> Iterator[Document]:
    blocks = []
    declared = replace(source, encoding=source.encoding or _declared_encoding(source))
    for block in declared.blocks():
        limits.enforce(declared.unpacked, limits.MARKUP_BYTES, "bytes in a web page", source.name)
        blocks.append(block)
    source.unpacked = declared.unpacked
    return one_document(source, shown_text("".join(blocks), source))


def shown_text(html: str, source: Source) -> list[str]:
    reader = _Reader()
    try:
        reader.feed(html)
        reader.close()
    except (AssertionError, ValueError):  # how the parser refuses a broken declaration or number
        raise InputError(f"{source.at(reader.getpos()[0])}: the HTML is malformed.") from None
    return reader.pieces


def _declared_encoding(source: Source) -> str | None:
    with suppress(LookupError):
        if found := CHARSET.search(source.opening(OPENING_BYTES)):
            name = codecs.lookup(found[1]).name
            return "cp1252" if name in ("iso8859-1", "ascii") else name  # as browsers do
    return None


class _Reader(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.pieces: list[str] = []
        self._gap = ""
        self._unseen: str | None = None  # the element that is being passed over
        self._preformatted = False

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if self._unseen or tag in UNSEEN:
            self._unseen = self._unseen or tag
        else:
            self._preformatted |= tag == "pre"
            self._widen(GAP_OF.get(tag, ""))

    def handle_endtag(self, tag: str) -> None:
        if not self._unseen:
            self._preformatted &= tag != "pre"
            self._widen(GAP_OF.get(tag, ""))
        elif tag == self._unseen:
            self._unseen = None

    def handle_data(self, data: str) -> None:
        if self._unseen:
            return
        if self._preformatted:
            edge, text = "\n", data.replace("\r\n", "\n")
        else:
            edge, text = " ", SPACES.sub(" ", data)
        self._widen(edge * text.startswith(edge))
        if words := text.strip(edge):
            self.pieces.append(self._gap + words if self.pieces else words)
            self._gap = edge * text.endswith(edge)

    def _widen(self, gap: str) -> None:
        self._gap = max(self._gap, gap, key=GAPS.index)
