"""Finds what another tool's offsets count, by checking them against the text that it quotes."""

import re
from bisect import bisect_left
from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import NamedTuple

from annotation.errors import InputError
from annotation.formats.checks import QUOTED_CHARACTERS


class Span(NamedTuple):
    start: int
    end: int
    quote: str | None  # None where the file has none
    where: str


# How much each character of a text counts.
Unit = Callable[[str], list[int]]
Comparison = Callable[[str, str], bool]

NOWHERE = -1
WITHIN_WORD = re.compile(r"(?<=\w)\w")


def _utf16(text: str) -> list[int]:
    return [1 + (character > "\uffff") for character in text]


def _utf8(text: str) -> list[int]:
    return [len(character.encode()) for character in text]


def _joined_line_ends(text: str) -> list[int]:
    return [int(character != "\0") for character in text.replace("\r\n", "\r\0")]


def same_words(covered: str, quote: str) -> bool:
    """Formats with a span a line cannot quote a line break as it is."""
    return covered == quote or covered.split() in (quote.split(), quote.replace("\\n", "\n").split())


def code_points(text: str, spans: Sequence[Span], same: Comparison = same_words) -> list[tuple[int, int]]:
    """The spans' offsets in code points. One unit must fit them all."""
    given = [(span.start, span.end) for span in spans]
    quoted = any(span.quote is not None for span in spans)

    def misfits(places: list[tuple[int, int]]) -> list[Span]:
        return [
            span._replace(start=start, end=end) if 0 <= start < end else span
            for span, (start, end) in zip(spans, places, strict=True)
            if not 0 <= start < end <= len(text)
            or not (span.quote is None or same(text[start:end], span.quote))
        ]

    if (quoted or text.isascii()) and not misfits(given):
        return given
    units = [_utf16, _joined_line_ends, _utf8] if quoted else [_utf16]
    readings = [given, *(_converted(text, given, unit) for unit in units)]
    if fitting := [places for places in readings if not misfits(places)]:
        return min(fitting, key=lambda places: _ragged_edges(text, places))
    raise _misplaced(text, min(map(misfits, readings), key=len)[0])


def _converted(text: str, places: list[tuple[int, int]], unit: Unit) -> list[tuple[int, int]]:
    counts = [0, *accumulate(unit(text))]

    def position(offset: int) -> int:
        found = bisect_left(counts, offset + 1) - 1
        return found if counts[found] == offset else NOWHERE

    return [(position(start), position(end)) for start, end in places]


def _ragged_edges(text: str, places: list[tuple[int, int]]) -> int:
    """All that tells code points from UTF-16 where nothing is quoted."""
    return sum(
        sum(bool(WITHIN_WORD.match(text, edge)) for edge in (start, end))
        + text[start].isspace()
        + text[end - 1].isspace()
        for start, end in places
    )


def _misplaced(text: str, span: Span) -> InputError:
    start, end, quote, where = span
    if not 0 <= start < end <= len(text):
        fault = f"is empty or lies outside the text, which has {len(text)} characters"
    else:
        fault = f"covers {text[start:end][:QUOTED_CHARACTERS]!r}, not {str(quote)[:QUOTED_CHARACTERS]!r}"
    return InputError(f"{where}: the mention at {start}-{end} {fault}. Was the text changed afterwards?")
