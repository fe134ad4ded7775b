"""Tables with a header row, parted by commas, semicolons, tabs or bars."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from statistics import median_low
from typing import BinaryIO, NamedTuple

from annotation.errors import InputError
from annotation.formats.source import Source

DELIMITERS = ",;\t|"
HEADER_WITHIN_LINES = 30
HEADER_CHARACTERS = 100_000
ROWS_AT_ONCE = 200
FORMULA = re.compile(r"'*(?:[\t\r\n]|\s*[=+\-@＝＋－＠])")
MAY_HOLD_FORMULA = re.compile(r"""["\t=+\-@＝＋－＠]""")  # a cell with a line break is quoted
# A number, or bare signs such as the labels + and -.
HARMLESS = re.compile(r"[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?|[+-]+", re.ASCII)

# For a column's name, the other headings that it may stand under, in order of preference.
Synonyms = Mapping[str, Sequence[str]]


class Header(NamedTuple):
    line: int
    delimiter: str
    cells: list[str]
    columns: list[str]


def read_table(
    stream: BinaryIO,
    name: str,
    required: Sequence[str],
    synonyms: Synonyms | None = None,
    encoding: str | None = None,
) -> Iterator[tuple[int, dict[str, str]]]:
    return table_rows(Source(stream, name, encoding), required, synonyms)


def table_rows(
    source: Source, required: Sequence[str], synonyms: Synonyms | None = None
) -> Iterator[tuple[int, dict[str, str]]]:
    """The line number and trimmed cells of each row, by column name in lower case with underscores.

    The header is the first line that names every required column; no row may leave one empty.
    The apostrophe that `write_table` puts before a formula is taken off again.
    """
    header, lines = open_table(source, required, synonyms or {})
    for line, cells in _rows(lines, header, source):
        if len(cells) != len(header.columns):
            cells = _fitted(cells, header, source.at(line))
        if "'" in "".join(cells):
            cells = list(map(_as_written, cells))
        row = dict(zip(header.columns, cells, strict=True))
        if "" in cells and (empty := [column for column in required if not row[column]]):
            raise InputError(
                f"{source.at(line)}: the `{empty[0]}` cell is empty. Fill it in or drop the row."
            )
        yield line, row


def open_table(source: Source, required: Sequence[str], synonyms: Synonyms) -> tuple[Header, Iterator[str]]:
    """The header, and the lines below it."""
    lines = source.lines()
    top = list(islice(lines, HEADER_WITHIN_LINES))
    header = _likeliest_header(top, required, synonyms, source)
    where = source.at(header.line)
    if missing := [column for column in required if column not in header.columns]:
        raise MissingColumns(where, missing, header.columns)
    if repeated := [column for column, times in Counter(header.columns).items() if column and times > 1]:
        raise InputError(f"{where}: two columns are called `{repeated[0]}`.")
    return header, chain(top[header.line :], lines)


def glance(source: Source, expected: Sequence[str]) -> tuple[Header, list[str]]:
    """The header of a table that may have none of the expected columns, and the cells of the next line."""
    top = list(islice(source.lines(), HEADER_WITHIN_LINES))
    header = _likeliest_header(top, expected, {}, source)
    below = (_read_header(0, line, header.delimiter, {}).cells for line in top[header.line :])
    return header, next(filter(None, below), [])


def _as_written(cell: str) -> str:
    """The cell that `write_table` was given."""
    return cell[1:] if cell.startswith("'") and FORMULA.match(cell) else cell


def write_table(out: BinaryIO, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write CSV in UTF-8. Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    remaining = chain([header], rows)
    while batch := list(islice(remaining, ROWS_AT_ONCE)):
        text = _as_csv(batch)
        if MAY_HOLD_FORMULA.search(text):
            text = _as_csv(map(_inert, row) for row in batch)
        out.write(text.encode())


def _as_csv(rows: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue()


def _inert(cell: object) -> object:
    if isinstance(cell, str) and FORMULA.match(cell) and not HARMLESS.fullmatch(cell):
        return f"'{cell}"
    return cell


def _likeliest_header(top: list[str], expected: Sequence[str], synonyms: Synonyms, source: Source) -> Header:
    readings = [
        _read_header(number, line, delimiter, synonyms)
        for number, line in enumerate(top, 1)
        if line.strip()
        for delimiter in DELIMITERS
    ]
    if not readings:
        raise InputError(f"{source.name}: the file is empty.")
    widths = {
        d: median_low([len(h.cells) for h in readings if h.delimiter == d and h.cells] or [0])
        for d in DELIMITERS
    }
    parted = Counter(h.delimiter for h in readings if len(h.cells) > 1)
    usual = max(DELIMITERS, key=lambda d: (widths[d] > 1 and parted[d], widths[d]))

    def likelihood(header: Header) -> tuple[int, ...]:
        spans = header.delimiter == usual and len(header.cells) >= widths[usual] > 1  # a title does not
        return len({*expected} & {*header.columns}), spans, -header.line, len(header.cells)

    return max(readings, key=likelihood)


class MissingColumns(InputError):
    def __init__(self, where: str, missing: list[str], found: list[str]) -> None:
        wanted = " or ".join(f"`{column}`" for column in missing)
        super().__init__(f"{where}: the header has no column {wanted}. It reads: {', '.join(found)[:200]}")
        self.found = found


def _read_header(number: int, line: str, delimiter: str, synonyms: Synonyms) -> Header:
    parsed = next(csv.reader([line[:HEADER_CHARACTERS]], delimiter=delimiter, skipinitialspace=True))
    cells = [cell.strip() for cell in parsed]
    while cells and not cells[-1]:
        cells.pop()
    columns = ["_".join(re.findall(r"\w+", cell.casefold())) for cell in cells]
    for column, others in synonyms.items():
        if present := [heading for heading in (column, *others) if heading in columns]:
            columns[columns.index(present[0])] = column
    return Header(number, delimiter, cells, columns)


def _rows(lines: Iterable[str], header: Header, source: Source) -> Iterator[tuple[int, list[str]]]:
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


def _fitted(cells: list[str], header: Header, where: str) -> list[str]:
    width = len(header.columns)
    if any(cells[width:]):
        raise InputError(
            f"{where}: the row has {len(cells)} cells, but the header has {width}. "
            f"Put quotation marks around a cell that holds {header.delimiter!r}."
        )
    return cells[:width] + [""] * (width - len(cells))
