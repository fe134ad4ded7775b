"""Name indexes and runs: folders that libraries need on a local disk, and that every host must see.

One is built under `ROOT`, published to the "projects" storage, and never changed afterwards, though files may
be added. On one machine that storage is `ROOT` itself, so nothing is copied.
"""

import secrets
import shutil
import time
from collections.abc import Iterator
from pathlib import Path

from django.conf import settings
from django.core.files import File
from django.core.files.storage import Storage, storages

ROOT = settings.DATA / "projects"
LONGEST_BUILD_SECONDS = 24 * 60 * 60


def publish(folder: Path) -> None:
    """Store the folder's files that the storage lacks. Do this before a row points to the folder."""
    storage = storages["projects"]
    stored = set(stored_files(storage, _name(folder)))
    for path in folder.rglob("*"):
        if path.is_file() and _name(path) not in stored:
            with path.open("rb") as file:
                storage.save(_name(path), File(file))


def fetch(folder: Path) -> Path:
    """The folder, with every file that any host has published in it."""
    storage = storages["projects"]
    for name in stored_files(storage, _name(folder)):
        if not (path := ROOT / name).exists():
            if not folder.exists():
                _drop_stale_copies()
            path.parent.mkdir(parents=True, exist_ok=True)
            partial = ROOT / f".{secrets.token_hex(8)}"
            try:
                with storage.open(name, "rb") as source, partial.open("wb") as copy:
                    shutil.copyfileobj(source, copy)
                partial.replace(path)
            finally:
                partial.unlink(missing_ok=True)
    return folder


def discard(folder: Path) -> None:
    storage = storages["projects"]
    for name in list(stored_files(storage, _name(folder))):
        storage.delete(name)
    shutil.rmtree(folder, ignore_errors=True)


def within(folder: Path) -> set[Path]:
    """The folders in it, published or only on this host."""
    published = (ROOT / name for name in stored_files(storages["projects"], _name(folder)))
    return {folder / path.relative_to(folder).parts[0] for path in published} | set(folder.glob("*"))


def _drop_stale_copies() -> None:
    """Those that another host has discarded. A recent one may still be under construction."""
    for copy in list(ROOT.glob("*/*")):
        is_old = time.time() - copy.stat().st_mtime > LONGEST_BUILD_SECONDS
        if is_old and not any(stored_files(storages["projects"], _name(copy))):
            shutil.rmtree(copy, ignore_errors=True)


def stored_files(storage: Storage, folder: str = "") -> Iterator[str]:
    """The names of all files below a folder of a storage."""
    try:
        folders, files = storage.listdir(folder)
    except FileNotFoundError:
        return
    prefix = f"{folder}/" if folder else ""
    yield from (prefix + file for file in files)
    for inner in folders:
        yield from stored_files(storage, prefix + inner)


def _name(path: Path) -> str:
    return path.relative_to(ROOT).as_posix()
