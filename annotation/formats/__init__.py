"""Files to records and back.

A format is a module that turns a `Source` into records, and one row in a table of formats.
"""

from collections.abc import Iterator, Mapping
from typing import BinaryIO, TypeVar

from annotation.errors import InputError
from annotation.formats import annotated, checks, entity_table, native, ontologies, plain_text
from annotation.formats.format import OPENING_BYTES, Format
from annotation.formats.json_lines import read_json_lines
from annotation.formats.native import write_documents
from annotation.formats.source import Source
from annotation.formats.tables import read_table, write_table
from annotation.records import Document, Entity

__all__ = [
    "DOCUMENT_FORMATS",
    "ENTITY_FORMATS",
    "documents_in",
    "entities_in",
    "read_documents",
    "read_entities",
    "read_json_lines",
    "read_table",
    "write_documents",
    "write_table",
]

T = TypeVar("T")

JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
TABLE_SUFFIXES = (".csv", ".tsv", ".tab")


def _is_json(opening: str) -> bool:
    return opening.startswith('{"')


# The first format that recognises a file is taken, so the general ones come last.
ENTITY_FORMATS: dict[str, Format[tuple[int, Entity]]] = {
    **ontologies.READERS,
    "jsonl": Format("JSON Lines", native.read_entities, JSON_SUFFIXES, _is_json),
    "csv": Format("Table", entity_table.read_entities, (*TABLE_SUFFIXES, ".txt", "")),
}
DOCUMENT_FORMATS: dict[str, Format[Document]] = {
    **annotated.READERS,
    "jsonl": Format("JSON Lines", native.read_documents, JSON_SUFFIXES, _is_json),
    "text": Format("Text", plain_text.read_documents, (".txt", ".text", ".md", "")),
}


def entities_in(source: Source, format: str | None = None) -> Iterator[Entity]:
    """The entities of a knowledge base, checked as they are read."""
    read = _choose(ENTITY_FORMATS, format, source, "a knowledge base").read
    yield from checks.checked_entities(read(source), source)


def documents_in(source: Source, format: str | None = None) -> Iterator[Document]:
    """The documents of a file, checked as they are read."""
    read = _choose(DOCUMENT_FORMATS, format, source, "documents").read
    yield from checks.checked_documents(read(source), source)


def read_entities(
    stream: BinaryIO, name: str, format: str | None = None, encoding: str | None = None
) -> Iterator[Entity]:
    return entities_in(Source(stream, name, encoding), format)


def read_documents(
    stream: BinaryIO, name: str, format: str | None = None, encoding: str | None = None
) -> Iterator[Document]:
    return documents_in(Source(stream, name, encoding), format)


def _choose(formats: Mapping[str, Format[T]], named: str | None, source: Source, what: str) -> Format[T]:
    offer = f"The formats for {what} are {', '.join(formats)}"
    if named:
        if named not in formats:
            raise InputError(f"{source.name}: there is no format {named!r}. {offer}.")
        return formats[named]
    opening = source.opening(OPENING_BYTES)
    fitting = [format for format in formats.values() if format.recognises(opening)]
    fitting += [format for format in reversed([*formats.values()]) if source.suffix in format.suffixes]
    if not fitting:
        raise InputError(
            f"{source.name}: {source.suffix} files are not read. {offer}: convert the file, "
            "or name its format if it is one of those."
        )
    return fitting[0]
