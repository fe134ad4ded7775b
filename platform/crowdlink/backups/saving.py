"""Writes a backup while workers answer and jobs add and delete files."""

import os
import resource
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, cast

import msgspec
from django.conf import settings
from django.core.files.storage import FileSystemStorage, storages
from django.utils import timezone

from annotation.database import snapshot
from annotation.errors import InputError
from annotation.folders import stored_files
from annotation.records import Progress
from crowdlink.backups import archive
from crowdlink.backups.archive import Manifest, StoredFile, Table, Writer
from crowdlink.backups.tables import applied_migrations, database, own_tables

ATTEMPTS = 20
FRAME_BYTES = 2**21  # rows are read so many at a time as make about this much
MOST_ROWS = 2000


def all_files() -> set[StoredFile]:
    stored = ((alias, name) for alias in archive.STORAGES for name in stored_files(storages[alias]))
    return {file for file in stored if not file[1].endswith(".partial")}  # one that DiskStorage is writing


def back_up(out: IO[bytes], progress: Progress) -> Manifest:
    """A file is stored before a row names it, and deleted once none does. So the files that the snapshot
    names are among those found just before and just after it began."""
    writer = Writer(out)
    with writer.zip, ExitStack() as stack:
        files = _Files(writer, stack)
        files.hold(all_files(), progress)  # the slow part with a bucket, kept out of the snapshot
        for _ in range(ATTEMPTS):
            before = all_files()
            files.hold(before, progress)
            with snapshot():
                created, migrations = timezone.now(), applied_migrations()  # the first read fixes the moment
                after = all_files()
                if files.hold(after, progress):
                    tables = _write_tables(writer, progress)
                    break
        else:
            raise InputError("Files were deleted faster than they could be copied. Try again.")
        kept = files.write(before | after, progress)
        writer.add(archive.SECRET_KEY, [settings.SECRET_KEY.encode()])
        manifest = Manifest(archive.FORMAT, created, migrations, tables, kept, writer.checksums)
        writer.add(archive.MANIFEST, [msgspec.json.encode(manifest)])
    return manifest


@contextmanager
def private_file(path: Path) -> Iterator[IO[bytes]]:
    """Only its owner can read it, and it has its name only once it is whole and on the disk."""
    descriptor, partial = tempfile.mkstemp(".partial", f".{path.name}.", path.parent)
    try:
        with os.fdopen(descriptor, "wb") as out:
            yield out
            out.flush()
            os.fsync(out)
        Path(partial).replace(path)
    finally:
        Path(partial).unlink(missing_ok=True)
    folder = os.open(path.parent, os.O_RDONLY)
    os.fsync(folder)
    os.close(folder)


class _Files:
    """Keeps files from vanishing. A local one is held open, which is instant, and read at the end, when one
    that was being written is whole. An object in a bucket is whole at once, and is copied at once."""

    def __init__(self, writer: Writer, stack: ExitStack) -> None:
        self._writer, self._stack = writer, stack
        self._open: dict[StoredFile, IO[bytes]] = {}
        self._copied: set[StoredFile] = set()
        _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        with suppress(ValueError):  # macOS says "unlimited", and refuses it
            resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))

    def hold(self, files: set[StoredFile], progress: Progress) -> bool:
        """False if one has been deleted since it was listed."""
        for done, file in enumerate(wanted := files - self._copied):
            progress("Files", done / len(wanted))
            storage, name = storages[file[0]], file[1]
            try:
                stream = cast(IO[bytes], storage.open(name, "rb").file)  # from a bucket, this downloads it
            except Exception as error:
                if isinstance(error, FileNotFoundError) or not storage.exists(name):
                    continue
                raise
            if isinstance(storage, FileSystemStorage):
                if earlier := self._open.get(file):  # the name may be another file's by now
                    earlier.close()
                self._open[file] = self._stack.enter_context(stream)
            else:
                with stream:
                    self._copy(file, stream)
        return files <= self._copied | self._open.keys()

    def write(self, files: set[StoredFile], progress: Progress) -> list[StoredFile]:
        for done, file in enumerate(local := sorted(files & self._open.keys())):
            progress("Files", done / len(local))
            self._copy(file, self._open[file])
        return sorted(files & self._copied)

    def _copy(self, file: StoredFile, stream: IO[bytes]) -> None:
        # Weights and indexes hardly shrink.
        self._writer.add(archive.file_member(file), archive.chunks(stream), compress=file[0] != "projects")
        self._copied.add(file)


def _write_tables(writer: Writer, progress: Progress) -> dict[str, Table]:
    db = database()
    tables = {name: Table(list(db.columns(name)), 0, db.last_id(name)) for name in own_tables()}
    about = 1 + sum(table.last_id or 0 for table in tables.values())
    done = 0

    def frames(name: str) -> Iterator[bytes]:
        nonlocal done
        count = 1
        with db.reading(name) as fetch:
            while rows := fetch(count):
                yield (frame := archive.frame(rows))
                count = max(1, min(2 * count, count * FRAME_BYTES // len(frame), MOST_ROWS))
                tables[name].rows += len(rows)
                done += len(rows)
                progress("Database", done / about)

    for name in tables:
        writer.add(archive.table_member(name), frames(name))
    return tables
