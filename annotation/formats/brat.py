"""brat's standoff: a text in X.txt, and its spans and their references in X.ann."""

import hashlib
import re
import zipfile
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import PurePosixPath
from typing import BinaryIO
from urllib.parse import quote, unquote

from annotation.errors import InputError
from annotation.formats import limits
from annotation.formats.linked import Linked, LinkedSpan, Omissions, in_order, omit, one_line, type_of
from annotation.formats.marks import Annotated, Mark, assemble, link
from annotation.formats.offsets import Span
from annotation.formats.source import Source
from annotation.records import NIL

SPAN = re.compile(r"(T\S+)\t(\S+) ([0-9]{1,9} [0-9]{1,9}(?:;[0-9]{1,9} [0-9]{1,9})*)(?:\t(.*))?")
REFERENCE = re.compile(r"N\S+\t\S+ (?:Annotation:)?(\S+) (?:Referent:)?([^\s:]+):(\S+)")
NIL_ATTRIBUTE = re.compile(r"[AM]\S+\tNIL (T\S+)\s*$")
TRIGGER = re.compile(r"E\S+\t[^\s:]+:(T\S+)")
LINE = re.compile("[^\n\v\f\r\x1c-\x1e\x85\u2028\u2029]+")

OWN_KB = "KB"  # what an export calls the project's knowledge base
LONGEST_NAME = 200
TOOLS = f"[normalization]\n{OWN_KB}\t<URL>:about:blank, <URLBASE>:about:blank#%s\n"


def recognises(opening: str) -> bool:
    return bool(re.match(r"T\d+\t\S+ \d+ \d+[;\t]", opening))


def read(source: Source) -> Iterator[Annotated]:
    """The folder is the annotator, so that two folders with the same files are two opinions."""
    stem = PurePosixPath(source.file_name).stem
    text = _text(source, f"{stem}.txt")
    spans: dict[str, tuple[Span, str]] = {}
    entities: defaultdict[str, list[str]] = defaultdict(list)
    triggers, left_out = set(), Counter[str]()
    for number, whole in enumerate(source.lines(), 1):
        line, where = whole.rstrip("\r\n"), source.at(number)
        if found := SPAN.fullmatch(line):
            edges = list(map(int, re.split("[ ;]", found[3])))
            if any(text[end:start].strip() for end, start in list(pairwise(edges))[1::2]):
                left_out["spans in several parts"] += 1
            else:
                spans[found[1]] = Span(edges[0], edges[-1], found[4], where), found[2]
        elif found := REFERENCE.match(line):
            entities[found[1]].append(unquote(found[3]) if found[2] == OWN_KB else f"{found[2]}:{found[3]}")
        elif found := NIL_ATTRIBUTE.match(line):
            entities[found[1]].append("NIL")
        elif found := TRIGGER.match(line):
            triggers.add(found[1])
        elif line.startswith(tuple("RAM#*")):
            left_out["relations, attributes and notes"] += 1
        elif line.strip():
            raise InputError(
                f"{where}: this is no line of brat's. A span reads `T1<tab>Place 2 11<tab>Port Vela`."
            )
    omit(left_out, "events", len(triggers))
    marks = [
        Mark(span, link(" ".join(entities[key]), source.folder), type)
        for key, (span, type) in spans.items()
        if key not in triggers or entities[key]
    ]
    document = assemble(unquote(stem).replace("\0", "%00"), text, marks, source.name)
    document.left_out = left_out
    document.spellings = {" ".join(names): names for names in entities.values() if len(names) > 1}
    yield document


def _text(source: Source, name: str) -> str:
    """With its byte-order mark, which brat counts as a character."""
    beside = source.beside(name)
    if beside is None:
        raise InputError(f"{source.name}: its text, {name}, is missing. Load both as one folder or zip.")
    parts = ["\ufeff"] if beside.open().read(3) == "\ufeff".encode() else []
    size = 0
    for line in beside.lines():
        size += len(line)
        limits.enforce(size, limits.DOCUMENT_CHARACTERS, "characters in a document", beside.name)
        parts.append(line)
    return "".join(parts)


def write(out: BinaryIO, rows: Iterable[Linked], omissions: Omissions) -> None:
    types: set[str] = set()
    with zipfile.ZipFile(out, "w") as archive:

        def add(name: str, text: str) -> None:
            # An entry with no date, so that the same links give the same bytes.
            archive.writestr(zipfile.ZipInfo(name), text, zipfile.ZIP_DEFLATED)

        for document, spans in in_order(rows, omissions):
            stem = _stem(document.id, omissions)
            add(f"{stem}.txt", document.text)
            add(f"{stem}.ann", "".join(_lines(document.text, spans, types)))
        sections = [
            "[entities]",
            *sorted(types),
            "[relations]",
            "[events]",
            "[attributes]",
            "NIL\tArg:<ENTITY>",
        ]
        add("annotation.conf", "\n".join(sections) + "\n")
        add("tools.conf", TOOLS)


def _stem(id: str, omissions: Omissions) -> str:
    """A file name that is safe to unpack, and not hidden."""
    stem = re.sub(r"^[._~]|[^\w.-]", lambda found: "".join(f"%{byte:02X}" for byte in found[0].encode()), id)
    if len(stem.encode()) <= LONGEST_NAME:
        return stem
    omit(omissions, "document ids too long for a file name")
    return hashlib.sha256(id.encode()).hexdigest()


def _lines(text: str, spans: list[LinkedSpan], types: set[str]) -> Iterator[str]:
    for number, (mention, result) in enumerate(spans, 1):
        type = re.sub(r"[^A-Za-z0-9_]", "_", type_of(mention, result))
        types.add(type)
        parts = list(LINE.finditer(text, mention.start, mention.end))  # a span may not cross a line's end
        places = ";".join(f"{part.start()} {part.end()}" for part in parts)
        yield f"T{number}\t{type} {places}\t{' '.join(part[0] for part in parts)}\n"
        if result.entity == NIL:
            yield f"A{number}\tNIL T{number}\n"
        else:
            entity = quote(result.entity, safe=":/")
            yield f"N{number}\tReference T{number} {OWN_KB}:{entity}\t{one_line(result.name)}\n"
