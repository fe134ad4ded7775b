"""A format, and how a file is known to be in it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Generic, TypeVar

from annotation.formats.source import Source

T = TypeVar("T")

OPENING_BYTES = 2**16


@dataclass(frozen=True)
class Format(Generic[T]):
    title: str
    read: Callable[[Source], Iterator[T]]
    suffixes: tuple[str, ...]  # that stand for it when no format's `recognises` does
    # Whether a file's opening, as text, gives the format away, whatever its suffix.
    recognises: Callable[[str], bool] = lambda opening: False
