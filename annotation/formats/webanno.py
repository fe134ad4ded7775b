"""WebAnno TSV 3, as INCEpTION exports it: sentences, then a token a line with a column for each feature."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import NamedTuple

from annotation.errors import InputError
from annotation.formats import limits
from annotation.formats.marks import NOBODY, Annotated, Mark, assemble, link
from annotation.formats.offsets import Span, code_points
from annotation.formats.source import Source

TOKEN = re.compile(r"\d+-\d+(\.\d+)?\t([0-9]{1,9})-([0-9]{1,9})\t([^\t]*)(?:\t(.*))?")
# One of a cell's stacked values, and the number that ties it to other tokens.
VALUE = re.compile(r"((?:\\.|[^\\|])+?)(?:\[(\d+)\])?(?:\||$)")
ESCAPES = {"t": "\t", "n": "\n", "r": "\r", "f": "\f"}
ENTITY_LAYER = re.compile(r"(?i)entit|mention")
LINK_FEATURE = re.compile(r"(?i)identifier|wiki|^(?:kb|link|concept|entity_?id|qid|iri|uri|url)")
DOCUMENT_FOLDER = re.compile(r"(?:.*/)?([^/]+\.(?!zip/)[a-z]{2,6})/")  # as in annotation/news.txt/ann.tsv
BEFORE_ANNOTATION = "INITIAL_CAS"
WIDEST_GAP = 1000  # between two sentences; beyond it the offsets are not the document's


class Layer(NamedTuple):
    name: str
    features: list[str]


class Row(NamedTuple):
    span: Span
    cells: list[str]


@dataclass
class Sentence:
    lines: list[str] = field(default_factory=list)
    rows: list[Row] = field(default_factory=list)


def recognises(opening: str) -> bool:
    return opening.lstrip().startswith("#FORMAT=WebAnno TSV 3")


def read(source: Source) -> Iterator[Annotated]:
    """In the export of a whole project, the folder is the document and the file is the annotator."""
    id, annotator = PurePosixPath(source.folder, PurePosixPath(source.file_name).stem).as_posix(), NOBODY
    if folder := DOCUMENT_FOLDER.fullmatch(source.folder):
        id, annotator = folder[1], PurePosixPath(source.file_name).stem
    layers: list[Layer] = []
    text, rows = _joined(_sentences(source, layers), source)
    marks: list[Mark] = []
    column = 0
    for layer in layers:
        marks += _marks(layer, column, text, rows, annotator)
        column += len(layer.features)
    if annotator == BEFORE_ANNOTATION:  # what was imported, perhaps from a model
        marks = []
    yield assemble(id, text, marks, source.name)


def _sentences(source: Source, layers: list[Layer]) -> Iterator[Sentence]:
    """Adds the header's span layers to `layers`. Their columns come before those of chains and relations."""
    sentence = Sentence()
    for number, whole in enumerate(source.lines(), 1):
        line, where = whole.rstrip("\r\n"), source.at(number)
        if line.startswith("#T_SP="):
            name, *features = line.removeprefix("#T_SP=").strip().split("|")
            layers.append(Layer(name.rpartition(".")[2], features or [""]))
        elif line.startswith("#Text="):
            if sentence.rows:
                yield sentence
                sentence = Sentence()
            sentence.lines.append(_unescaped(line.removeprefix("#Text=")))
        elif (token := TOKEN.fullmatch(line)) and sentence.lines:
            cells, needed = (token[5] or "").split("\t"), sum(len(layer.features) for layer in layers)
            if len(cells) < needed:
                raise InputError(
                    f"{where}: the header names {needed} features, but the token has {len(cells)}."
                )
            span = Span(int(token[2]), int(token[3]), _unescaped(token[4]), where)
            if span.start != span.end:
                sentence.rows.append(Row(span, cells))
        elif line.strip() and not line.startswith("#"):
            raise InputError(
                f"{where}: expected `#Text=`, or a token below it such as `1-1<tab>0-4<tab>Port`."
            )
    if sentence.rows:
        yield sentence


def _joined(sentences: Iterator[Sentence], source: Source) -> tuple[str, list[Row]]:
    """The text, and its rows in code points. What stood between sentences is lost, but not its length."""
    parts, rows = [], []
    length = counted = 0  # in code points, and as the file counts
    for sentence in sentences:
        text, spans = "\n".join(sentence.lines).lstrip(), [row.span for row in sentence.rows]
        first = spans[0].start
        gap = first - counted if 0 <= first - counted <= WIDEST_GAP else 1
        parts += [("\n" if length else " ") * gap, text]
        own = [span._replace(start=span.start - first, end=span.end - first) for span in spans]
        for (span, cells), (start, end) in zip(sentence.rows, code_points(text, own), strict=True):
            rows.append(Row(span._replace(start=length + gap + start, end=length + gap + end), cells))
        length, counted = length + gap + len(text), first + len(text.encode("utf-16-le")) // 2
        limits.enforce(length, limits.DOCUMENT_CHARACTERS, "characters in a document", source.name)
    return "".join(parts), rows


def _marks(layer: Layer, column: int, text: str, rows: list[Row], annotator: str) -> Iterator[Mark]:
    spans: dict[tuple[int, int] | str, tuple[Span, dict[str, str]]] = {}
    for number, row in enumerate(rows):
        for feature, cell in zip(layer.features, row.cells[column:], strict=False):
            slot = feature.startswith("ROLE_") or "." in feature  # its values point at other spans
            for place, (value, tie) in enumerate([] if cell.strip() == "_" or slot else VALUE.findall(cell)):
                span, values = spans.get(tie or (number, place), (row.span, {}))
                if value != "*":
                    values[feature] = _unescaped(value)
                spans[tie or (number, place)] = span._replace(end=row.span.end), values
    for span, values in spans.values():
        links = [
            v for name, v in values.items() if LINK_FEATURE.search(name) or v.startswith(("http:", "https:"))
        ]
        if links or ENTITY_LAYER.search(layer.name):
            type = next((value for value in values.values() if value not in links), "")
            yield Mark(
                span._replace(quote=text[span.start : span.end]),
                link(links[0], annotator) if links else None,
                type,
            )


def _unescaped(text: str) -> str:
    return re.sub(r"\\([\\\[\]|_;*tnrf]|->)", lambda found: ESCAPES.get(found[1], found[1]), text)
