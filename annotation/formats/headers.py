"""Which line of a table is its header, what parts its cells, and which column holds what."""

import csv
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from statistics import median_low
from typing import NamedTuple

from annotation.errors import InputError
from annotation.formats.source import Source

DELIMITERS = ",;\t|"
HEADER_WITHIN_LINES = 30
HEADER_CHARACTERS = 100_000
BY_NUMBER = re.compile(r"#[1-9]\d*")

# For a column's name, the other headings that it may stand under, in order of preference.
# Its own name comes first, unless it is listed.
Synonyms = Mapping[str, Sequence[str]]


class Header(NamedTuple):
    line: int  # 0 if the table has none
    delimiter: str
    cells: list[str]  # as typed
    columns: list[str]  # "" for one that is left out
    copies: dict[str, str]  # further names of columns that were chosen for two things
    spaced: bool  # whether a space follows each delimiter

    def has(self, column: str) -> bool:
        return column in self.columns or column in self.copies


class MissingColumns(InputError):
    def __init__(self, where: str, missing: list[str], cells: list[str]) -> None:
        wanted = " or ".join(f"`{column}`" for column in missing)
        super().__init__(
            f"{where}: the header has no column {wanted}. It reads: {', '.join(filter(None, cells))[:200]}. "
            "Rename the columns, or say which holds what (--columns, --kb-columns or --answer-columns)."
        )
        self.found = list(map(column_name, cells))


def column_name(heading: str) -> str:
    if BY_NUMBER.fullmatch(heading := heading.strip()):
        return heading
    return "_".join(re.findall(r"\w+", heading.casefold()))


def find_header(
    top: list[str], expected: Sequence[str], synonyms: Synonyms, source: Source, delimiters: str = DELIMITERS
) -> Header:
    """The likeliest among a table's first lines. It may lack what is expected."""
    chosen = {column: column_name(heading) for column, heading in source.columns.items()}
    readings = [
        _reading(number, line, delimiter)
        for number, line in enumerate(top, 1)
        if line.strip()
        for delimiter in delimiters
    ]
    if not readings:
        raise InputError(f"{source.name}: the file is empty.")
    widths = {
        d: median_low([len(h.cells) for h in readings if h.delimiter == d and h.cells] or [0])
        for d in delimiters
    }
    parted = Counter(h.delimiter for h in readings if len(h.cells) > 1)
    usual = max(delimiters, key=lambda d: (widths[d] > 1 and parted[d], widths[d]))
    if any(map(BY_NUMBER.fullmatch, chosen.values())):
        width = max(len(h.cells) for h in readings if h.delimiter == usual)
        numbers = [f"#{number}" for number in range(1, width + 1)]
        return _named(Header(0, usual, numbers, numbers, {}, False), {}, chosen)

    def likelihood(header: Header) -> tuple[int, ...]:
        spans = header.delimiter == usual and len(header.cells) >= widths[usual] > 1  # a title does not
        return sum(map(header.has, {*expected, *chosen})), spans, -header.line, len(header.cells)

    return max((_named(header, synonyms, chosen) for header in readings), key=likelihood)


def missing_columns(header: Header, required: Sequence[str], source: Source) -> list[str]:
    chosen = {column: heading for column, heading in source.columns.items() if heading}
    return [
        chosen.get(column, column) for column in dict.fromkeys([*required, *chosen]) if not header.has(column)
    ]


def check_header(header: Header, required: Sequence[str], source: Source) -> None:
    where = source.at(header.line or 1)
    if missing := missing_columns(header, required, source):
        raise MissingColumns(where, missing, header.cells)
    if repeated := [column for column, times in Counter(header.columns).items() if column and times > 1]:
        raise InputError(f"{where}: two columns are called `{repeated[0]}`.")


def cells_of(line: str, delimiter: str) -> list[str]:
    parsed = next(csv.reader([line[:HEADER_CHARACTERS]], delimiter=delimiter, skipinitialspace=True))
    cells = [cell.strip() for cell in parsed]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _reading(number: int, line: str, delimiter: str) -> Header:
    cells = cells_of(line, delimiter)
    return Header(number, delimiter, cells, list(map(column_name, cells)), {}, f"{delimiter} " in line)


def headings_for(present: list[str], synonyms: Synonyms, chosen: Mapping[str, str]) -> dict[str, str]:
    """By column, the heading that the user chose for it, or else one that is known to stand for it."""
    headings = {column: heading for column, heading in chosen.items() if heading and heading in present}
    for column, others in synonyms.items():
        known = others if column in others else (column, *others)
        free = [heading for heading in known if heading in present and heading not in headings.values()]
        if free and column not in chosen:
            headings[column] = free[0]
    return headings


def _named(header: Header, synonyms: Synonyms, chosen: Mapping[str, str]) -> Header:
    headings = headings_for(header.columns, synonyms, chosen)
    names = {heading: column for column, heading in reversed(headings.items())}
    displaced = {*headings, *chosen}
    return header._replace(
        columns=[names.get(heading, "" if heading in displaced else heading) for heading in header.columns],
        copies={column: names[heading] for column, heading in headings.items() if names[heading] != column},
    )
