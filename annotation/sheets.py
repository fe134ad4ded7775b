"""Turns a user's spreadsheet into the table of entities that the loader reads, line for line."""

import re
import zipfile
from collections.abc import Iterator, Mapping
from datetime import datetime
from itertools import islice
from typing import Any, BinaryIO

from annotation.errors import InputError
from annotation.formats import limits, read_table, write_table
from annotation.formats.entity_table import SYNONYMS
from annotation.formats.tables import MissingColumns

# For each field of an entity, the heading of the column that holds it.
Columns = Mapping[str, str]

# By field: what pages call it, and what a heading that the loader does not know may look like.
FIELDS = {
    "id": ("Id", r"(^|_)(id|qid|cui|code|key|ref|number|no|uri)$"),
    "name": ("Name", r"(^|_)(name|label|title|term|entity)$"),
    "description": ("Description", r"desc|defin|summary|about|note"),
    "aliases": ("Other names", r"alias|synonym|names$|known_as|^aka$"),
    "types": ("Types", r"type|categor|class|kind"),
    "links": ("Related ids", r"related"),
    "url": ("Web page", r"url|web|^link$|page"),
}
REQUIRED = ("id", "name")
HEADINGS = {field: [field, *SYNONYMS.get(field, ())] for field in FIELDS}

WORKBOOK_BYTES = 200 * 2**20  # unpacked
MOST_COLUMNS = 256
LINE_END = re.compile(r"\r\n?|\n")


def headings(stream: BinaryIO, name: str) -> list[str]:
    """Those of the line that has the most known headings, which a title above it has not."""
    try:
        _, row = next(read_table(stream, name, [h for known in HEADINGS.values() for h in known]), (0, {}))
        found = list(row)
    except MissingColumns as error:
        found = error.found
    return [heading for heading in found if heading]


def known_columns(headings: list[str]) -> dict[str, str]:
    """What the loader makes of these headings by itself."""
    present = {field: [h for h in known if h in headings] for field, known in HEADINGS.items()}
    return {field: found[0] for field, found in present.items() if found}


def guess_columns(headings: list[str]) -> dict[str, str]:
    columns = known_columns(headings)
    for field, (_, pattern) in FIELDS.items():
        free = [h for h in headings if h not in columns.values() and re.search(pattern, h)]
        if free and field not in columns:
            columns[field] = free[0]
    if "name" not in columns and headings:
        columns["name"] = next((h for h in headings if h not in columns.values()), headings[0])
    if "id" not in columns and "name" in columns:
        columns["id"] = columns["name"]
    return columns


def write_mapped(
    stream: BinaryIO, name: str, columns: Columns, out: BinaryIO, most: int | None = None
) -> None:
    """Write the chosen columns under the loader's headings. Each row keeps its line, for messages."""

    def rows() -> Iterator[list[str]]:
        written = 1
        for line, row in islice(read_table(stream, name, [columns[field] for field in REQUIRED]), most):
            yield from [[]] * (line - written - 1)
            cells = [row.get(heading, "") for heading in columns.values()]
            yield cells
            written = max(line, written + 1) + len(LINE_END.findall(",".join(cells)))

    write_table(out, list(columns), rows())


def write_first_sheet(stream: BinaryIO, name: str, out: BinaryIO) -> str:
    """Write an Excel workbook's first sheet as CSV, a row a line. Returns the sheet's title."""
    import openpyxl  # slow to import, and seldom needed

    try:
        with zipfile.ZipFile(stream) as archive:
            unpacked = sum(entry.file_size for entry in archive.infolist())
        limits.enforce(unpacked, WORKBOOK_BYTES, "bytes in a workbook, unpacked. Save it as CSV", name)
        sheet: Any = openpyxl.load_workbook(stream, read_only=True, data_only=True).worksheets[0]
        sheet.reset_dimensions()  # some programs state wrong ones
        rows = ([_as_typed(cell) for cell in row[:MOST_COLUMNS]] for row in sheet.iter_rows())
        write_table(out, next(rows, []), rows)
    except InputError:
        raise
    except Exception:  # openpyxl passes on whatever its zip and XML readers raise
        raise InputError(f"{name}: this is not an Excel workbook, or it is damaged or locked.") from None
    return sheet.title


def _as_typed(cell: Any) -> str:
    value = cell.value
    if isinstance(value, datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    if type(value) in (int, float) and value == int(value):
        zeros = len(cell.number_format) if set(cell.number_format) == {"0"} else 0
        return str(int(value)).zfill(zeros)
    return "" if value is None else LINE_END.sub("; ", str(value))
