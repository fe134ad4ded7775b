"""The backup file: a ZIP of tables, files and the secret key, which a manifest lists with their checksums.

A table is a series of MessagePack lists of rows, each after its length. JSON has no bytes or infinities.
"""

import hashlib
import time
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from functools import partial
from pathlib import PurePosixPath
from typing import IO, Any
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

import msgspec

from annotation.errors import InputError
from annotation.records import Progress

FORMAT = 1
MANIFEST = "crowdlink-backup.json"
SECRET_KEY = "secret-key"
STORAGES = ("default", "projects")
CHUNK = 2**20
LENGTH_BYTES = 4

Rows = Sequence[Sequence[Any]]
Migration = tuple[str, str]  # app and name
StoredFile = tuple[str, str]  # storage and name


class Table(msgspec.Struct):
    columns: list[str]
    rows: int
    last_id: int | None  # ever given out, so that no deleted row's id comes back


class Format(msgspec.Struct):
    format: int


class Manifest(Format):
    created: datetime
    migrations: list[Migration]
    tables: dict[str, Table]
    files: list[StoredFile]
    checksums: dict[str, str]  # SHA-256, by member

    def __str__(self) -> str:
        rows = sum(table.rows for table in self.tables.values())
        return f"{rows:,} rows and {len(self.files):,} files, as of {self.created:%Y-%m-%d %H:%M:%S} UTC"


def table_member(table: str) -> str:
    return f"tables/{table}"


def file_member(file: StoredFile) -> str:
    return "files/" + "/".join(file)


def chunks(stream: IO[bytes]) -> Iterator[bytes]:
    return iter(partial(stream.read, CHUNK), b"")


def checksum(parts: Iterable[bytes]) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part)
    return digest.hexdigest()


def frame(rows: Rows) -> bytes:
    packed = msgspec.msgpack.encode(rows)
    return len(packed).to_bytes(LENGTH_BYTES) + packed


class Writer:
    def __init__(self, out: IO[bytes]) -> None:
        self.zip = ZipFile(out, "w", ZIP_DEFLATED, compresslevel=1)
        self.checksums: dict[str, str] = {}

    def add(self, member: str, parts: Iterable[bytes], *, compress: bool = True) -> None:
        info = ZipInfo(member, time.localtime()[:6])
        info.external_attr = 0o600 << 16
        info.compress_type = ZIP_DEFLATED if compress else ZIP_STORED
        info._compresslevel = 1  # type: ignore[attr-defined]  # public only from Python 3.13
        digest = hashlib.sha256()
        with self.zip.open(info, "w", force_zip64=True) as out:
            for part in parts:
                digest.update(part)
                out.write(part)
        self.checksums[member] = digest.hexdigest()


class Reader:
    def __init__(self, stream: IO[bytes], name: str) -> None:
        self.name = name
        with self._refusing_damage():
            self._zip = ZipFile(stream)
            if MANIFEST not in self._zip.namelist():
                raise InputError(f"{name} was not made by `crowdlink backup`. Nothing was changed.")
            listed = self._zip.read(MANIFEST)
            if msgspec.json.decode(listed, type=Format).format > FORMAT:
                raise self.newer()
            self.manifest = msgspec.json.decode(listed, type=Manifest)

    def newer(self) -> InputError:
        return InputError(
            f"{self.name} is from a newer Crowdlink. Upgrade this one first. Nothing was changed."
        )

    def verify(self, progress: Progress) -> None:
        manifest = self.manifest
        members = [SECRET_KEY, *map(table_member, manifest.tables), *map(file_member, manifest.files)]
        with self._refusing_damage():
            for storage, name in manifest.files:
                path = PurePosixPath(name)
                if storage not in STORAGES or path.is_absolute() or ".." in path.parts or not path.parts:
                    raise ValueError(f"{name!r} lies outside the storage")
            for done, member in enumerate(members):
                progress("Checking", done / len(members))
                with self.open(member) as stream:
                    if checksum(chunks(stream)) != manifest.checksums[member]:
                        raise ValueError(f"{member} does not match its checksum")

    def open(self, member: str) -> IO[bytes]:
        return self._zip.open(member)

    def secret_key(self) -> str:
        return self._zip.read(SECRET_KEY).decode()

    def rows(self, table: str) -> Iterator[Rows]:
        with self.open(table_member(table)) as stream:
            while length := stream.read(LENGTH_BYTES):
                yield msgspec.msgpack.decode(stream.read(int.from_bytes(length)), type=list[tuple])

    @contextmanager
    def _refusing_damage(self) -> Iterator[None]:
        try:
            yield
        except (BadZipFile, zlib.error, EOFError, KeyError, ValueError, RuntimeError, OSError) as error:
            raise InputError(
                f"{self.name} is damaged, cut short or not a backup ({error}). Nothing was changed."
            ) from error
