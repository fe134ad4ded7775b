"""A text file as one document."""

from collections.abc import Iterator

from annotation.formats import limits
from annotation.formats.source import Source
from annotation.records import Document


def read_documents(source: Source) -> Iterator[Document]:
    lines = []
    size = 0
    for line in source.lines():
        size += len(line)
        limits.enforce(size, limits.DOCUMENT_CHARACTERS, "characters in a document", source.name)
        lines.append(line)
    text = "".join(lines)
    if text.strip():
        yield Document(id=source.file_name, text=text, origin=source.name)
