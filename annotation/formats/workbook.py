"""The sheets of an Excel workbook, as lines of CSV."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Any

from annotation.formats import limits, zips
from annotation.formats.source import Source

SUFFIXES = (".xlsx", ".xlsm")
MOST_ROWS = 2**20  # as in Excel
MOST_COLUMNS = 1024
PADDED = re.compile(r"0+")  # the number format that shows 7 as 007

# About styles and extensions, which hold no cells.
warnings.filterwarnings("ignore", module=r"openpyxl\.")


@contextmanager
def sheets(source: Source) -> Iterator[dict[str, Any]]:
    """By title, the hidden ones last."""
    import openpyxl  # slow to import, and seldom needed

    with zips.office_file(source, "an Excel workbook", limits.OFFICE_BYTES) as stream:
        book = openpyxl.load_workbook(stream, read_only=True, data_only=True, keep_links=False)
        yield {sheet.title: sheet for sheet in sorted(book.worksheets, key=is_hidden)}


def is_hidden(sheet: Any) -> bool:
    return sheet.sheet_state != "visible"


def lines(sheet: Any, name: str) -> Iterator[str]:
    """One for each row, whatever line breaks its cells hold, so that messages give the row's number."""
    sheet.reset_dimensions()  # some programs state wrong ones
    for number, row in enumerate(sheet.iter_rows(), 1):
        limits.enforce(number, MOST_ROWS, "rows in a sheet", name)
        cells = (_as_typed(cell).replace('"', '""') for cell in row[:MOST_COLUMNS])
        yield ",".join(f'"{cell}"' if cell else "" for cell in cells) + "\n"


def _as_typed(cell: Any) -> str:
    value = cell.value
    if isinstance(value, str):
        return value.replace("_x000D_", "\r")
    if isinstance(value, datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float) and value == int(value):
        shape = cell.number_format
        return str(int(value)).zfill(len(shape) if PADDED.fullmatch(shape) else 0)
    return "" if value is None else str(value)
