"""A user's file as bytes or lines of text: unpacked, decoded and held to the limits."""

import codecs
import gzip
import io
import json
import re
import tempfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import KW_ONLY, dataclass, field
from itertools import chain
from pathlib import PurePosixPath, PureWindowsPath
from typing import Any, BinaryIO, cast
from zipfile import BadZipFile

from annotation.errors import InputError
from annotation.formats import limits

GZIP_MAGIC = b"\x1f\x8b"
CHUNK = 2**16
IN_MEMORY_BYTES = 2**22
SAVE_AS_UTF8 = 'Save the file as UTF-8 (in Excel, "CSV UTF-8"). Commands also take --encoding.'
# Bytes that do not decode arrive as lone surrogates, which lets a message name their line.
UNDECODED = re.compile("[\ud800-\udfff]")
BEYOND_ASCII = re.compile(rb"[\x80-\xff]")
LANGUAGE = re.compile(r"[a-z]{2,3}(-[a-z0-9]{2,8}){0,3}")
NEAR = 15  # characters that a message quotes on either side

# Opens the file of a given name in the same folder, if there is one.
Neighbours = Callable[[str], "Source | None"]


@dataclass
class Source:
    """A seekable binary stream and the name that its user knows it by. The stream is left open.

    It is UTF-8, or what its byte-order mark says. A code page is never guessed: `encoding` names one, and
    holds only if the file is not Unicode, since a folder often has both kinds.
    """

    stream: BinaryIO
    name: str
    encoding: str | None = None
    _: KW_ONLY
    format: str | None = None  # None to have it recognised
    folder: str = ""  # within the zip or the folder that its user gave, as in "notes/2020/"
    beside: Neighbours = lambda name: None
    language: str = "en"  # of the labels to take from a multilingual KB
    glimpse: bool = False  # only its start is wanted, for a preview
    passed_over: list[str] = field(default_factory=list)  # reading adds the files in it that it leaves out
    notes: set[str] = field(default_factory=set)  # and here, what it reads otherwise than its user may expect

    # Of a table.
    sheet: str | None = None
    columns: Mapping[str, str] = field(default_factory=dict)  # see `tables.table_rows`
    commas: bool = False  # whether they part the items of lists

    def __post_init__(self) -> None:
        # A file's name need not be valid UTF-8.
        self.name, self.folder = (name.encode(errors="replace").decode() for name in (self.name, self.folder))
        # A Windows path takes both kinds of slash.
        self.file_name = re.sub(r"(?i)\.gz$", "", PureWindowsPath(self.name).name)
        self.suffix = PurePosixPath(self.file_name).suffix.lower()
        self.unpacked = 0  # the most bytes that reading it has given so far

    @property
    def path(self) -> str:
        """What tells it from the other files of its zip or folder, and so can serve as an id."""
        return self.folder + self.file_name

    def at(self, line: int) -> str:
        return f"{self.name}, line {line}"

    def open(self) -> io.BufferedReader:
        """The unpacked bytes, from the start. Opening again spoils the reader opened before."""
        return io.BufferedReader(_Unpacked(self), CHUNK)

    @contextmanager
    def whole(self, most_bytes: int) -> Iterator[BinaryIO]:
        """A copy of the unpacked bytes, for readers that jump about in a file."""
        with tempfile.SpooledTemporaryFile(IN_MEMORY_BYTES) as copy:
            reader = self.open()
            while chunk := reader.read(CHUNK):
                limits.enforce(copy.tell() + len(chunk), most_bytes, "bytes in such a file", self.name)
                copy.write(chunk)
            copy.seek(0)
            yield cast(BinaryIO, copy)

    def opening(self, size: int) -> str:
        """The text of the first bytes, good enough to tell a format by."""
        return self.open().read(size).decode(self._marked_encoding(), "replace")

    def lines(self) -> Iterator[str]:
        """Each line, with its ending as given."""
        blocks = self.blocks(rest_of_line=limits.LINE_CHARACTERS + 1)
        return chain.from_iterable(io.StringIO(block, newline="").readlines() for block in blocks)

    def foreign_bytes(self) -> bytes | None:
        """The file from just before its first byte beyond ASCII, if it has one. None if it is Unicode."""
        if self._marked_encoding() != "utf-8":
            return None
        reader = self.open()
        while chunk := reader.read(CHUNK):
            if not chunk.isascii() and (found := BEYOND_ASCII.search(chunk)):
                chunk = chunk[max(0, found.start() - NEAR) :] + reader.read(CHUNK)
                try:
                    codecs.getincrementaldecoder("utf-8")().decode(chunk, final=not reader.peek(1))
                except UnicodeDecodeError:
                    return chunk
                return None
        return b""

    def _marked_encoding(self) -> str:
        return json.detect_encoding(self.open().read(4))

    def blocks(self, rest_of_line: int = CHUNK) -> Iterator[str]:
        """The text in pieces, which are checked several times faster than lines. Each ends with a line,
        if that is within `rest_of_line` characters."""
        encoding = self._marked_encoding()
        if self.encoding and self.foreign_bytes() is not None:
            encoding = self.encoding
        first = 1
        try:
            text = io.TextIOWrapper(self.open(), encoding, "surrogateescape", newline="")
            while block := text.read(CHUNK) + text.readline(rest_of_line):
                if _fault(block):
                    for number, line in enumerate(io.StringIO(block, newline=""), first):
                        if fault := _fault(line):
                            raise InputError(f"{self.at(number)}: {fault}")
                first += line_ends(block)
                yield block
        except LookupError:
            raise InputError(f"There is no text encoding {encoding!r}. One example is cp1252.") from None
        except UnicodeError:
            raise InputError(f"{self.name}: the text is damaged or cut short. {SAVE_AS_UTF8}") from None


def language_code(given: str) -> str:
    if not LANGUAGE.fullmatch(code := given.strip().lower().replace("_", "-")):
        raise InputError("Give the language as a code, such as en, de or pt-br.")
    return code


def line_ends(text: str) -> int:
    return text.count("\n") + (text.count("\r") - text.count("\r\n") if "\r" in text else 0)


def _fault(text: str) -> str | None:
    if len(text) > limits.LINE_CHARACTERS:
        return f"over the limit of {limits.LINE_CHARACTERS:,} characters in a line."
    if "\0" in text:
        return "it holds a NUL character. If the file is text, save it as UTF-8."
    if not text.isascii() and (found := UNDECODED.search(text)):
        near = UNDECODED.sub("?", text[max(0, found.start() - NEAR) : found.end() + NEAR]).strip()
        return f"a character in {near!r} is in another encoding. {SAVE_AS_UTF8}"
    return None


class _Unpacked(io.RawIOBase):
    def __init__(self, source: Source) -> None:
        self._source = source
        with self._undamaged():
            source.stream.seek(0)
            packed = source.stream.read(len(GZIP_MAGIC)) == GZIP_MAGIC
            source.stream.seek(0)
        self._data = gzip.GzipFile(fileobj=source.stream, mode="rb") if packed else source.stream
        self._size = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        with self._undamaged():
            chunk = self._data.read(len(buffer))
        self._size += len(chunk)
        self._source.unpacked = max(self._source.unpacked, self._size)
        limits.enforce_unpacked(self._size, self._source.stream.tell(), self._source.name)
        buffer[: len(chunk)] = chunk
        return len(chunk)

    @contextmanager
    def _undamaged(self) -> Iterator[None]:
        try:
            yield
        except (gzip.BadGzipFile, BadZipFile, EOFError, zlib.error):
            raise InputError(f"{self._source.name}: the packed file is damaged or cut short.") from None
