"""What the columns of a user's table may hold, for the upload page to propose."""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, repeat
from typing import NamedTuple

from annotation.formats import document_table, earlier_answers, entity_table
from annotation.formats.headers import BY_NUMBER, Synonyms, column_name, headings_for
from annotation.formats.source import Source
from annotation.formats.tables import glance

# What a first cell may look like, where no heading tells.
WEB_PAGE, CODE = re.compile(r"https?://"), re.compile(r"[\w:.-]*\d[\w:.-]*")
ID = r"(^|_)(id|qid|cui|code|key|ref|number|no|nr|uri)$"
LONG_CELL = 200  # characters that no name has
FORM = "answer."  # how the headings of a Mechanical Turk form start
NO_HEADER = {"": "#1"}  # as `Source.columns`


@dataclass(frozen=True)
class Table:
    # By field: what pages call it, and what a heading that the loader does not know may look like.
    fields: dict[str, tuple[str, str | None]]
    required: Sequence[str]
    synonyms: Synonyms


TABLES = {
    "entities": Table(
        {
            "id": ("Id", ID),
            "name": ("Name", r"(^|_)(name|label|title|term|entity|nombre|nom|bezeichnung)$"),
            "description": ("Description", r"desc|defin|summary|about|note|beschreib"),
            "aliases": ("Other names", r"alias|synonym|spelling|variant|names$|known_as|^aka$"),
            "types": ("Types", r"typ|tipo|[ck]ategor|class|kind"),
            "links": ("Related ids", r"related"),
            "url": ("Web page", r"url|web|^link$|page"),
            "replaces": ("Former ids", None),
        },
        entity_table.REQUIRED,
        entity_table.SYNONYMS,
    ),
    "documents": Table(
        {
            "text": ("Text", r"text|content|review|comment"),
            "id": ("Id", None),
            "author": ("Author", None),
            "tags": ("Tags", None),
            "mention": ("Mention's words", None),
            "start": ("Mention's start", None),
            "end": ("Mention's end", None),
            "gold": ("Label", None),
            "candidates": ("Candidates", None),
        },
        document_table.REQUIRED,
        document_table.SYNONYMS,
    ),
    "answers": Table(
        {
            "worker": ("Worker", None),
            "choice": ("Choice", None),
            "mention": ("Mention's id", None),
            "document": ("Document", None),
            "start": ("Start", None),
            "end": ("End", None),
            "candidates": ("Candidates", r"candidates"),
            "outcome": ("Outcome", None),
            "seconds": ("Seconds", None),
        },
        ["worker"],
        earlier_answers.SYNONYMS,
    ),
}


class Column(NamedTuple):
    heading: str  # as the loader knows it
    label: str  # as it was typed
    first_cell: str


def table_columns(source: Source, *, header: bool) -> list[Column]:
    expected = [h for table in TABLES.values() for f, known in table.synonyms.items() for h in (f, *known)]
    top, cells = glance(replace(source, columns={} if header else NO_HEADER), expected)
    if not header:
        return [
            Column(n, f"Column {n[1:]}", cell)
            for n, cell in zip(top.cells, chain(cells, repeat("")), strict=False)
        ]
    return [
        column for column in map(Column, top.columns, top.cells, chain(cells, repeat(""))) if column.heading
    ]


def with_form_fields(columns: list[Column]) -> list[Column]:
    """Mechanical Turk spreads a form's field over a column for each option, or keeps all fields as JSON."""
    plain, fields = [], []
    for column in columns:
        if column.heading == "answer_taskanswers":
            with suppress(ValueError, LookupError, TypeError, RecursionError):
                fields += [*json.loads(column.first_cell)[0]]
        elif column.label.casefold().startswith(FORM):
            fields.append(column.label.split(".")[1])
        else:
            plain.append(column)
    labels = dict.fromkeys(f"Answer.{field}" for field in fields)
    return plain + [Column(column_name(label), label, "") for label in labels]


def has_header(columns: dict[str, str]) -> bool:
    return not any(map(BY_NUMBER.fullmatch, columns.values()))


def is_record(columns: list[Column]) -> bool:
    """Whether what stands in the place of the header looks like the row below it."""
    codes = all(CODE.fullmatch(cell) for column in columns[:1] for cell in (column.label, column.first_cell))
    return codes and not any(known_columns(kind, columns) for kind in TABLES)


def known_columns(
    kind: str, columns: list[Column], chosen: Mapping[str, str] | None = None
) -> dict[str, str]:
    """What the loader makes of these headings, by itself or with those that were chosen."""
    return headings_for([column.heading for column in columns], TABLES[kind].synonyms, chosen or {})


def guess_kind(columns: list[Column]) -> str:
    entities, documents = (known_columns(kind, columns) for kind in ("entities", "documents"))
    answers = known_columns("answers", columns)
    if "worker" in answers and ("choice" in answers or documents.get("text") != "text"):
        return "answers"
    if "name" in entities and entities["name"] != "title" and documents.get("text") != "text":
        return "entities"
    wordy = any(len(column.first_cell) > LONG_CELL for column in columns)
    return "documents" if "text" in documents or (wordy and len(entities) < 2) else "entities"


def guess_columns(kind: str, columns: list[Column]) -> dict[str, str]:
    headings = [column.heading for column in columns]
    guessed = known_columns(kind, columns)

    def offer(field: str, fitting: list[str]) -> None:
        if free := [heading for heading in fitting if heading not in guessed.values()]:
            guessed.setdefault(field, free[0])

    for field, (_, pattern) in TABLES[kind].fields.items():
        offer(field, [heading for heading in headings if pattern and re.search(pattern, heading)])
    if kind == "documents":
        offer("text", [column.heading for column in sorted(columns, key=lambda c: -len(c.first_cell))])
    elif kind == "answers":
        fields = [column.heading for column in columns if column.label.casefold().startswith(FORM)]
        offer("choice", fields if len(fields) == 1 else [])
    elif headings:
        offer("url", [column.heading for column in columns if WEB_PAGE.match(column.first_cell)])
        offer("id", [column.heading for column in columns[:1] if CODE.fullmatch(column.first_cell)])
        offer("name", headings)
        offer("description", [heading for heading in headings if BY_NUMBER.fullmatch(heading)])
        guessed.setdefault("id", guessed.setdefault("name", headings[0]))
    return guessed
