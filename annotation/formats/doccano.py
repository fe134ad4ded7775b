"""doccano's JSON Lines. Its export has a file for each annotator, and quotes no spans."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any

from msgspec import Struct, json

from annotation.errors import InputError
from annotation.formats.json_keys import first_keys
from annotation.formats.json_lines import check_nesting, decode, filled_lines
from annotation.formats.linked import omit
from annotation.formats.marks import Annotated, assemble, labelled
from annotation.formats.offsets import Span
from annotation.formats.source import Source


class _Entity(Struct):
    start_offset: int
    end_offset: int
    label: str | int = ""


Spans = list[tuple[int, int, str | int] | _Entity]


class _Example(Struct):
    id: int | str | None = None
    text: str | None = None
    data: str | None = None  # the text, before version 1.7
    label: Spans = []
    labels: Spans = []
    entities: Spans = []
    relations: list[Any] = []


EXAMPLE = json.Decoder(_Example, strict=False)
FIELDS = json.Decoder(dict[str, Any])
# Those that Crowdlink's own documents have would stand in their place in an export.
NOT_EXTRA = {*_Example.__struct_fields__, "Comments", "author", "tags", "mentions"}
SPANS = re.compile(r'"(?:labels?|entities)"\s*:\s*\[\s*(?:\[\s*\d+\s*,\s*\d+\s*,|\{[^{}]*"start_offset")')


def recognises(opening: str) -> bool:
    keys = first_keys(opening)
    return bool(
        keys & {"text", "data"}
        and keys & {"label", "labels", "entities"}
        and (SPANS.search(opening) or _is_unmarked(keys, opening))
    )


def _is_unmarked(keys: set[str], opening: str) -> bool:
    """The file of a member who has labelled none of the first examples."""
    return "Comments" in keys and not re.search(r'"label"\s*:\s*\[\s*"', opening)


def read(source: Source) -> Iterator[Annotated]:
    annotator = f"doccano {PurePosixPath(source.file_name).stem}"
    for number, line in filled_lines(source):
        where = source.at(number)
        given = decode(line, EXAMPLE, where)
        text = given.data if given.text is None else given.text
        if text is None:
            raise InputError(f"{where}: the document has no `text`.")
        triples = (
            (one.start_offset, one.end_offset, one.label) if isinstance(one, _Entity) else one
            for one in [*given.label, *given.labels, *given.entities]
        )
        marks = [
            labelled(Span(start, end, None, where), str(label), annotator) for start, end, label in triples
        ]
        document = assemble("" if given.id is None else str(given.id), text, marks, where)
        document.extra = {
            key: value for key, value in decode(line, FIELDS, where).items() if key not in NOT_EXTRA
        }
        check_nesting(document.extra, where)
        omit(document.left_out, "relations", len(given.relations))
        yield document
