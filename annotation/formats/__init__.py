"""Files to records and back. Readers take a seekable binary stream and the name its user knows it by.

A format is a module that turns a `Source` into records, and one row in a table below.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import PurePath
from typing import BinaryIO, Generic, TypeVar

from annotation.errors import InputError
from annotation.formats import checks, entity_table, native, plain_text
from annotation.formats.json_lines import read_json_lines
from annotation.formats.native import write_documents
from annotation.formats.source import Source
from annotation.formats.tables import read_table, write_table
from annotation.records import Document, Entity

__all__ = [
    "DOCUMENT_FORMATS",
    "ENTITY_FORMATS",
    "read_documents",
    "read_entities",
    "read_json_lines",
    "read_table",
    "write_documents",
    "write_table",
]

T = TypeVar("T")


@dataclass(frozen=True)
class Format(Generic[T]):
    read: Callable[[Source], Iterator[T]]
    suffixes: tuple[str, ...]
    opening: tuple[bytes, ...] = ()  # first bytes that give the format away, whatever the suffix


JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
JSON_OPENING = (b'{"', b'\xef\xbb\xbf{"')
TABLE_SUFFIXES = (".csv", ".tsv", ".tab")
OPENING_BYTES = 64

ENTITY_FORMATS: dict[str, Format[tuple[int, Entity]]] = {
    "jsonl": Format(native.read_entities, JSON_SUFFIXES, JSON_OPENING),
    "csv": Format(entity_table.read_entities, (*TABLE_SUFFIXES, ".txt", "")),
}
DOCUMENT_FORMATS: dict[str, Format[Document]] = {
    "jsonl": Format(native.read_documents, JSON_SUFFIXES, JSON_OPENING),
    "text": Format(plain_text.read_documents, (".txt", ".text", ".md", "")),
}


def read_entities(
    stream: BinaryIO, name: str, format: str | None = None, encoding: str | None = None
) -> Iterator[Entity]:
    """The entities of a knowledge base, checked as they are read."""
    source = Source(stream, name, encoding)
    read = _choose(ENTITY_FORMATS, format, source, "a knowledge base").read
    yield from checks.checked_entities(read(source), source)


def read_documents(
    stream: BinaryIO, name: str, format: str | None = None, encoding: str | None = None
) -> Iterator[Document]:
    """The documents of a file, checked as they are read."""
    source = Source(stream, name, encoding)
    if not format and _suffix(source) in TABLE_SUFFIXES:
        raise InputError(
            f"{name}: a table can be a knowledge base, but documents come as {' or '.join(DOCUMENT_FORMATS)}."
        )
    read = _choose(DOCUMENT_FORMATS, format, source, "documents").read
    yield from checks.checked_documents(read(source), source)


def _choose(formats: Mapping[str, Format[T]], named: str | None, source: Source, what: str) -> Format[T]:
    offer = f"The formats for {what} are {' and '.join(formats)}"
    if named:
        if named not in formats:
            raise InputError(f"{source.name}: there is no format {named!r}. {offer}.")
        return formats[named]
    opening = source.open().read(OPENING_BYTES)
    fitting = [format for format in formats.values() if opening.startswith(format.opening)]
    fitting += [format for format in formats.values() if _suffix(source) in format.suffixes]
    if not fitting:
        raise InputError(
            f"{source.name}: {_suffix(source)} files are not read. {offer}: convert the file, "
            "or name its format if it is one of those."
        )
    return fitting[0]


def _suffix(source: Source) -> str:
    return PurePath(source.file_name).suffix.lower()
