"""Tables: sheets of a workbook, or text parted by commas, semicolons, tabs or bars."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any, BinaryIO

from annotation.errors import InputError
from annotation.formats import limits, workbook
from annotation.formats.headers import (
    DELIMITERS,
    HEADER_WITHIN_LINES,
    Header,
    Synonyms,
    cells_of,
    check_header,
    find_header,
    missing_columns,
)
from annotation.formats.source import Source

SUFFIXES = (".csv", ".tsv", ".tab", *workbook.SUFFIXES)
ROWS_AT_ONCE = 200
FORMULA = re.compile(r"'*(?:[\t\r\n]|\s*[=+\-@＝＋－＠])")
MAY_HOLD_FORMULA = re.compile(r"""["\t=+\-@＝＋－＠]""")  # a cell with a line break is quoted
# A number, or bare signs such as the labels + and -.
HARMLESS = re.compile(r"[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?|[+-]+", re.ASCII)
# A cell that opens with a quotation, which programs that write tabs often leave unquoted.
OPENS_WITH_QUOTATION = re.compile(r'(?:^|\t)"(?:[^"\t]|"")*+"[^\t\r\n]')

csv.field_size_limit(limits.DOCUMENT_CHARACTERS)

Row = tuple[int, dict[str, str]]


def read_table(
    stream: BinaryIO,
    name: str,
    required: Sequence[str],
    synonyms: Synonyms | None = None,
    encoding: str | None = None,
) -> Iterator[Row]:
    return table_rows(Source(stream, name, encoding), required, synonyms)


def table_rows(source: Source, required: Sequence[str], synonyms: Synonyms | None = None) -> Iterator[Row]:
    """The line number and trimmed cells of each row, by column name in lower case with underscores.

    The header is the first line that names every required column; no row may leave one empty.
    `source.columns` gives a column's heading, "" to leave it out, or "#2" in a table with no header.
    The apostrophe that `write_table` puts before a formula is taken off again.
    """
    header, lines = open_table(source, required, synonyms or {})
    yield from rows_below(header, lines, source, required)


def rows_below(
    header: Header, lines: Iterable[str], source: Source, filled: Sequence[str], exact: str | None = None
) -> Iterator[Row]:
    """The cells of the column `exact` are not trimmed, since offsets count from their first character."""
    place = header.columns.index(header.copies.get(exact, exact)) if exact else None
    for line, cells in _rows(lines, header, source, place):
        if len(cells) != len(header.columns):
            cells = _fitted(cells, header, source.at(line))
        if "'" in "".join(cells):
            cells = list(map(_as_written, cells))
        row = dict(zip(header.columns, cells, strict=True))
        for copy, column in header.copies.items():
            row[copy] = row[column]
        if "" in cells and (empty := [column for column in filled if not row[column]]):
            raise InputError(
                f"{source.at(line)}: the `{empty[0]}` cell is empty. Fill it in or drop the row."
            )
        yield line, row


def open_table(source: Source, required: Sequence[str], synonyms: Synonyms) -> tuple[Header, Iterator[str]]:
    """The header, and the lines below it."""
    header, lines = _open(source, required, synonyms)
    check_header(header, required, source)
    return header, lines


def glance(source: Source, expected: Sequence[str]) -> tuple[Header, list[str]]:
    """The header of a table that may have none of the expected columns, and the cells of the next line."""
    header, lines = _open(source, expected, {})
    below = (cells_of(line, header.delimiter) for line in islice(lines, HEADER_WITHIN_LINES))
    return header, next(filter(None, below), [])


def sheet_titles(source: Source) -> list[str]:
    """Those that hold a table come first, which a cover sheet does not."""
    with workbook.sheets(source) as sheets:
        return sorted(sheets, key=lambda title: not _holds_table(sheets[title], source))


def list_items(cell: str, commas: bool = False) -> list[str]:
    """The items of a list in one cell. Commas part them only when asked to, since names hold commas."""
    if not cell:
        return []
    items = re.split("[|;,\n]" if commas else "[|]" if "|" in cell else "[;\n]", cell)
    return [item.strip() for item in items if item.strip()]


def _open(source: Source, expected: Sequence[str], synonyms: Synonyms) -> tuple[Header, Iterator[str]]:
    in_workbook = source.suffix in workbook.SUFFIXES
    lines = _sheet_lines(source, expected, synonyms) if in_workbook else source.lines()
    top = list(islice(lines, HEADER_WITHIN_LINES))
    header = find_header(top, expected, synonyms, source, "," if in_workbook else DELIMITERS)
    return header, chain(top[header.line :], lines)


def _sheet_lines(source: Source, expected: Sequence[str], synonyms: Synonyms) -> Iterator[str]:
    with workbook.sheets(source) as sheets:
        titles = ", ".join(sheets)[:200]
        if source.sheet:
            fitting = [
                title for title in sheets if title.strip().casefold() == source.sheet.strip().casefold()
            ]
            if not fitting:
                raise InputError(f"{source.name}: there is no sheet {source.sheet!r}. It has: {titles}.")
        else:
            shown = [title for title, sheet in sheets.items() if not workbook.is_hidden(sheet)]
            fitting = [title for title in shown if _has_columns(sheets[title], expected, synonyms, source)]
            if len(fitting) > 1:
                raise InputError(
                    f"{source.name}: the sheets {fitting[0]!r} and {fitting[1]!r} both hold such a table. "
                    "Name the sheet to read."
                )
        title = fitting[0] if fitting else max(sheets, key=lambda title: _holds_table(sheets[title], source))
        yield from workbook.lines(sheets[title], source.name)


def _top(sheet: Any, source: Source) -> list[str]:
    return list(islice(workbook.lines(sheet, source.name), HEADER_WITHIN_LINES))


def _has_columns(sheet: Any, expected: Sequence[str], synonyms: Synonyms, source: Source) -> bool:
    top = _top(sheet, source)
    return any(map(str.strip, top)) and not missing_columns(
        find_header(top, expected, synonyms, source, ","), expected, source
    )


def _holds_table(sheet: Any, source: Source) -> bool:
    widths = [sum(map(bool, cells_of(line, ","))) for line in _top(sheet, source)]
    return not workbook.is_hidden(sheet) and sum(width > 1 for width in widths) > 1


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


def _rows(
    lines: Iterable[str], header: Header, source: Source, exact: int | None
) -> Iterator[tuple[int, list[str]]]:
    line = header.line + 1

    def quoted() -> Iterator[str]:
        for number, text in enumerate(lines, header.line + 1):
            if number == line and '"' in text and OPENS_WITH_QUOTATION.search(text):
                text = "\t".join(
                    '"' + cell.replace('"', '""') + '"' for cell in text.rstrip("\r\n").split("\t")
                )
            yield text

    reader = csv.reader(
        quoted() if header.delimiter == "\t" else lines,
        delimiter=header.delimiter,
        skipinitialspace=exact is None or header.spaced,
        strict=True,
    )
    try:
        for parsed in reader:
            cells = list(map(str.strip, parsed))
            # Tables that were joined end to end repeat their header.
            if any(cells) and cells != header.cells:
                if exact is not None and exact < len(cells) and cells[exact]:
                    cells[exact] = parsed[exact]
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
