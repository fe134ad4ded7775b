"""A first look at a user's file, through the readers that will load it."""

import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from annotation import code_pages, sheets
from annotation.errors import InputError
from annotation.formats import (
    DOCUMENT_FORMATS,
    ENTITY_FORMATS,
    annotated,
    containers,
    documents_in,
    earlier_answers,
    entities_in,
    json_lines,
    notes,
    ontologies,
    tables,
    workbook,
    zips,
)
from annotation.formats.choosing import files_in, format_of, passed_over_note, recognised
from annotation.formats.format import OPENING_BYTES
from annotation.formats.source import SAVE_AS_UTF8, Source
from annotation.records import Document

T = TypeVar("T")

# The job checks the rest.
RECORDS_READ = 1000
SECONDS = 3
ROWS_SHOWN = 4
CHARACTERS_SHOWN = 240
ITEMS_SHOWN = 5
# These are read to their end before they give a record, which only a small file does in time.
READ_WHOLE = {*ontologies.READERS, "nif"}
READ_WHOLE_BYTES = 2**20
OWN_ENCODING = ("pdf", "docx", "html")

# By what a file may hold.
FORMATS: dict[str, dict[str, Any]] = {
    "entities": ENTITY_FORMATS,
    "documents": DOCUMENT_FORMATS,
    "answers": {"csv": DOCUMENT_FORMATS["csv"]},
}
ANY_FORMAT: dict[str, Any] = {**ontologies.READERS, **DOCUMENT_FORMATS}


@dataclass
class Preview:
    kind: str = "documents"
    format: str = ""
    problem: str = ""
    records: int = 0
    more: bool = False  # whether the file goes on beyond them
    gold: int = 0  # mentions with labels
    rows: list[dict[str, Any]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # what would load, but make a poor study
    foreign: str = ""  # a sample of a file that is not Unicode

    # Only of a table.
    sheets: list[str] = field(default_factory=list)
    sheet: str | None = None
    table: list[Any] = field(default_factory=list)  # of `sheets.Column`
    header: bool = True
    columns: dict[str, str] = field(default_factory=dict)
    has_commas: bool = False  # whether they could part the items of lists

    def mapping(self) -> dict[str, str]:
        """The columns that the loader would read otherwise, as `Source.columns`."""
        known = sheets.known_columns(self.kind, self.table)
        whole = {field: self.columns.get(field, "") for field in [*self.columns, *known]}
        changed = {field: heading for field, heading in whole.items() if heading != known.get(field)}
        return changed if sheets.known_columns(self.kind, self.table, changed) == self.columns else whole


def preview(source: Source, kind: str | None = None, header: bool | None = None) -> Preview:
    """What is not given here or with the source is guessed."""
    found = Preview(kind or "documents")
    source.glimpse = True
    deadline = time.monotonic() + SECONDS
    try:
        for number, file in enumerate(files_in(source, FORMATS[kind] if kind else ANY_FORMAT)):
            if number and (found.more or time.monotonic() > deadline):
                found.more = True
                break
            try:
                if not number:
                    _settle_how(found, file, kind, header)
                _look(found, replace(file, sheet=found.sheet, columns=found.mapping()))
            except InputError as error:
                found.problem = str(error)
            _look_at_encoding(found, file)
            if found.problem:
                break
    except InputError as error:
        found.problem = str(error)
    found.notes += notes.shown(source.notes) + passed_over_note(source.passed_over)
    return found


def _settle_how(found: Preview, file: Source, kind: str | None, header: bool | None) -> None:
    """A zip's first file stands for the others."""
    found.kind = kind or ("entities" if _holds_entities(file) else "documents")
    found.format = format_of(FORMATS[found.kind], file, found.kind)
    if found.format != "csv":
        return
    if file.suffix in workbook.SUFFIXES:
        found.sheets = tables.sheet_titles(file)
        found.sheet = file.sheet or (found.sheets[0] if found.sheets[1:] else None)
        file = replace(file, sheet=found.sheet)
    found.header = sheets.has_header(dict(file.columns)) if header is None else header
    found.table = sheets.table_columns(file, header=found.header)
    if header is None and not file.columns and sheets.is_record(found.table):
        found.header, found.table = False, sheets.table_columns(file, header=False)
    found.kind = kind or sheets.guess_kind(found.table)
    if found.kind == "answers":
        found.table = sheets.with_form_fields(found.table)
    chosen = sheets.known_columns(found.kind, found.table, file.columns)
    found.columns = chosen if file.columns else sheets.guess_columns(found.kind, found.table)
    table = sheets.TABLES[found.kind]
    if missing := [field for field in table.required if field not in found.columns]:
        raise InputError(
            f"{file.name}: choose the column that holds the {table.fields[missing[0]][0].lower()}."
        )


def _holds_entities(file: Source) -> bool:
    opening = file.opening(OPENING_BYTES)
    if any(format.recognises(opening) for format in annotated.READERS.values()):
        return False
    format = recognised(ENTITY_FORMATS, file)
    if format != "jsonl":
        return format in ontologies.READERS
    for line, record, _ in json_lines.records(file, "name"):
        fields = json_lines.decode(record, json_lines.FIELDS, file.at(line))
        return "name" in fields and "text" not in fields
    return False


def _look(found: Preview, file: Source) -> None:
    format = format_of(FORMATS[found.kind], file, found.kind)
    if format in READ_WHOLE and len(file.open().read(READ_WHOLE_BYTES)) == READ_WHOLE_BYTES:
        found.more = True
        found.notes.append(f"{file.name} is too large for a preview. It is checked when it is loaded.")
    elif found.kind == "entities":
        _look_at_entities(found, file)
    elif found.kind == "answers":
        _look_at_answers(found, file)
    else:
        _look_at_documents(found, file)


def _look_at_encoding(found: Preview, file: Source) -> None:
    undecoded = found.problem.endswith(SAVE_AS_UTF8)
    is_text = recognised(DOCUMENT_FORMATS, file) not in OWN_ENCODING and not zips.starts_as_zip(file)
    # A file that has been read well so far may have its first accent further down.
    if not (undecoded or (file.encoding and not found.foreign) or (is_text and not found.problem)):
        return
    companion = file.beside(containers.companion_of(file.file_name) or "")
    if foreign := file.foreign_bytes() or (companion and companion.foreign_bytes()):
        found.foreign = code_pages.sample_of(foreign)
        # The page offers the way on, in place of the commands' advice.
        found.problem = found.problem.removesuffix(SAVE_AS_UTF8).strip()
        if not file.encoding and not found.problem:
            found.problem = f"{file.name}: some characters are in another encoding."


def _look_at_entities(found: Preview, file: Source) -> None:
    bare = read = 0
    for entity in _first(found, entities_in(file)):
        read += 1
        bare += not entity.description
        _look_at_lists(found, [alias.text for alias in entity.aliases], entity.types, entity.links)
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
    if bare and read == found.records:
        found.notes.append(
            f"{bare:,} of the first {found.records:,} entities have no description. Workers need one to "
            "tell entities of the same name apart."
        )


def _look_at_documents(found: Preview, file: Source) -> None:
    for document in _first(found, documents_in(file)):
        mentions = document.mentions or []
        found.gold += sum(mention.gold is not None or bool(mention.given_answers) for mention in mentions)
        _look_at_lists(found, document.tags, *([c.id for c in m.candidates or []] for m in mentions[:1]))
        if found.records <= ROWS_SHOWN:
            found.rows.append({"id": document.id, "pieces": _opening(document)})


def _look_at_answers(found: Preview, file: Source) -> None:
    for answer in _first(found, earlier_answers.read(file, Counter())):
        if found.records <= ROWS_SHOWN:
            given = answer.given
            found.rows.append(
                {
                    "worker": given.worker[:CHARACTERS_SHOWN],
                    "mention": ("{}, {} to {}".format(*answer.place) if answer.place else answer.mention)[
                        :CHARACTERS_SHOWN
                    ],
                    "shown": (given.shown or [])[:ITEMS_SHOWN],
                    "choice": given.entity or given.outcome.replace("_", " "),
                }
            )


def _look_at_lists(found: Preview, *lists: list[str]) -> None:
    found.has_commas |= bool(found.table) and any(len(items) == 1 and "," in items[0] for items in lists)


def _first(found: Preview, records: Iterator[T]) -> Iterator[T]:
    for record in records:
        found.records += 1
        yield record
        if found.records >= RECORDS_READ:
            found.more = True
            return


def _opening(document: Document) -> list[tuple[str, bool]]:
    """The start of the text in pieces, each with whether it is a mention."""
    text, pieces, done = document.text, [], 0
    for start, end in sorted((mention.start, mention.end) for mention in document.mentions or []):
        if done <= start and end <= CHARACTERS_SHOWN:
            pieces += [(text[done:start], False), (text[start:end], True)]
            done = end
    return [*pieces, (text[done:CHARACTERS_SHOWN] + "…" * (len(text) > CHARACTERS_SHOWN), False)]
