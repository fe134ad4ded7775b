"""JSON Lines: one value a line, checked against a type."""

import re
from collections.abc import Iterator
from typing import Any, BinaryIO, TypeVar

import msgspec

from annotation.errors import InputError
from annotation.formats import limits
from annotation.formats.source import Source

T = TypeVar("T")

# Escapes that may stand for what a database cannot store: NUL, or half of a surrogate pair.
SUSPECT = re.compile(r"\\u(?:0000|[dD][89a-fA-F])")
ESCAPE = re.compile(r"(?i)\\(?:ud[89ab]..\\ud[c-f]..|(u0000|ud[89a-f]..)|.)")


def read_json_lines(stream: BinaryIO, name: str, type: type[T]) -> Iterator[tuple[int, T]]:
    """The number and value of each line that is not blank."""
    source = Source(stream, name)
    decoder = msgspec.json.Decoder(type, strict=False)
    for number, line in filled_lines(source):
        yield number, decode(line, decoder, source.at(number))


def filled_lines(source: Source) -> Iterator[tuple[int, str]]:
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
        if str(error).endswith("got `array`"):
            raise InputError(
                f"{where}: this is a JSON array. Put each object on a line of its own."
            ) from None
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
