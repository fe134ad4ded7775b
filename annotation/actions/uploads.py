"""Users' files, kept in storage from when they arrive until their job has ended."""

import secrets
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import BinaryIO, NotRequired, TypedDict, cast

from django.core.files import File
from django.core.files.storage import default_storage

from annotation import sheets


class Upload(TypedDict):
    name: str  # as the user knows it
    stored: str
    size: int
    columns: NotRequired[sheets.Columns]  # of a table whose headings are not the loader's


def store(file: File, name: str) -> Upload:
    stored = default_storage.save(f"uploads/{secrets.token_hex(16)}", file)
    return Upload(name=name, stored=stored, size=default_storage.size(stored))


@contextmanager
def opened(upload: Upload) -> Iterator[BinaryIO]:
    with default_storage.open(upload["stored"], "rb") as file:
        stream = cast(BinaryIO, file.file)
        if "columns" not in upload:
            yield stream
            return
        with tempfile.TemporaryFile() as mapped:
            sheets.write_mapped(stream, upload["name"], upload["columns"], cast(BinaryIO, mapped))
            mapped.seek(0)
            yield cast(BinaryIO, mapped)


def discard(uploads: Iterable[Upload]) -> None:
    for upload in uploads:
        default_storage.delete(upload["stored"])
