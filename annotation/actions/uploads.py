"""Users' files, kept in storage from when they arrive until their job has ended."""

import secrets
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any, BinaryIO, NotRequired, TypedDict, Unpack, cast

from django.core.files import File
from django.core.files.storage import default_storage

from annotation.formats import containers, limits
from annotation.formats.source import Source


class Choices(TypedDict, total=False):
    """How its user wants a file read: see `Source`."""

    format: str
    encoding: str
    language: str
    sheet: str
    columns: dict[str, str]
    commas: bool


class Upload(Choices):
    name: str  # as the user knows it
    stored: str
    size: int
    folder: NotRequired[str]  # see `Source`
    companion: NotRequired["Upload"]  # the file that is read with it


def store(file: File, name: str, **chosen: Unpack[Choices]) -> Upload:
    limits.enforce(file.size, limits.FILE_BYTES, "bytes in a file", name)
    stored = default_storage.save(f"uploads/{secrets.token_hex(16)}", file)
    return Upload(name=name, stored=stored, size=default_storage.size(stored), **choices(chosen))


def store_source(source: Source) -> Upload:
    upload = store(File(source.stream), source.name, **choices(vars(source)))
    upload["folder"] = source.folder
    if (name := containers.companion_of(source.file_name)) and (companion := source.beside(name)):
        upload["companion"] = store(File(companion.stream), companion.name)
    return upload


def store_together(files: Iterable[tuple[str, File]], **chosen: Unpack[Choices]) -> list[Upload]:
    """Takes each file with its path, which starts with the folder that its user gave, if any."""
    stored: list[Upload] = []
    try:
        stored.extend(store(file, name, **chosen) for name, file in dict(files).items())
    except BaseException:
        discard(stored)
        raise
    return arranged(stored)


def arranged(uploads: Iterable[Upload]) -> list[Upload]:
    """The uploads to read, each with its folder and its companion."""
    by_name = {file["name"]: file for upload in uploads for file in files_of(upload)}
    found = []
    for member in containers.arranged({name: containers.below_top(name) for name in by_name}):
        upload = by_name[member.name].copy()
        upload["folder"] = member.folder
        if member.companion:
            upload["companion"] = by_name[member.companion]
        found.append(upload)
    return found


def files_of(upload: Upload) -> list[Upload]:
    return [upload, upload["companion"]] if "companion" in upload else [upload]


def choices(given: Mapping[str, Any]) -> Choices:
    """Those that are made."""
    return cast(Choices, {name: given[name] for name in Choices.__annotations__ if given.get(name)})


@contextmanager
def as_given(upload: Upload) -> Iterator[Source]:
    with ExitStack() as streams:
        source, *companions = (
            Source(
                cast(BinaryIO, streams.enter_context(default_storage.open(file["stored"], "rb")).file),
                file["name"],
                folder=upload.get("folder", ""),
                **choices(upload),
            )
            for file in files_of(upload)
        )
        source.beside = {companion.file_name: companion for companion in companions}.get
        yield source


def discard(uploads: Iterable[Upload]) -> None:
    for upload in uploads:
        for file in files_of(upload):
            default_storage.delete(file["stored"])
