"""Users' files, kept in storage from when they arrive until their job has ended."""

import secrets
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import BinaryIO, NotRequired, TypedDict, cast

from django.core.files import File
from django.core.files.storage import default_storage

from annotation import sheets
from annotation.formats.source import Source


class Upload(TypedDict):
    name: str  # as the user knows it
    stored: str
    size: int
    encoding: NotRequired[str]  # of a file that is not Unicode
    columns: NotRequired[sheets.Columns]  # of a table that the loader would read otherwise
    commas: NotRequired[bool]  # whether they part the items of its lists
    workbook: NotRequired["Workbook"]  # that the table is a sheet of


class Workbook(TypedDict):
    stored: str
    sheet: str
    sheets: list[str]


def store(file: File, name: str) -> Upload:
    stored = default_storage.save(f"uploads/{secrets.token_hex(16)}", file)
    return Upload(name=name, stored=stored, size=default_storage.size(stored))


@contextmanager
def as_given(upload: Upload) -> Iterator[Source]:
    with default_storage.open(upload["stored"], "rb") as file:
        yield Source(cast(BinaryIO, file.file), upload["name"], upload.get("encoding"))


@contextmanager
def opened(upload: Upload) -> Iterator[BinaryIO]:
    """The file as the loader reads it, after what its user chose on the upload page."""
    with as_given(upload) as source:
        if "columns" not in upload and "encoding" not in upload:
            yield source.stream
            return
        with cast(BinaryIO, tempfile.TemporaryFile()) as plain:
            if "columns" in upload:
                sheets.write_mapped(source, upload["columns"], plain, commas=upload.get("commas", False))
            else:
                plain.writelines(line.encode() for line in source.lines())
            plain.seek(0)
            yield plain


def discard(uploads: Iterable[Upload]) -> None:
    for upload in uploads:
        default_storage.delete(upload["stored"])
        if "workbook" in upload:
            default_storage.delete(upload["workbook"]["stored"])
