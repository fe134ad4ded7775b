"""Files to records and back.

A format is a module that turns a `Source` into records, and one row in a table of formats.
"""

import re
from collections.abc import Iterator
from typing import BinaryIO

from annotation.formats import (
    annotated,
    checks,
    document_table,
    entity_table,
    markdown,
    native,
    ontologies,
    pdf,
    plain_text,
    tables,
    web_page,
    word,
)
from annotation.formats.choosing import files_in, format_of
from annotation.formats.format import Format
from annotation.formats.json_lines import read_json_lines
from annotation.formats.native import write_documents
from annotation.formats.source import Source, language_code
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

JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
JSON_OPENING = re.compile(r'\s*(\[\s*)?\{\s*"')


def _is_json(opening: str) -> bool:
    return bool(JSON_OPENING.match(opening))


# The general formats come last: see `choosing.recognised`.
ENTITY_FORMATS: dict[str, Format[tuple[int, Entity]]] = {
    **ontologies.READERS,
    "jsonl": Format("JSON", native.read_entities, JSON_SUFFIXES, _is_json),
    "csv": Format("Table", entity_table.read_entities, (*tables.SUFFIXES, ".txt", "")),
}
DOCUMENT_FORMATS: dict[str, Format[Document]] = {
    **annotated.READERS,
    "pdf": Format("PDF", pdf.read_documents, (".pdf",), pdf.recognises),
    "docx": Format("Word", word.read_documents, (".docx",)),
    "html": Format("HTML", web_page.read_documents, (".html", ".htm", ".xhtml")),
    "markdown": Format("Markdown", markdown.read_documents, (".md", ".markdown")),
    "jsonl": Format("JSON", native.read_documents, JSON_SUFFIXES, _is_json),
    "csv": Format("Table", document_table.read_documents, tables.SUFFIXES),
    "text": Format("Text", plain_text.read_documents, (".txt", ".text", "")),
}


def entities_in(source: Source, format: str | None = None) -> Iterator[Entity]:
    """The entities of a knowledge base, checked as they are read. A zip may hold it in parts."""
    source.format, source.language = format or source.format, language_code(source.language)
    earlier: dict[str, str] = {}
    for file in files_in(source, ENTITY_FORMATS):
        read = ENTITY_FORMATS[format_of(ENTITY_FORMATS, file, "a knowledge base")].read
        for entity in checks.checked_entities(read(file), file, earlier):
            if file is not source:
                earlier[entity.id] = file.name
            yield entity


def documents_in(source: Source, format: str | None = None) -> Iterator[Document]:
    """The documents of a file or a zip, checked as they are read."""
    source.format = format or source.format
    for file in files_in(source, DOCUMENT_FORMATS):
        read = DOCUMENT_FORMATS[format_of(DOCUMENT_FORMATS, file, "documents")].read
        yield from checks.checked_documents(read(file), file)


def read_entities(
    stream: BinaryIO, name: str, format: str | None = None, encoding: str | None = None
) -> Iterator[Entity]:
    return entities_in(Source(stream, name, encoding), format)


def read_documents(
    stream: BinaryIO, name: str, format: str | None = None, encoding: str | None = None
) -> Iterator[Document]:
    return documents_in(Source(stream, name, encoding), format)
