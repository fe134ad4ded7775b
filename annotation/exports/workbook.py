"""The tables as one XLSX file. Text is stored as text, so nothing in it is run or turned into a number."""

from itertools import chain, count, islice
from pathlib import Path
from typing import Any

from annotation.exports.reading import Export
from annotation.exports.tables import ANSWERS, LINKS, WORKERS, Table, for_export

SHEET_ROWS = 1_048_576
CELL_UNITS = 32_767  # of UTF-16
WIDE = {"mention", "entity", "entity_name", "candidates", "choice", "time", "comment"}


def write_workbook(export: Export, path: Path) -> None:
    from xlsxwriter import Workbook

    tables = [LINKS, ANSWERS, WORKERS]
    book = Workbook(path, {"constant_memory": True, "tmpdir": path.parent, "use_zip64": True})
    styles = book.add_format({"bold": True}), book.add_format({"quote_prefix": True})
    for number, table in enumerate(tables):
        _write_sheets(book, styles, for_export(table, export), export.part(number, len(tables)))
    book.close()


def _write_sheets(book: Any, styles: tuple[Any, Any], table: Table, export: Export) -> None:
    """Rows beyond a sheet's last go on in "Links 2" and so on."""
    heading, text = styles
    rows = table.flat_rows(export)
    for page in count(1):
        first = list(islice(rows, 1))
        if page > 1 and not first:
            return
        sheet = book.add_worksheet(table.name.title() + (f" {page}" if page > 1 else ""))
        sheet.freeze_panes(1, 0)
        for place, name in enumerate(table.header):
            sheet.set_column(place, place, 28 if name in WIDE else max(10, len(name) + 2))
            sheet.write_string(0, place, name, heading)
        for line, row in enumerate(chain(first, islice(rows, SHEET_ROWS - 2)), 1):
            for place, cell in enumerate(row):
                if isinstance(cell, int | float):
                    sheet.write_number(line, place, cell)
                elif cell:
                    _write_text(sheet, line, place, _fitted(cell, export), text)


def _fitted(text: str, export: Export) -> str:
    if len(text) <= CELL_UNITS // 2 or len(units := text.encode("utf-16-le")) <= 2 * CELL_UNITS:
        return text
    export.omissions[f"ends of cells longer than {CELL_UNITS:,} characters"] += 1
    return units[: 2 * CELL_UNITS].decode("utf-16-le", "ignore")


def _write_text(sheet: Any, line: int, place: int, text: str, style: Any) -> None:
    if text.startswith("<r>"):  # XlsxWriter would take it for its own markup, and write it unescaped
        sheet.write_rich_string(line, place, text[0], text[1], text[2:], style)
    else:
        sheet.write_string(line, place, text, style)
