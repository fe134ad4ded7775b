"""A first look at a user's file, through the readers that will load it."""

import io
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import PurePath
from typing import Any, BinaryIO, TypeVar

from annotation import sheets
from annotation.errors import InputError
from annotation.formats import JSON_SUFFIXES, TABLE_SUFFIXES, read_documents, read_entities, read_json_lines
from annotation.formats.source import Source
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
    headings: list[str] = field(default_factory=list)  # only of a table
    columns: dict[str, str] = field(default_factory=dict)

    @property
    def is_mapped(self) -> bool:
        """Whether the loader would read the table otherwise."""
        return self.columns != sheets.known_columns(self.headings)


def preview(stream: BinaryIO, name: str, columns: sheets.Columns | None = None) -> Preview:
    found = Preview()
    suffix = PurePath(Source(stream, name).file_name).suffix.lower()
    try:
        if suffix in OTHER_SPREADSHEETS:
            raise InputError(f"{name}: save this spreadsheet as .xlsx or as CSV.")
        if suffix in TABLE_SUFFIXES:
            _look_at_table(found, stream, name, columns)
        elif suffix in JSON_SUFFIXES and _starts_with_entity(stream, name):
            _look_at_entities(found, stream, name)
        else:
            _look_at_documents(found, stream, name)
    except InputError as error:
        found.problem = str(error)
    return found


def _starts_with_entity(stream: BinaryIO, name: str) -> bool:
    _, first = next(read_json_lines(stream, name, dict), (0, {}))
    return "name" in first and "text" not in first


def _look_at_table(found: Preview, stream: BinaryIO, name: str, columns: sheets.Columns | None) -> None:
    found.headings = sheets.headings(stream, name)
    if not found.headings or (
        "text" in found.headings and "name" not in sheets.known_columns(found.headings)
    ):
        raise InputError(
            f"{name}: a table is read as entities, and this one has no names. Give documents as a folder of "
            "text files, or as JSON Lines."
        )
    found.is_kb = True
    chosen = {field: heading for field, heading in (columns or {}).items() if heading in found.headings}
    found.columns = sheets.guess_columns(found.headings) if columns is None else chosen
    if missing := [field for field in sheets.REQUIRED if field not in found.columns]:
        raise InputError(f"{name}: choose the column that holds each entity's {missing[0]}.")
    if unused := [heading for heading in found.headings if heading not in found.columns.values()]:
        found.notes.append(f"These columns are left out: {', '.join(unused)[:CHARACTERS_SHOWN]}.")
    if found.is_mapped:
        mapped = io.BytesIO()
        sheets.write_mapped(stream, name, found.columns, mapped, RECORDS_READ)
        stream = mapped
    _look_at_entities(found, stream, name)


def _look_at_entities(found: Preview, stream: BinaryIO, name: str) -> None:
    found.is_kb = True
    bare = 0
    for entity in _first(found, read_entities(stream, name)):
        bare += not entity.description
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


def _look_at_documents(found: Preview, stream: BinaryIO, name: str) -> None:
    for document in _first(found, read_documents(stream, name)):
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
