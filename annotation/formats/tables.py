"""Tables with a header row, parted by commas, semicolons, tabs or bars."""

import codecs
import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import BinaryIO, NamedTuple

from annotation.errors import InputError
from annotation.formats.source import Source

DELIMITERS = ",;\t|"
HEADER_WITHIN_LINES = 30
HEADER_CHARACTERS = 100_000
FORMULA = re.compile(r"'*(?:[\t\r\n]|\s*[=+\-@＝＋－＠])")
NUMBER = re.compile(r"[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?", re.ASCII)

# For a column's name, the other headings that it may stand under, in order of preference.
Synonyms = Mapping[str, Sequence[str]]


class _Header(NamedTuple):
    line: int
    delimiter: str
    cells: list[str]
    columns: list[str]


def read_table(
    stream: BinaryIO, name: str, required: Sequence[str], synonyms: Synonyms | None = None
) -> Iterator[tuple[int, dict[str, str]]]:
    """The line number and trimmed cells of each row, by column name in lower case with underscores.

    The header is the first line that names every required column; no row may leave one empty.
    The apostrophe that `write_table` puts before a formula is taken off again.
    """
    source = Source(stream, name)
    lines = source.lines()
    top = list(islice(lines, HEADER_WITHIN_LINES))
    header = _find_header(top, required, synonyms or {}, source)
    for line, cells in _rows(chain(top[header.line :], lines), header, source):
        if len(cells) != len(header.columns):
            cells = _fitted(cells, header, source.at(line))
        if "'" in "".join(cells):
            cells = [cell[1:] if cell.startswith("'") and FORMULA.match(cell) else cell for cell in cells]
        row = dict(zip(header.columns, cells, strict=True))
        if "" in cells and (empty := [column for column in required if not row[column]]):
            raise InputError(f"{source.at(line)}: the `{empty[0]}` cell is empty.")
        yield line, row


def write_table(out: BinaryIO, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write CSV in UTF-8. Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    writer = csv.writer(codecs.getwriter("utf-8")(out))
    writer.writerows(map(_inert, row) for row in chain([header], rows))


def _inert(cell: object) -> object:
    if isinstance(cell, str) and FORMULA.match(cell) and not NUMBER.fullmatch(cell):
        return f"'{cell}"
    return cell


def _find_header(top: list[str], required: Sequence[str], synonyms: Synonyms, source: Source) -> _Header:
    readings = [
        _read_header(number, line, delimiter, synonyms)
        for number, line in enumerate(top, 1)
        if line.strip()
        for delimiter in DELIMITERS
    ]
    if not readings:
        raise InputError(f"{source.name}: the file is empty.")
    header = max(readings, key=lambda h: (len({*required} & {*h.columns}), -h.line, len(h.columns)))
    where = source.at(header.line)
    if missing := [column for column in required if column not in header.columns]:
        raise MissingColumns(where, missing, header.columns)
    if repeated := [column for column, count in Counter(header.columns).items() if column and count > 1]:
        raise InputError(f"{where}: two columns are called `{repeated[0]}`.")
    return header


class MissingColumns(InputError):
    def __init__(self, where: str, missing: list[str], found: list[str]) -> None:
        wanted = " or ".join(f"`{column}`" for column in missing)
        super().__init__(f"{where}: the header has no column {wanted}. It reads: {', '.join(found)[:200]}")
        self.found = found


def _read_header(number: int, line: str, delimiter: str, synonyms: Synonyms) -> _Header:
    parsed = next(csv.reader([line[:HEADER_CHARACTERS]], delimiter=delimiter, skipinitialspace=True))
    cells = [cell.strip() for cell in parsed]
    while cells and not cells[-1]:
        cells.pop()
    columns = ["_".join(re.findall(r"\w+", cell.casefold())) for cell in cells]
    for column, others in synonyms.items():
        if present := [heading for heading in (column, *others) if heading in columns]:
            columns[columns.index(present[0])] = column
    return _Header(number, delimiter, cells, columns)


def _rows(lines: Iterable[str], header: _Header, source: Source) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(lines, delimiter=header.delimiter, skipinitialspace=True, strict=True)
    line = header.line + 1
    try:
        for parsed in reader:
            cells = list(map(str.strip, parsed))
            # Tables that were joined end to end repeat their header.
            if any(cells) and cells != header.cells:
                yield line, cells
            line = header.line + reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{source.at(line)}: a quotation mark is unclosed or out of place, or a cell is over the limit "
            f"of {csv.field_size_limit():,} characters ({error})."
        ) from None


def _fitted(cells: list[str], header: _Header, where: str) -> list[str]:
    width = len(header.columns)
    if any(cells[width:]):
        raise InputError(
            f"{where}: the row has {len(cells)} cells, but the header has {width}. "
            f"Put quotation marks around a cell that holds {header.delimiter!r}."
        )
    return cells[:width] + [""] * (width - len(cells))
