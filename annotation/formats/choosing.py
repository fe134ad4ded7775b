"""Which format a file is read in, and which files of a zip or folder are read at all."""

import io
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, BinaryIO

from annotation.errors import InputError
from annotation.formats import containers, zips
from annotation.formats.format import OPENING_BYTES, Format
from annotation.formats.source import Source

Formats = Mapping[str, Format[Any]]

NAMES_LISTED = 5
# For suffixes that are not read, the way on.
ADVICE = {
    r"\.(xls|xlsb|ods|numbers)": "save this spreadsheet as .xlsx or as CSV",
    r"\.(doc|odt|rtf|pages)": "save this document as .docx, as PDF or as text",
    r"\.(tar|tgz|7z|rar|bz2|xz|zst)": "unpack this archive, or pack its files as a zip",
    r"\.(png|jpe?g|tiff?|gif|webp|heic)": "a picture holds no text. Run text recognition (OCR) on it first",
}
# What lies beside many a corpus, and is no part of it.
BESIDE_DATA = re.compile(r"(?i)(readme|licen[cs]e|copying)(\.(txt|md))?|.*\.(conf|css|js|png|jpe?g|gif|svg)")


def recognised(formats: Formats, source: Source) -> str | None:
    """By its opening, which the particular formats know best, or else by its suffix, as a general one."""
    opening = source.opening(OPENING_BYTES)
    by_opening = (name for name, format in formats.items() if format.recognises(opening))
    by_suffix = (name for name in reversed([*formats]) if source.suffix in formats[name].suffixes)
    return next(by_opening, None) or next(by_suffix, None)


def format_of(formats: Formats, source: Source, what: str) -> str:
    named = source.format
    offer = f"The formats for {what} are {', '.join(formats)}"
    if named and named not in formats:
        raise InputError(f"{source.name}: there is no format {named!r}. {offer}.")
    if name := named or recognised(formats, source):
        return name
    for suffixes, advice in ADVICE.items():
        if re.fullmatch(suffixes, source.suffix):
            raise InputError(f"{source.name}: {advice}.")
    raise InputError(
        f"{source.name}: {source.suffix} files are not read as {what}. {offer}: convert the file, "
        "or name its format if it is one of those."
    )


def files_in(source: Source, formats: Formats) -> Iterator[Source]:
    """The file itself; or of a zip, the files that can be read."""
    if not zips.is_archive(source):
        yield source
        return
    found = False
    for member in containers.Archive(source):
        if _is_wanted(member, formats):
            found = True
            yield member
    if not found:
        raise InputError(f"{source.name}: the zip holds no file that can be read.")


def files_at(paths: Sequence[Path], formats: Formats, **choices: Any) -> Iterator[Source]:
    """The files themselves; and of folders, the files that can be read. `choices` are those of a `Source`."""
    members = containers.arranged(containers.on_disk(paths))
    given, found = set(map(str, paths)), False
    like = Source(io.BytesIO(), "", **choices)
    for source in containers.opened(members, _open, like):
        if source.stream.name in given or zips.is_archive(source) or _is_wanted(source, formats):
            found = True
            yield source
    if paths and not found:
        raise InputError(f"{paths[0]}: the folder holds no file that can be read.")


def _open(name: str) -> BinaryIO:
    return Path(name).open("rb")


def passed_over_note(names: list[str]) -> list[str]:
    """The sentence that tells of them, if there are any."""
    listed = ", ".join(names[:NAMES_LISTED]) + (
        f" and {len(names) - NAMES_LISTED:,} more" * (len(names) > NAMES_LISTED)
    )
    return [f"Left out, as empty or not data: {listed}."] if names else []


def _is_wanted(source: Source, formats: Formats) -> bool:
    """Notes a file that is not."""
    wanted = not BESIDE_DATA.fullmatch(source.file_name) and (source.format or recognised(formats, source))
    if wanted and (source.opening(OPENING_BYTES).strip() or containers.companion_of(source.file_name)):
        return True
    source.passed_over.append(source.name)
    return False
