"""Zip files, held to the limits. Nothing is ever unpacked under a name that a zip gives."""

import io
import stat
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO, cast
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from annotation.errors import InputError
from annotation.formats import limits
from annotation.formats.source import Source

MAGIC = (b"PK\x03\x04", b"PK\x05\x06")
LOCKED, NAME_IN_UTF8 = 0x1, 0x800  # flags of an entry
# Word and Excel files are zips too.
OFFICE_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".docx", ".pptx", ".ods", ".odt", ".numbers", ".pages", ".epub")
DAMAGE = (BadZipFile, NotImplementedError, ValueError, OSError, EOFError)


def starts_as_zip(source: Source) -> bool:
    return source.open().read(4) in MAGIC


def is_archive(source: Source) -> bool:
    return source.suffix == ".zip" or (source.suffix not in OFFICE_SUFFIXES and starts_as_zip(source))


def open_zip(stream: BinaryIO, name: str) -> ZipFile:
    archive = ZipFile(_ShortReads(stream, name))
    limits.enforce(len(archive.infolist()), limits.MEMBERS, "files in a zip", name)
    for entry in archive.infolist():
        if entry.flag_bits & LOCKED:
            raise InputError(f"{name}: it is locked with a password. Zip the files without one.")
        # The other methods unpack without bound, whatever size the entry states.
        if entry.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
            raise InputError(f"{name}: zip the files again with the usual method, Deflate.")
    return archive


@contextmanager
def undamaged(name: str) -> Iterator[None]:
    try:
        yield
    except DAMAGE:
        raise InputError(f"{name}: this is not a zip file, or it is damaged or cut short.") from None


def open_entry(archive: ZipFile, entry: ZipInfo, name: str) -> BinaryIO:
    with undamaged(name):
        return cast(BinaryIO, archive.open(entry))


def unpacked_size(archive: ZipFile) -> int:
    """No entry gives more bytes than it states."""
    return sum(entry.file_size for entry in archive.infolist())


def files_by_path(archive: ZipFile, name: str) -> dict[str, ZipInfo]:
    files: dict[str, ZipInfo] = {}
    for entry in archive.infolist():
        if entry.filename[-1:] in "/\\" or stat.S_ISLNK(entry.external_attr >> 16):
            continue
        if files.setdefault(path := _path(entry), entry) is not entry:
            raise InputError(f"{name}: it holds two files called {path}.")
    return files


def _path(entry: ZipInfo) -> str:
    path = entry.filename
    if not entry.flag_bits & NAME_IN_UTF8:
        with suppress(UnicodeError):  # macOS and Linux write UTF-8 without saying so
            path = path.encode("cp437").decode()
    parts = unicodedata.normalize("NFC", path).replace("\\", "/").split("/")
    return "/".join(part for part in parts if part not in ("", ".", ".."))


@contextmanager
def office_file(source: Source, kind: str, most_markup: int) -> Iterator[BinaryIO]:
    """A Word or Excel file for its library to read. Whatever that raises is put down to the file."""
    with source.whole(limits.OFFICE_BYTES) as stream:
        try:
            archive = open_zip(stream, source.name)
            source.unpacked = unpacked_size(archive)
            limits.enforce(source.unpacked, limits.OFFICE_BYTES, f"bytes in {kind}, unpacked", source.name)
            markup = sum(entry.file_size for entry in archive.infolist() if "/media/" not in entry.filename)
            limits.enforce(markup, most_markup, f"bytes of markup in {kind}", source.name)
            yield stream
        except InputError:
            raise
        except Exception:  # the libraries pass on whatever their zip and XML readers raise
            raise InputError(f"{source.name}: this is not {kind}, or it is damaged or locked.") from None


class _ShortReads(io.BufferedIOBase):
    """`ZipFile` reads a zip's whole list of files in one call, before they can be counted."""

    def __init__(self, stream: BinaryIO, name: str) -> None:
        self._stream, self._name = stream, name

    def read(self, size: int | None = -1) -> bytes:
        limits.enforce(size or 0, limits.ZIP_LISTING_BYTES, "bytes in a zip's list of files", self._name)
        return self._stream.read(-1 if size is None else size)

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        return self._stream.seek(offset, whence)

    def seekable(self) -> bool:
        return True
