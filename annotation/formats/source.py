"""A user's file as bytes, text or lines: unpacked, decoded and held to the limits."""

import gzip
import io
import re
import zlib
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import PureWindowsPath
from typing import Any, BinaryIO

import chardet

from annotation.errors import InputError
from annotation.formats import limits

GZIP_MAGIC = b"\x1f\x8b"
CHUNK_BYTES = 2**16
CHUNKS_SEARCHED = 2**10
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
# Too easily confused to be read on a guess. They compete so that they do not pass for Windows-1252.
LOOKALIKES = ["cp1250", "cp1251", "cp1253", "cp1254", "cp1256", "cp932", "cp949", "gb18030", "mac-roman"]
SAVE_AS_UTF8 = "Save it as UTF-8."
# Bytes that do not decode arrive as lone surrogates, which lets a message name their line.
UNDECODED = re.compile("[\ud800-\udfff]")


class Source:
    """A seekable binary stream and the name that its user knows it by. The stream is left open."""

    def __init__(self, stream: BinaryIO, name: str) -> None:
        self.stream = stream
        self.name = name.encode(errors="replace").decode()  # a file's name need not be valid UTF-8
        # A Windows path takes both kinds of slash.
        self.file_name = re.sub(r"(?i)\.gz$", "", PureWindowsPath(self.name).name)

    def at(self, line: int) -> str:
        return f"{self.name}, line {line}"

    def open(self) -> io.BufferedReader:
        """The unpacked bytes, from the start. Opening again spoils the reader opened before."""
        return io.BufferedReader(_Unpacked(self), CHUNK_BYTES)

    def lines(self) -> Iterator[str]:
        """Each line, with its ending as given."""
        encoding = self._encoding()
        text = io.TextIOWrapper(self.open(), encoding, "surrogateescape", newline="")
        try:
            for number, line in enumerate(iter(partial(text.readline, limits.LINE_CHARACTERS + 1), ""), 1):
                if len(line) > limits.LINE_CHARACTERS or "\0" in line or not line.isascii():
                    _check_line(line, self.at(number))
                yield line
        except UnicodeError:
            raise InputError(f"{self.name}: the text is damaged or cut short. {SAVE_AS_UTF8}") from None

    def _encoding(self) -> str:
        """Judged by the first stretch that is not plain ASCII."""
        chunks = islice(iter(partial(self.open().read, CHUNK_BYTES), b""), CHUNKS_SEARCHED)
        sample = next((chunk for chunk in chunks if not chunk.isascii() or b"\0" in chunk), b"")
        found = chardet.detect(sample, include_encodings=ENCODINGS + LOOKALIKES, compat_names=False)
        encoding = found["encoding"] or "utf-8"
        if encoding.startswith("utf"):
            return encoding
        if not sample.decode("utf-8", "ignore").isascii():
            return "utf-8"  # with a damaged part, whose line the reader will name
        if sample.decode(encoding, "replace") != sample.decode("cp1252", "replace"):
            raise InputError(
                f"{self.name}: the file's encoding is unsure, perhaps {encoding}. {SAVE_AS_UTF8}"
            )
        return "cp1252"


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
        self._source = source
        self._size = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            chunk = self._data.read(len(buffer))
        except (gzip.BadGzipFile, EOFError, zlib.error):
            raise InputError(f"{self._source.name}: the gzip file is damaged or cut short.") from None
        self._size += len(chunk)
        limits.enforce(self._size, limits.UNPACKED_BYTES, "bytes, unpacked", self._source.name)
        if self._size > limits.UNPACKED_ALLOWANCE:
            ratio = self._size // self._source.stream.tell()
            limits.enforce(ratio, limits.UNPACKED_RATIO, "times its size when unpacked", self._source.name)
        buffer[: len(chunk)] = chunk
        return len(chunk)
