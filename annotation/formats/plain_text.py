"""A file as one document."""

from collections.abc import Iterable, Iterator

from annotation.formats import limits
from annotation.formats.source import Source
from annotation.records import Document


def read_documents(source: Source) -> Iterator[Document]:
    return one_document(source, source.blocks())


def one_document(source: Source, pieces: Iterable[str]) -> Iterator[Document]:
    """None if the pieces of its text are blank."""
    if (text := joined(source, pieces)).strip():
        yield Document(id=source.path, text=text, origin=source.name)


def joined(source: Source, pieces: Iterable[str]) -> str:
    """Stops reading as soon as the text is too long."""
    kept, size = [], 0
    for piece in pieces:
        size += len(piece)
        limits.enforce(size, limits.DOCUMENT_CHARACTERS, "characters in a document", source.name)
        kept.append(piece)
    return "".join(kept)
