"""Files that come together: in a folder, in a zip, or side by side."""

import io
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from posixpath import commonpath
from typing import BinaryIO, NamedTuple

from annotation.errors import InputError
from annotation.formats import limits, zips
from annotation.formats.source import Source

HIDDEN = re.compile(r"(^|/)(\.(?!\.?/)|~\$|Thumbs\.db$|desktop\.ini$|__MACOSX(/|$))")
# By suffix, the file of the same stem that is read with it and not on its own.
COMPANIONS = {".ann": ".txt"}


class Member(NamedTuple):
    name: str  # for messages
    folder: str  # see `Source`
    companion: str | None  # the name of the file that is read with it


def companion_of(name: str) -> str | None:
    return next((name.removesuffix(own) + it for own, it in COMPANIONS.items() if name.endswith(own)), None)


def partners_of(name: str) -> list[str]:
    """The files that it may be read with, whichever is the companion."""
    pairs = [*COMPANIONS.items(), *((it, own) for own, it in COMPANIONS.items())]
    return [name.removesuffix(own) + other for own, other in pairs if name.endswith(own)]


def below_top(path: str) -> str:
    """A file's path within the folder that its user gave, whose own name must not matter."""
    return path.partition("/")[2] or path


def arranged(paths: Mapping[str, str]) -> list[Member]:
    """The files to read, in order. Takes each name with its path within what its user gave.

    Files of one such path keep enough of their names to be told apart.
    """
    companions = {name: other for name in paths if (other := companion_of(name)) and other in paths}
    taken = set(companions.values())
    times = Counter(paths.values())
    alike = [name.lstrip("/") for name, path in paths.items() if times[path] > 1]
    shared = commonpath(alike) if alike else ""

    def folder(name: str) -> str:
        path = paths[name] if times[paths[name]] == 1 else name.lstrip("/").removeprefix(shared).lstrip("/")
        return unicodedata.normalize("NFC", path[: path.rfind("/") + 1])

    return [Member(name, folder(name), companions.get(name)) for name in paths if name not in taken]


def opened(members: Iterable[Member], open: Callable[[str], BinaryIO], like: Source) -> Iterator[Source]:
    """A source for each, with the choices of `like`. It is closed when the next is asked for."""
    for member in members:
        with ExitStack() as files:
            stream = files.enter_context(open(member.name))
            source = replace(like, stream=stream, name=member.name, folder=like.folder + member.folder)
            neighbours = {}
            if name := member.companion:
                neighbour = replace(source, stream=files.enter_context(open(name)), name=name)
                neighbours[neighbour.file_name] = neighbour
            source.beside = neighbours.get
            yield source


def on_disk(paths: Sequence[Path]) -> dict[str, str]:
    """The files at these paths or under them, as `arranged` takes them."""
    found: dict[str, str] = {}
    for path in paths:
        if path.is_dir():
            found |= {str(file): file.relative_to(path).as_posix() for file in _files_under(path)}
        else:
            found[str(path)] = path.name
            if (other := companion_of(str(path))) and Path(other).is_file():
                found[other] = Path(other).name
    return found


def _files_under(folder: Path) -> list[Path]:
    def refuse(error: OSError) -> None:
        raise error

    files: list[Path] = []
    for parent, folders, names in os.walk(folder, onerror=refuse):
        folders[:] = [name for name in folders if not HIDDEN.match(name)]
        files += filter(Path.is_file, (Path(parent, name) for name in names if not HIDDEN.match(name)))
        limits.enforce(len(files), limits.MEMBERS, "files in a folder", str(folder))
    if not files:
        raise InputError(f"{folder}: the folder holds no files.")
    return sorted(files, key=Path.as_posix)


class Archive:
    """A zip, with the zips in it. All that they hold counts towards the limits of the outermost."""

    def __init__(self, source: Source) -> None:
        self._outermost = source
        self._packed = source.stream.seek(0, io.SEEK_END)
        self._files = self._bytes = 0

    def __iter__(self) -> Iterator[Source]:
        return self._members(self._outermost, 1)

    def _members(self, source: Source, depth: int) -> Iterator[Source]:
        limits.enforce(depth, limits.ZIP_NESTING, "levels of zips", source.name)
        with ExitStack() as copy:
            source.stream.seek(0)
            in_place = depth == 1 and source.stream.read(4) in zips.MAGIC
            stream = source.stream if in_place else copy.enter_context(source.whole(limits.FILE_BYTES))
            with zips.undamaged(source.name):
                archive = zips.open_zip(stream, source.name)
            self._count(len(archive.infolist()), zips.unpacked_size(archive))
            files = zips.files_by_path(archive, source.name)
            paths = _within_zip(sorted(path for path in files if not HIDDEN.search(path)))
            entries = {f"{source.name}/{path}": files[path] for path in paths}
            members = arranged(dict(zip(entries, paths.values(), strict=True)))
            like = replace(source, folder=f"{source.path}/" if depth > 1 or source.folder else "")
            for member in opened(members, lambda name: zips.open_entry(archive, entries[name], name), like):
                if zips.is_archive(member):
                    yield from self._members(member, depth + 1)
                else:
                    yield member
                # It may have been packed itself.
                self._count(0, max(0, member.unpacked - entries[member.name].file_size))

    def _count(self, files: int, size: int) -> None:
        self._files += files
        self._bytes += size
        limits.enforce(self._files, limits.MEMBERS, "files in a zip", self._outermost.name)
        limits.enforce_unpacked(self._bytes, self._packed, self._outermost.name)


def _within_zip(paths: list[str]) -> dict[str, str]:
    """A zip of one folder counts as that folder."""
    one_folder = len({path.partition("/")[0] for path in paths}) == 1
    return {path: below_top(path) if one_folder else path for path in paths}
