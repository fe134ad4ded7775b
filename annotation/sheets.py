"""Turns a user's spreadsheet into the table of entities that the loader reads, line for line."""

import re
import zipfile
from collections.abc import Iterator, Mapping
from datetime import datetime
from itertools import chain, islice, repeat
from typing import Any, BinaryIO, NamedTuple

from annotation.errors import InputError
from annotation.formats import limits, read_table, write_table
from annotation.formats.entity_table import LISTS, SYNONYMS
from annotation.formats.source import Source
from annotation.formats.tables import HEADER_WITHIN_LINES, glance

# For each field of an entity, the heading of the column that holds it.
Columns = Mapping[str, str]

# By field: what pages call it, and what a heading that the loader does not know may look like.
FIELDS = {
    "id": ("Id", r"(^|_)(id|qid|cui|code|key|ref|number|no|nr|uri)$"),
    "name": ("Name", r"(^|_)(name|label|title|term|entity|nombre|nom|bezeichnung)$"),
    "description": ("Description", r"desc|defin|summary|about|note|beschreib"),
    "aliases": ("Other names", r"alias|synonym|spelling|variant|names$|known_as|^aka$"),
    "types": ("Types", r"typ|tipo|[ck]ategor|class|kind"),
    "links": ("Related ids", r"related"),
    "url": ("Web page", r"url|web|^link$|page"),
}
# What a first cell may look like, where no heading tells.
WEB_PAGE, CODE = re.compile(r"https?://"), re.compile(r"[\w:.-]*\d[\w:.-]*")
REQUIRED = ("id", "name")
HEADINGS = {field: [field, *SYNONYMS.get(field, ())] for field in FIELDS}

WORKBOOK_BYTES = 200 * 2**20  # unpacked
MOST_COLUMNS = 256
LINE_END = re.compile(r"\r\n?|\n")


class Column(NamedTuple):
    heading: str  # as the loader knows it
    label: str  # as it was typed
    first_cell: str


def table_columns(source: Source) -> list[Column]:
    header, cells = glance(source, [heading for known in HEADINGS.values() for heading in known])
    found = map(Column, header.columns, header.cells, chain(cells, repeat("")))
    return [column for column in found if column.heading]


def known_columns(headings: list[str]) -> dict[str, str]:
    """What the loader makes of these headings by itself."""
    present = {field: [h for h in known if h in headings] for field, known in HEADINGS.items()}
    return {field: found[0] for field, found in present.items() if found}


def guess_columns(table: list[Column]) -> dict[str, str]:
    headings = [column.heading for column in table]
    columns = known_columns(headings)

    def offer(field: str, fitting: list[str]) -> None:
        if free := [heading for heading in fitting if heading not in columns.values()]:
            columns.setdefault(field, free[0])

    for field, (_, pattern) in FIELDS.items():
        offer(field, [heading for heading in headings if re.search(pattern, heading)])
    offer("url", [column.heading for column in table if WEB_PAGE.match(column.first_cell)])
    offer("id", [column.heading for column in table[:1] if CODE.fullmatch(column.first_cell)])
    offer("name", headings)
    columns.setdefault("id", columns.setdefault("name", headings[0]))
    return columns


def write_mapped(
    source: Source, columns: Columns, out: BinaryIO, *, commas: bool = False, most: int | None = None
) -> None:
    """Write the chosen columns under the loader's headings. Each row keeps its line, for messages.

    With `commas`, they part the items of lists.
    """
    required = [columns[field] for field in REQUIRED]

    def cell(field: str, text: str) -> str:
        return re.sub("[,;\n]", "|", text) if commas and field in LISTS else text

    def rows() -> Iterator[list[str]]:
        written = 1
        table = read_table(source.stream, source.name, required, encoding=source.encoding)
        for line, row in islice(table, most):
            yield from [[]] * (line - written - 1)
            cells = [cell(field, row.get(heading, "")) for field, heading in columns.items()]
            yield cells
            written = max(line, written + 1) + len(LINE_END.findall(",".join(cells)))

    write_table(out, list(columns), rows())


def write_sheet(stream: BinaryIO, name: str, title: str | None, out: BinaryIO) -> tuple[str, list[str]]:
    """Write a sheet of an Excel workbook as CSV, a row a line. Returns its title, and those of all sheets.

    Where no sheet has that title, it is the first that holds a table, which a cover sheet does not.
    """
    import openpyxl  # slow to import, and seldom needed

    try:
        with zipfile.ZipFile(stream) as archive:
            unpacked = sum(entry.file_size for entry in archive.infolist())
        limits.enforce(unpacked, WORKBOOK_BYTES, "bytes in a workbook, unpacked. Save it as CSV", name)
        book = openpyxl.load_workbook(stream, read_only=True, data_only=True)
        sheets = {sheet.title: sheet for sheet in book.worksheets}
        if title not in sheets:
            title = next((t for t, sheet in sheets.items() if _holds_table(sheet)), next(iter(sheets)))
        rows = _rows(sheets[title])
        write_table(out, next(rows, []), rows)
    except InputError:
        raise
    except Exception:  # openpyxl passes on whatever its zip and XML readers raise
        raise InputError(f"{name}: this is not an Excel workbook, or it is damaged or locked.") from None
    return title, list(sheets)


def _rows(sheet: Any) -> Iterator[list[str]]:
    sheet.reset_dimensions()  # some programs state wrong ones
    return ([_as_typed(cell) for cell in row[:MOST_COLUMNS]] for row in sheet.iter_rows())


def _holds_table(sheet: Any) -> bool:
    return sum(sum(map(bool, row)) > 1 for row in islice(_rows(sheet), HEADER_WITHIN_LINES)) > 1


def _as_typed(cell: Any) -> str:
    value = cell.value
    if isinstance(value, datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    if type(value) in (int, float) and value == int(value):
        zeros = len(cell.number_format) if set(cell.number_format) == {"0"} else 0
        return str(int(value)).zfill(zeros)
    return "" if value is None else LINE_END.sub("; ", str(value))
