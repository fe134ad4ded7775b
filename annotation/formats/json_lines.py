"""JSON values, checked against a type: one a line, in an array, or laid out over many lines."""

import json
import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any, BinaryIO, TypeVar

import msgspec

from annotation.errors import InputError
from annotation.formats import limits
from annotation.formats.format import OPENING_BYTES
from annotation.formats.source import Source, line_ends

T = TypeVar("T")

# Escapes that may stand for what a database cannot store: NUL, or half of a surrogate pair.
SUSPECT = re.compile(r"\\u(?:0000|[dD][89a-fA-F])")
ESCAPE = re.compile(r"(?i)\\(?:ud[89ab]..\\ud[c-f]..|(u0000|ud[89a-f]..)|.)")
NOT_BY_LINE = re.compile(r"\s*(\[|\{[ \t]*[\r\n])")
SIGN = re.compile(r"[^\s\ufeff]")
LONGEST_TOKEN = 16  # an error further from the end of the text is not for want of more
SCANNER = json.JSONDecoder(parse_int=len)  # only where a value ends matters, and `int` refuses long numbers
FIELDS = msgspec.json.Decoder(dict[str, msgspec.Raw])
ITEMS = msgspec.json.Decoder(list[msgspec.Raw])


def read_json_lines(
    stream: BinaryIO, name: str, type: type[T], encoding: str | None = None
) -> Iterator[tuple[int, T]]:
    """The number and value of each line that is not blank."""
    source = Source(stream, name, encoding)
    decoder = msgspec.json.Decoder(type, strict=False)
    for number, line in filled_lines(source):
        yield number, decode(line, decoder, source.at(number))


def filled_lines(source: Source) -> Iterator[tuple[int, str]]:
    """The JSON text of each value, and the line on which it starts. An array stands for its items."""
    if source.suffix == ".json" or NOT_BY_LINE.match(source.opening(OPENING_BYTES)):
        values = _Values(source).all()
    else:  # files that were joined end to end have a byte-order mark at each joint
        values = ((number, line.lstrip("\ufeff").strip()) for number, line in enumerate(source.lines(), 1))
    for number, value in values:
        if "\\u" in value and SUSPECT.search(value) and (bad := max(ESCAPE.findall(value))):
            raise InputError(
                f"{source.at(number)}: \\{bad} is a NUL or a lone surrogate, which cannot be stored."
            )
        if value:
            yield number, value


def records(source: Source, field: str) -> Iterator[tuple[int, str, str]]:
    """The line, JSON text and key of each record, which is an object with that field.

    A file of one object without it may hold the records in a list, or by their ids, which are then the keys.
    """
    values = filled_lines(source)
    top = list(islice(values, 2))
    if len(top) == 1 and (held := _held(top[0][1], field, source.at(top[0][0]))):
        (number, whole), end = top[0], 0
        for key, raw in held:
            item = bytes(raw).decode()
            start = whole.index(item, end)
            number += line_ends(whole[end:start])
            yield number, item, key
            number, end = number + line_ends(item), start + len(item)
    else:
        yield from ((number, value, "") for number, value in chain(top, values))


def _held(whole: str, field: str, where: str) -> list[tuple[str, msgspec.Raw]]:
    def is_record(raw: msgspec.Raw) -> bool:
        return memoryview(raw)[:1] == b"{" and field in decode(raw, FIELDS, where)

    fields = decode(whole, FIELDS, where)
    if field in fields:
        return []
    lists = {key: decode(raw, ITEMS, where) for key, raw in fields.items() if memoryview(raw)[:1] == b"["}
    fitting = [key for key, items in lists.items() if items and is_record(items[0])]
    if len(fitting) > 1:
        raise InputError(
            f"{where}: both `{fitting[0]}` and `{fitting[1]}` hold records. Put them in one list."
        )
    if fitting:
        return [("", item) for item in lists[fitting[0]]]
    return list(fields.items()) if any(map(is_record, fields.values())) else []


class _Values:
    """Cuts JSON into values, however it is laid out in lines, and holds one at a time."""

    def __init__(self, source: Source) -> None:
        self._source, self._blocks = source, source.blocks()
        self._text, self._place, self._line = "", 0, 1

    def all(self) -> Iterator[tuple[int, str]]:
        while sign := self._next_sign():
            yield from self._items() if sign == "[" else [self._value()]

    def _items(self) -> Iterator[tuple[int, str]]:
        self._place += 1
        if self._next_sign() != "]":
            yield self._value()
            while self._next_sign() == ",":
                self._place += 1
                self._next_sign()
                yield self._value()
        if self._next_sign() != "]":
            raise InputError(f"{self._source.at(self._line)}: the JSON array lacks a comma, or is cut short.")
        self._place += 1

    def _value(self) -> tuple[int, str]:
        line = self._line
        where = self._source.at(line)
        while True:
            try:
                return line, self._take(SCANNER.raw_decode(self._text, self._place)[1])
            except json.JSONDecodeError as error:
                held = len(self._text) - self._place
                if error.msg.startswith("Unterminated") or error.pos > len(self._text) - LONGEST_TOKEN:
                    limits.enforce(held, limits.LINE_CHARACTERS, "characters in a JSON value", where)
                    if self._read(held):
                        continue
                self._take(error.pos)
                cause = error.msg.removesuffix(" at").removesuffix(" starting").lower()
                raise InputError(f"{self._source.at(self._line)}: the JSON is malformed ({cause}).") from None
            except RecursionError:
                raise _too_deep(where) from None

    def _next_sign(self) -> str:
        while not (found := SIGN.search(self._text, self._place)):
            self._take(len(self._text))
            if not self._read(0):
                return ""
        self._take(found.start())
        return found[0]

    def _take(self, end: int) -> str:
        taken = self._text[self._place : end]
        self._place, self._line = end, self._line + line_ends(taken)
        return taken

    def _read(self, least: int) -> bool:
        """Whether there was more."""
        parts = [self._text[self._place :]]
        for block in self._blocks:
            parts.append(block)
            if (least := least - len(block)) < 0:
                break
        if len(parts) > 1:
            self._text, self._place = "".join(parts), 0
        return len(parts) > 1


def decode(text: str | msgspec.Raw, decoder: "msgspec.json.Decoder[T]", where: str) -> T:
    try:
        return decoder.decode(text)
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
