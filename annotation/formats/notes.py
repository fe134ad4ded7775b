"""Tells of what a file holds and a load does not use, where its user would count on it."""

from collections.abc import Collection, Iterable
from typing import Any

from annotation.formats.source import Source

RECORDS_LOOKED_AT = 100  # of a JSON file, whose fields may differ from one to the next
CHARACTERS_LISTED = 240
NOTES_SHOWN = 5
LABEL_FIELDS = ("entity", "entity_id", "kb_id", "qid", "wikidata_id", "label")
COMMAS = (
    "Other names with commas between them are read as one name. Part them with | instead, or choose that "
    "commas part a list (--commas)."
)


def note_unused(source: Source, what: str, names: Iterable[str]) -> None:
    if listed := ", ".join(names)[:CHARACTERS_LISTED]:
        source.notes.add(f"These {what} are left out: {listed}.")


def note_unused_label(source: Source, fields: Collection[str]) -> None:
    """`fields` are a mention's. With a confidence it is a result, which nobody takes for a label."""
    if "gold" in fields or "confidence" in fields:
        return
    if found := next((name for name in LABEL_FIELDS if name in fields), None):
        source.notes.add(
            f"The mentions' `{found}` does not count as a label. If it holds trusted ids, call it `gold`."
        )


def note_unused_spans(source: Source, extra: dict[str, Any]) -> None:
    """`extra` is of a document that has no `mentions`."""
    for name, value in extra.items():
        if isinstance(value, list) and value and isinstance(value[0], dict) and "start" in value[0]:
            source.notes.add(
                f"The spans in `{name[:CHARACTERS_LISTED]}` do not count as mentions. To use them, call the "
                "field `mentions`."
            )


def shown(notes: Iterable[str]) -> list[str]:
    return sorted(notes)[:NOTES_SHOWN]
