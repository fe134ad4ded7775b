"""An HTML file as one document: the text that a browser would show. Nothing that it refers to is opened."""

import codecs
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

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
    source.encoding = source.encoding or _declared_encoding(source)
    blocks = []
    for block in source.blocks():
        limits.enforce(source.unpacked, limits.MARKUP_BYTES, "bytes in a web page", source.name)
        blocks.append(block)
    return one_document(source, shown_text("".join(blocks)))


def shown_text(html: str) -> list[str]:
    from lxml import etree  # Python's own parser takes quadratic time on unclosed tags

    reader: Any = _Reader()  # lxml's types ask for methods that it does without
    parser = etree.HTMLParser(target=reader, encoding="utf-8", no_network=True, huge_tree=True)
    parser.feed(f" {html}".encode())  # it refuses an empty page
    parser.close()
    return reader.pieces


def _declared_encoding(source: Source) -> str | None:
    with suppress(LookupError):
        if found := CHARSET.search(source.opening(OPENING_BYTES)):
            name = codecs.lookup(found[1]).name
            return "cp1252" if name in ("iso8859-1", "ascii") else name  # as browsers do
    return None


class _Reader:
    """Told of each tag and piece of text by the parser, which builds no tree."""

    def __init__(self) -> None:
        self.pieces: list[str] = []
        self._gap = ""
        self._unseen: str | None = None  # the element that is being passed over
        self._preformatted = False

    def start(self, tag: str, attributes: object) -> None:
        if self._unseen or tag in UNSEEN:
            self._unseen = self._unseen or tag
        else:
            self._preformatted |= tag == "pre"
            self._widen(GAP_OF.get(tag, ""))

    def end(self, tag: str) -> None:
        if not self._unseen:
            self._preformatted &= tag != "pre"
            self._widen(GAP_OF.get(tag, ""))
        elif tag == self._unseen:
            self._unseen = None

    def data(self, data: str) -> None:
        if self._unseen:
            return
        if self._preformatted:
            self._add(data.replace("\r\n", "\n"))
            return
        text = SPACES.sub(" ", data)
        self._widen(" " * text.startswith(" "))
        if words := text.strip(" "):
            self._add(words)
            self._widen(" " * text.endswith(" "))

    def close(self) -> None:
        pass

    def _add(self, text: str) -> None:
        self.pieces.append(self._gap + text if self.pieces else text)
        self._gap = ""

    def _widen(self, gap: str) -> None:
        self._gap = max(self._gap, gap, key=GAPS.index)
