"""The formats of other annotation tools, and of earlier crowd work."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import BinaryIO

from annotation.formats.format import Format
from annotation.records import Document, Link

# A document, and the link of each of its mentions.
Linked = tuple[Document, list[Link]]
# How often a format could not hold something, by a phrase such as "mentions that overlap an earlier one".
Omissions = Counter[str]


@dataclass(frozen=True)
class Writer:
    title: str
    suffix: str
    description: str
    write: Callable[[BinaryIO, Iterable[Linked], Omissions], None]


READERS: dict[str, Format[Document]] = {}
WRITERS: dict[str, Writer] = {}
