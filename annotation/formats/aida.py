"""AIDA's CoNLL TSV: a token a line, and beside it B or I, the whole mention, and the entity's names."""

import re
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import BinaryIO

import regex

from annotation.errors import InputError
from annotation.formats import limits
from annotation.formats.identifiers import as_iri
from annotation.formats.linked import OVERLAPS, Linked, LinkedSpan, Omissions, flat, in_order, omit, one_line
from annotation.formats.marks import Annotated, Mark, assemble, link
from annotation.formats.offsets import Span
from annotation.formats.source import Source
from annotation.records import NIL, Link

START = re.compile(r"-DOCSTART-(?: \((.*)\))?\s*$")
ESCAPE = re.compile(r"(?:\\u[0-9a-fA-F]{4})+")
UNSAFE = re.compile(r"\\(?=u)|[^\S ]")
TOKEN = regex.compile(r"\w+(?:[-'’.,]\w+)*|(?=[^\s\x1c-\x1f])\X")
NOT_IN_KB = "--NME--"


def recognises(opening: str) -> bool:
    return opening.lstrip().startswith("-DOCSTART- (")


def read(source: Source) -> Iterator[Annotated]:
    """The file has no spacing, so tokens are joined by a space and sentences by a line break."""
    draft = None
    for number, line in enumerate(source.lines(), 1):
        if start := START.match(line.removeprefix("\ufeff")):
            if draft:
                yield draft.finish()
            draft = _Draft(start[1] or "", source.at(number))
        elif draft:
            draft.add([cell.strip() for cell in line.rstrip().split("\t")], source.at(number))
        elif line.strip():
            raise InputError(f"{source.at(number)}: an AIDA document must open with `-DOCSTART- (ID)`.")
    if draft:
        yield draft.finish()


class _Draft:
    def __init__(self, id: str, origin: str) -> None:
        self._id, self._origin = id, origin
        self._parts: list[str] = []
        self._length, self._gap = 0, ""
        self._marks: list[Mark] = []
        self._spellings: dict[str, list[str]] = {}
        self._inside = False

    def add(self, cells: list[str], where: str) -> None:
        token, tag, whole, name, *others = [*cells, *[""] * (4 - len(cells))]
        if not any(cells):
            self._gap = self._gap and "\n"
            return
        if tag not in ("", "O", "B", "I") or (tag == "I" and not self._inside):
            raise InputError(
                f"{where}: column 2 must be B on a mention's first token and I on the rest, not {tag!r}."
            )
        start = self._length + len(self._gap)
        self._parts += [self._gap, token]
        self._length, self._gap, self._inside = start + len(token), " ", tag in ("B", "I")
        limits.enforce(self._length, limits.DOCUMENT_CHARACTERS, "characters in a document", where)
        if tag == "B":
            name = ESCAPE.sub(_unescaped, name)
            self._marks.append(Mark(Span(start, self._length, whole or None, where), link(name)))
            # A page's number is left out: it could be any other entity's id.
            self._spellings[name] = [name, *(other for other in others if "/" in other)]
        elif tag == "I":
            self._marks[-1].span = self._marks[-1].span._replace(end=self._length)

    def finish(self) -> Annotated:
        document = assemble(self._id, "".join(self._parts), self._marks, self._origin, _same_letters)
        document.spellings = self._spellings
        return document


def _unescaped(escapes: re.Match[str]) -> str:
    return bytes.fromhex(escapes[0].replace("\\u", "")).decode("utf-16-be", "replace").replace("\0", "\ufffd")


def _same_letters(covered: str, whole: str) -> bool:
    return "".join(covered.split()) == "".join(whole.split())


def write(out: BinaryIO, rows: Iterable[Linked], omissions: Omissions) -> None:
    for document, spans in in_order(rows, omissions):
        kept = flat(spans)
        omit(omissions, OVERLAPS, len(spans) - len(kept))
        lines, text = _lines(document.text, kept)
        omit(omissions, "documents' own spacing and offsets", text != document.text)
        omit(omissions, "document ids with a tab or line break", one_line(document.id) != document.id)
        out.write("\n".join([f"-DOCSTART- ({one_line(document.id)})", *lines, "", ""]).encode())


def _lines(text: str, spans: list[LinkedSpan]) -> tuple[list[str], str]:
    """The lines, and the text that a reader gets from them. A mention's edge always parts two tokens."""
    edges = [0, *(edge for mention, _ in spans for edge in (mention.start, mention.end)), len(text)]
    lines: list[str] = []
    read_back: list[str] = []
    last = 0
    for place, (start, end) in enumerate(pairwise(edges)):
        columns = _columns(text[start:end], spans[place // 2][1]) if place % 2 else ""
        for number, token in enumerate(TOKEN.finditer(text, start, end)):
            inside = bool(columns and number)
            gap = text[last : token.start()]
            if lines and not inside and ("\n" in gap or (gap and lines[-1] in (".", "!", "?"))):
                lines.append("")
            read_back += [" " if lines[-1] else "\n", token[0]] if lines else [token[0]]
            lines.append(f"{token[0]}\t{'I' if inside else 'B'}\t{columns}" if columns else token[0])
            last = token.end()
    return lines, "".join(read_back)


def _columns(mention: str, link: Link) -> str:
    whole = " ".join(mention.split())
    if link.entity == NIL:
        return f"{whole}\t{NOT_IN_KB}"
    name = UNSAFE.sub(lambda found: f"\\u{ord(found[0]):04x}", link.entity)
    return f"{whole}\t{name}\t{as_iri(link)}"
