"""A first look at a user's file, through the readers that will load it."""

import io
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import PurePath
from typing import Any, TypeVar

from annotation import code_pages, sheets
from annotation.errors import InputError
from annotation.formats import JSON_SUFFIXES, TABLE_SUFFIXES, read_documents, read_entities, read_json_lines
from annotation.formats.source import SAVE_AS_UTF8, Source
from annotation.records import Document

T = TypeVar("T")

RECORDS_READ = 1000  # the job checks the rest
ROWS_SHOWN = 4
CHARACTERS_SHOWN = 240
ITEMS_SHOWN = 5
OTHER_SPREADSHEETS = (".xls", ".xlsb", ".xlsm", ".ods", ".numbers")


@dataclass
class Preview:
    is_kb: bool = False
    problem: str = ""
    records: int = 0
    gold: int = 0
    rows: list[dict[str, Any]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # what would load, but make a poor study
    foreign: str = ""  # a sample of a file that is not Unicode

    # Only of a table.
    table: list[sheets.Column] = field(default_factory=list)
    columns: dict[str, str] = field(default_factory=dict)
    commas: bool = False  # whether they part the items of lists
    has_commas: bool = False  # whether they could

    @property
    def is_mapped(self) -> bool:
        """Whether the loader would read the table otherwise."""
        return self.commas or self.columns != sheets.known_columns([c.heading for c in self.table])


def preview(source: Source, columns: sheets.Columns | None = None, commas: bool = False) -> Preview:
    found = Preview()
    try:
        _look(found, source, columns, commas)
    except InputError as error:
        found.problem = str(error)
    undecoded = found.problem.endswith(SAVE_AS_UTF8)
    # A file that has been read well so far may have its first accent further down.
    if source.encoding or undecoded or not found.problem:
        _look_at_encoding(found, source)
    return found


def _look(found: Preview, source: Source, columns: sheets.Columns | None, commas: bool) -> None:
    suffix = PurePath(source.file_name).suffix.lower()
    if suffix in OTHER_SPREADSHEETS:
        raise InputError(f"{source.name}: save this spreadsheet as .xlsx or as CSV.")
    if suffix in TABLE_SUFFIXES:
        _look_at_table(found, source, columns, commas)
    elif suffix in JSON_SUFFIXES and _starts_with_entity(source):
        _look_at_entities(found, source)
    else:
        _look_at_documents(found, source)


def _look_at_encoding(found: Preview, source: Source) -> None:
    try:
        found.foreign = code_pages.sample_of(source.foreign_bytes() or b"")
    except InputError as error:
        found.problem = str(error)
    if found.foreign:  # the page offers the way on, in place of the commands' advice
        found.problem = found.problem.removesuffix(SAVE_AS_UTF8).strip()
        if not source.encoding and not found.problem:
            found.is_kb, found.problem = False, f"{source.name}: some characters are in another encoding."


def _starts_with_entity(source: Source) -> bool:
    _, first = next(read_json_lines(source.stream, source.name, dict, source.encoding), (0, {}))
    return "name" in first and "text" not in first


def _look_at_table(found: Preview, source: Source, columns: sheets.Columns | None, commas: bool) -> None:
    name, table = source.name, sheets.table_columns(source)
    headings = [column.heading for column in table]
    if not headings or ("text" in headings and "name" not in sheets.known_columns(headings)):
        raise InputError(
            f"{name}: a table is read as entities, and this one has no names. Give documents as a folder of "
            "text files, or as JSON Lines."
        )
    found.is_kb, found.table, found.commas, found.has_commas = True, table, commas, commas
    chosen = {field: heading for field, heading in (columns or {}).items() if heading in headings}
    found.columns = sheets.guess_columns(table) if columns is None else chosen
    if missing := [field for field in sheets.REQUIRED if field not in found.columns]:
        raise InputError(f"{name}: choose the column that holds each entity's {missing[0]}.")
    if unused := [column.label for column in table if column.heading not in found.columns.values()]:
        found.notes.append(f"These columns are left out: {', '.join(unused)[:CHARACTERS_SHOWN]}.")
    if found.is_mapped:
        mapped = io.BytesIO()
        sheets.write_mapped(source, found.columns, mapped, commas=commas, most=RECORDS_READ)
        source = Source(mapped, name)
    _look_at_entities(found, source)


def _look_at_entities(found: Preview, source: Source) -> None:
    found.is_kb = True
    bare = 0
    for entity in _first(found, read_entities(source.stream, source.name, encoding=source.encoding)):
        bare += not entity.description
        lists = ([alias.text for alias in entity.aliases], entity.types, entity.links)
        found.has_commas |= any(len(items) == 1 and "," in items[0] for items in lists)
        if found.records <= ROWS_SHOWN:
            found.rows.append(
                {
                    "id": entity.id,
                    "name": entity.name,
                    "description": entity.description[:CHARACTERS_SHOWN],
                    "aliases": [alias.text for alias in entity.aliases[:ITEMS_SHOWN]],
                    "types": entity.types[:ITEMS_SHOWN],
                }
            )
    if bare:
        found.notes.append(
            f"{bare:,} of the first {found.records:,} entities have no description. Workers need one to "
            "tell entities of the same name apart."
        )


def _look_at_documents(found: Preview, source: Source) -> None:
    for document in _first(found, read_documents(source.stream, source.name, encoding=source.encoding)):
        found.gold += sum(mention.gold is not None for mention in document.mentions or [])
        if found.records <= ROWS_SHOWN:
            found.rows.append({"id": document.id, "pieces": _opening(document)})


def _first(found: Preview, records: Iterator[T]) -> Iterator[T]:
    for record in islice(records, RECORDS_READ):
        found.records += 1
        yield record


def _opening(document: Document) -> list[tuple[str, bool]]:
    """The start of the text in pieces, each with whether it is a mention."""
    text, pieces, done = document.text, [], 0
    for start, end in sorted((mention.start, mention.end) for mention in document.mentions or []):
        if done <= start and end <= CHARACTERS_SHOWN:
            pieces += [(text[done:start], False), (text[start:end], True)]
            done = end
    return [*pieces, (text[done:CHARACTERS_SHOWN] + "…" * (len(text) > CHARACTERS_SHOWN), False)]
