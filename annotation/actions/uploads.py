"""Users' files, kept in storage from when they arrive until their job has ended."""

import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import BinaryIO, TypedDict, cast

from django.core.files import File
from django.core.files.storage import default_storage


class Upload(TypedDict):
    name: str  # as the user knows it
    stored: str
    size: int


def store(file: File, name: str) -> Upload:
    stored = default_storage.save(f"uploads/{secrets.token_hex(16)}", file)
    return Upload(name=name, stored=stored, size=default_storage.size(stored))


@contextmanager
def opened(upload: Upload) -> Iterator[BinaryIO]:
    with default_storage.open(upload["stored"], "rb") as file:
        yield cast(BinaryIO, file.file)


def discard(uploads: Iterable[Upload]) -> None:
    for upload in uploads:
        default_storage.delete(upload["stored"])
