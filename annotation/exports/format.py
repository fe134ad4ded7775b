"""What an export format is, and what its user may choose."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from django.utils.text import get_text_list

from annotation.errors import InputError
from annotation.models import Source

if TYPE_CHECKING:
    from annotation.exports.reading import Export

CREDIT_CHARACTERS = 300

Write = Callable[["Export", Path], None]


@dataclass(frozen=True)
class Options:
    min_confidence: float = 0.0
    sources: tuple[str, ...] = ()  # empty for all
    identified: bool = False  # says who the workers are
    # For a dataset card, which claims none that is left empty.
    license: str = ""
    creator: str = ""
    url: str = ""

    def __post_init__(self) -> None:
        if not 0 <= self.min_confidence <= 1:
            raise InputError(f"The least confidence is a number from 0 to 1, not {self.min_confidence}.")
        if unknown := [source for source in self.sources if source not in Source.values]:
            raise InputError(
                f"There is no source {unknown[0]!r}. The sources are {', '.join(Source.values)}."
            )
        chosen = tuple(source for source in Source.values if source in self.sources)
        object.__setattr__(self, "sources", () if len(chosen) == len(Source) else chosen)
        for name in ("license", "creator", "url"):
            text = " ".join(getattr(self, name).split())
            if len(text) > CREDIT_CHARACTERS or not text.isprintable():
                raise InputError(f"The {name} is up to {CREDIT_CHARACTERS} printable characters.")
            object.__setattr__(self, name, text)
        if self.url and (not self.url.lower().startswith(("https://", "http://")) or " " in self.url):
            raise InputError("The dataset's address begins with https:// and has no spaces.")

    @property
    def filter(self) -> str:
        """In words; empty if every mention is exported."""
        parts = [f"source {get_text_list(list(self.sources))}"] if self.sources else []
        parts += [f"confidence of {self.min_confidence:g} or more"] if self.min_confidence else []
        return " and ".join(parts)


class Group(StrEnum):
    LINKS = "The dataset"
    CROWD = "The crowd"
    TOOLS = "For other tools"
    PROJECT = "To move it"


@dataclass(frozen=True)
class ExportFormat:
    title: str
    suffix: str  # of the file's name, after the project's
    description: str
    group: Group
    write: Write
    folder: bool = False  # it fills a folder, which is zipped for a download
    weighed: bool = False  # it shows what the `settle` job learns, so that job must have seen every answer
    for_owners: bool = False
    # The options that it takes.
    filters: bool = True
    identifies: bool = False
    credits: bool = False


def as_file(write: Callable[["Export", BinaryIO], None]) -> Write:
    def write_file(export: "Export", path: Path) -> None:
        with path.open("wb") as out:
            write(export, out)

    return write_file
