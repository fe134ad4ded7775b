"""PubTator: a title, an abstract, and a line for each mention with offsets over both."""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import BinaryIO

from annotation.errors import InputError
from annotation.formats import limits
from annotation.formats.format import OPENING_BYTES
from annotation.formats.linked import Linked, Omissions, in_order, omit, one_line, type_of
from annotation.formats.marks import Annotated, Mark, assemble, link
from annotation.formats.offsets import Span, same_words
from annotation.formats.source import Source

PASSAGE = re.compile(r"\ufeff?([^|\t]+)\|(t|a)\|(.*)", re.DOTALL)
MENTION = re.compile(r"(?m)^[^|\t\n]+\t\d+\t\d+\t")
NUMBER = re.compile(r"[0-9]{1,9}")
TITLE_END = re.compile(r"(?:\n|(?<=[.!?]) )(?=.)", re.DOTALL)
UNLINKED, NOT_IN_KB = "-", "-1"


def recognises(opening: str) -> bool:
    return bool(re.match(r"\s*+[^|\t\n{\[]++\|t\|[^\r\n]*+\s++[^|\t\n]++\|a\|", opening))


def read(source: Source) -> Iterator[Annotated]:
    marked = MENTION.search(source.opening(OPENING_BYTES))
    for _, lines in groupby(_numbered(source), key=lambda line: line[0]):
        document = _document((line, source.at(number)) for _, number, line in lines)
        if not marked and not document.mentions:
            document.mentions = None  # PubTator's input has the same form as its output
        yield document


def _numbered(source: Source) -> Iterator[tuple[int, int, str]]:
    """Each line that is not blank, after the number of its document and its own."""
    documents = 0
    for number, line in enumerate(source.lines(), 1):
        if line.strip():
            documents += bool((passage := PASSAGE.match(line)) and passage[2] == "t")
            yield documents, number, line.rstrip("\r\n")


def _document(lines: Iterator[tuple[str, str]]) -> Annotated:
    first, origin = next(lines)
    if not (title := PASSAGE.match(first)) or title[2] != "t":
        raise InputError(f"{origin}: a PubTator document must open with `ID|t|TITLE`.")
    id, text = title[1].strip(), title[3]
    marks, relations = [], 0
    for line, where in lines:
        passage, cells = PASSAGE.match(line), line.split("\t")
        if (passage[1] if passage else cells[0]).strip() != id or not (passage or len(cells) > 3):
            raise InputError(
                f"{where}: expected the abstract of {id!r}, or its id, start, end and mention between tabs."
            )
        if passage:
            text += f" {passage[3]}" if passage[3] else ""
            limits.enforce(len(text), limits.DOCUMENT_CHARACTERS, "characters in a document", where)
        elif cells[1][:1].isalpha():
            relations += 1
        else:
            marks.append(_mark(cells, where))
    document = assemble(id, text, marks, origin, _same_when_simplified)
    omit(document.left_out, "relations", relations)
    return document


def _mark(cells: list[str], where: str) -> Mark:
    _, start, end, quote, type, entity, *_ = [*cells, "", ""]
    if not NUMBER.fullmatch(start.strip()) or not NUMBER.fullmatch(end.strip()):
        raise InputError(f"{where}: the start and the end must be whole numbers.")
    answer = None if entity.strip() == UNLINKED else link(entity)
    return Mark(Span(int(start), int(end), quote, where), answer, type.strip())


def _same_when_simplified(covered: str, quote: str) -> bool:
    """PubTator quotes TNF-α as TNF-a, and SARS-CoV-2 as SARS CoV 2."""
    if same_words(covered, quote):
        return True
    pairs = list(zip(covered, quote, strict=False))
    return (
        len(covered) == len(quote)
        and any(own == quoted and own.isalnum() for own, quoted in pairs)
        and all(
            own == quoted or (quoted == " " and not own.isalnum()) or (quoted.isascii() and not own.isascii())
            for own, quoted in pairs
        )
    )


def write(out: BinaryIO, rows: Iterable[Linked], omissions: Omissions) -> None:
    """The first line or sentence stands as the title."""
    for document, spans in in_order(rows, omissions):
        id, text = one_line(document.id).replace("|", "_"), one_line(document.text)
        omit(omissions, "document ids with a bar, tab or line break", id != document.id)
        omit(omissions, "documents' line breaks and tabs, which became spaces", text != document.text)
        cut = found.start() if (found := TITLE_END.search(document.text, 1)) else len(text)
        lines = [f"{id}|t|{text[:cut]}", f"{id}|a|{text[cut + 1 :]}"]
        for mention, result in spans:
            start, end = mention.start, mention.end
            cells = [
                id,
                str(start),
                str(end),
                text[start:end],
                type_of(mention, result),
                result.entity or NOT_IN_KB,
            ]
            lines.append("\t".join(map(one_line, cells)))
        out.write("\n".join([*lines, "", ""]).encode())
