"""A user's file as bytes, text or lines: unpacked, decoded and held to the limits."""

import gzip
import io
import re
import zlib
from collections.abc import Iterator
from functools import partial
from pathlib import PureWindowsPath
from typing import Any, BinaryIO

import charset_normalizer

from annotation.errors import InputError
from annotation.formats import limits

GZIP_MAGIC = b"\x1f\x8b"
CHUNK_BYTES = 2**16
ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
SAVE_AS_UTF8 = "Save it as UTF-8."
# Bytes that do not decode arrive as lone surrogates, which lets a message name their line.
UNDECODED = re.compile("[\ud800-\udfff]")


class Source:
    """A seekable binary stream and the name that its user knows it by. The stream is left open."""

    def __init__(self, stream: BinaryIO, name: str) -> None:
        self.stream = stream
        self.name = name
        # A Windows path takes both kinds of slash.
        self.file_name = re.sub(r"(?i)\.gz$", "", PureWindowsPath(name).name)

    def at(self, line: int) -> str:
        return f"{self.name}, line {line}"

    def open(self) -> io.BufferedReader:
        """The unpacked bytes, from the start. Opening again spoils the reader opened before."""
        return io.BufferedReader(_Unpacked(self), CHUNK_BYTES)

    def lines(self) -> Iterator[str]:
        """Each line, with its ending as given."""
        encoding = self._encoding()
        text = io.TextIOWrapper(self.open(), encoding, "surrogateescape", newline="")
        number = 0
        try:
            for number, line in enumerate(iter(partial(text.readline, limits.LINE_CHARACTERS + 1), ""), 1):
                if len(line) > limits.LINE_CHARACTERS or "\0" in line or not line.isascii():
                    _check_line(line, self.at(number))
                yield line
        except UnicodeError:
            raise InputError(f"{self.name}: the text is damaged after line {number}.") from None

    def _encoding(self) -> str:
        sample = _telling_sample(self.open())
        match = charset_normalizer.from_bytes(sample, cp_isolation=ENCODINGS).best()
        return "utf_8_sig" if match is None or match.encoding == "utf_8" else match.encoding


def _telling_sample(data: io.BufferedReader) -> bytes:
    chunks = iter(partial(data.read, CHUNK_BYTES), b"")
    sample = next((chunk for chunk in chunks if not chunk.isascii()), b"")
    while sample[-1:] > b"\x7f" and len(sample) < 2 * CHUNK_BYTES and (more := data.read(2)):
        sample += more
    return sample


def _check_line(line: str, where: str) -> None:
    limits.enforce(len(line), limits.LINE_CHARACTERS, "characters in a line", where)
    if "\0" in line:
        raise InputError(f"{where}: it holds a NUL character. If the file is text, save it as UTF-8.")
    if UNDECODED.search(line):
        raise InputError(f"{where}: the file's encoding is unknown or mixed. {SAVE_AS_UTF8}")


class _Unpacked(io.RawIOBase):
    def __init__(self, source: Source) -> None:
        source.stream.seek(0)
        packed = source.stream.read(len(GZIP_MAGIC)) == GZIP_MAGIC
        source.stream.seek(0)
        self._data = gzip.GzipFile(fileobj=source.stream, mode="rb") if packed else source.stream
        self._name = source.name
        self._size = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            chunk = self._data.read(len(buffer))
        except (gzip.BadGzipFile, EOFError, zlib.error):
            raise InputError(f"{self._name}: the gzip file is damaged or cut short.") from None
        self._size += len(chunk)
        limits.enforce(self._size, limits.UNPACKED_BYTES, "bytes, unpacked", self._name)
        buffer[: len(chunk)] = chunk
        return len(chunk)
