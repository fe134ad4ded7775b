"""JSON Lines: one value a line, checked against a type. One JSON array of the values is read too."""

import io
import re
from collections.abc import Iterator
from itertools import chain
from typing import Any, BinaryIO, TypeVar

import msgspec

from annotation.errors import InputError
from annotation.formats import limits
from annotation.formats.source import Source

T = TypeVar("T")

# Escapes that may stand for what a database cannot store: NUL, or half of a surrogate pair.
SUSPECT = re.compile(r"\\u(?:0000|[dD][89a-fA-F])")
ESCAPE = re.compile(r"(?i)\\(?:ud[89ab]..\\ud[c-f]..|(u0000|ud[89a-f]..)|.)")


def read_json_lines(
    stream: BinaryIO, name: str, type: type[T], encoding: str | None = None
) -> Iterator[tuple[int, T]]:
    """The number and value of each line that is not blank."""
    source = Source(stream, name, encoding)
    decoder = msgspec.json.Decoder(type, strict=False)
    for number, line in filled_lines(source):
        yield number, decode(line, decoder, source.at(number))


def filled_lines(source: Source) -> Iterator[tuple[int, str]]:
    """The JSON text of each value, and the line on which it starts."""
    lines = _checked_lines(source)
    for first in lines:
        rest = chain([first], lines)
        yield from _array_items(rest, source.at(first[0])) if first[1].startswith("[") else rest


def _array_items(lines: Iterator[tuple[int, str]], where: str) -> Iterator[tuple[int, str]]:
    text, last = io.StringIO(), 1
    for number, line in lines:
        text.write("\n" * (number - last) + line)
        limits.enforce(
            text.tell(), limits.LINE_CHARACTERS, "characters in a JSON array. Use JSON Lines", where
        )
        last = number
    whole, end, number = text.getvalue(), 0, 1
    try:
        items = msgspec.json.decode(whole, type=list[msgspec.Raw])
    except msgspec.DecodeError as error:
        raise InputError(f"{where}: in the JSON array that starts here, {error}.") from None
    except RecursionError:
        raise _too_deep(where) from None
    for item in (bytes(raw).decode() for raw in items):
        start = whole.index(item, end)
        number += whole.count("\n", end, start)
        yield number, item
        number, end = number + item.count("\n"), start + len(item)


def _checked_lines(source: Source) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(source.lines(), 1):
        if "\\u" in line and SUSPECT.search(line) and (bad := max(ESCAPE.findall(line))):
            raise InputError(
                f"{source.at(number)}: \\{bad} is a NUL or a lone surrogate, which cannot be stored."
            )
        # Files that were joined end to end have a byte-order mark at each joint.
        if line := line.lstrip("\ufeff").strip():
            yield number, line


def decode(json: str | msgspec.Raw, decoder: "msgspec.json.Decoder[T]", where: str) -> T:
    try:
        return decoder.decode(json)
    except msgspec.ValidationError as error:
        raise InputError(f"{where}: {str(error).replace('`$.', '`')}.") from None
    except msgspec.DecodeError as error:
        raise InputError(f"{where}: {error}. Each line must be one whole JSON object.") from None
    except RecursionError:
        raise _too_deep(where) from None


def check_nesting(value: Any, where: str, depth: int = 1) -> None:
    if isinstance(value, dict | list):
        if depth > limits.NESTING:
            raise _too_deep(where)
        for inner in value.values() if isinstance(value, dict) else value:
            check_nesting(inner, where, depth + 1)


def _too_deep(where: str) -> InputError:
    return InputError(f"{where}: over the limit of {limits.NESTING} levels of nesting.")
