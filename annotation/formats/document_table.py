"""Documents as a table: one a row, or one mention a row."""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import islice

from annotation.errors import InputError
from annotation.formats import checks, limits, notes
from annotation.formats.headers import Header, MissingColumns
from annotation.formats.native import RESULT_FIELDS
from annotation.formats.source import Source
from annotation.formats.tables import Row, list_items, open_table, rows_below
from annotation.records import NIL, Document, Mention

REQUIRED = ["text"]
SYNONYMS: dict[str, list[str]] = {
    "text": [
        "document_text",
        "full_text",
        "content",
        "body",
        "sentence",
        "tweet",
        "post",
        "message",
        "abstract",
    ],
    "id": ["document_id", "doc_id", "docid", "id", "document"],
    "author": ["user", "username", "user_id"],
    "tags": ["tag", "hashtags"],
    "mention": ["mention_text", "surface", "surface_form"],
    "start": ["begin", "start_offset", "mention_start"],
    "end": ["end_offset", "mention_end"],
    "gold": ["gold_id", "gold_entity"],
    "candidates": [],
}
NOT_EXTRA = {"", "mentions", *SYNONYMS}
NOT_IN_KB = ("nil", "null", "--nme--")
WHOLE_NUMBER = re.compile(r"([0-9]{1,12})(?:[.,]0+)?")  # a data frame with gaps saves 3 as 3.0
GLIMPSED_ROWS = 5_000


def read_documents(source: Source) -> Iterator[Document]:
    try:
        header, lines = open_table(source, REQUIRED, SYNONYMS)
    except MissingColumns as error:
        if "name" in error.found and not source.columns:
            raise InputError(f"{source.name}: this looks like a knowledge base, not documents.") from None
        if "worker" in error.found and not source.columns:
            raise InputError(
                f"{source.name}: this looks like a table of answers, not documents. Load it as answers."
            ) from None
        raise
    if header.has("mention") or (header.has("start") and header.has("end")):
        notes.note_unused_label(source, [*header.columns, *header.copies])
        yield from _by_mention(source, header, lines)
    elif header.has("gold"):
        raise InputError(f"{source.at(header.line)}: `gold` needs a column `mention`, or `start` and `end`.")
    else:
        for line, row in rows_below(header, lines, source, REQUIRED, "text"):
            document = _document(row, source, line)
            document.extra = _extra(row)
            yield document


def _document(row: dict[str, str], source: Source, line: int) -> Document:
    tags = list_items(row.get("tags", ""), source.commas)
    return Document(row.get("id", ""), row["text"], row.get("author", ""), tags, origin=source.at(line))


def _extra(row: dict[str, str]) -> dict[str, str]:
    return {column: cell for column, cell in row.items() if cell and column not in NOT_EXTRA}


def _by_mention(source: Source, header: Header, lines: Iterator[str]) -> Iterator[Document]:
    """A document's rows may lie anywhere. They are counted first, so that it is held only until its last."""

    def rows(lines: Iterator[str]) -> Iterator[Row]:
        return islice(
            rows_below(header, lines, source, [], "text"), GLIMPSED_ROWS if source.glimpse else None
        )

    remaining = Counter(_key(row) for _, row in rows(lines))
    held: defaultdict[str | bytes, list[Row]] = defaultdict(list)
    for line, row in rows(open_table(source, REQUIRED, SYNONYMS)[1]):
        group = held[key := _key(row)]
        limits.enforce(
            remaining[key], limits.MENTIONS_PER_DOCUMENT, "mentions in a document", source.at(line)
        )
        if not group and not row["text"]:
            raise InputError(f"{source.at(line)}: the `text` cell is empty. Fill it in or drop the row.")
        if group and row.pop("text") not in ("", group[0][1]["text"]):
            raise InputError(f"{source.at(line)}: the id {key!r} has another text on line {group[0][0]}.")
        group.append((line, row))
        if len(group) == remaining[key]:
            document = _document(group[0][1], source, group[0][0])
            document.mentions = _mentions(document.text, held.pop(key), source)
            yield document


def _key(row: dict[str, str]) -> str | bytes:
    return row.get("id") or hashlib.blake2s(f"{row.get('author')}\0{row['text']}".encode()).digest()


def _mentions(text: str, rows: list[Row], source: Source) -> list[Mention]:
    unplaced = Counter(row.get("mention") for _, row in rows if not row.get("start"))
    places: dict[str, Iterator[int]] = {}
    mentions: dict[tuple[int, int], Mention] = {}
    for line, row in rows:
        where, words = source.at(line), row.get("mention", "")
        if row.get("start"):
            start = _offset(row, "start", where)
        elif words:
            places[words] = places.get(words) or iter(_places(words, text, unplaced[words], where))
            start = next(places[words])
        elif row.get("gold") or row.get("end"):
            raise InputError(f"{where}: the row needs a `mention`, or a `start` and an `end`.")
        else:
            continue
        end = start + len(words) if words and not row.get("end") else _offset(row, "end", where)
        mention = Mention(start, end, extra={"text": words} if words else {})
        if fault := "is given twice" if (start, end) in mentions else checks.span_fault(text, mention):
            raise InputError(f"{where}: the mention at {start}-{end} {fault}.")
        mention.extra = {column: cell for column, cell in _extra(row).items() if column not in RESULT_FIELDS}
        if gold := row.get("gold"):
            mention.gold = NIL if gold.casefold() in NOT_IN_KB else gold
        if ids := list_items(row.get("candidates", ""), source.commas):
            mention.candidates = checks.ranked_candidates([(id, None) for id in ids], where)
        mentions[start, end] = mention
    return list(mentions.values())


def _offset(row: dict[str, str], column: str, where: str) -> int:
    if not (found := WHOLE_NUMBER.fullmatch(cell := row.get(column, ""))):
        raise InputError(f"{where}: `{column}` must be a whole number from 0, not {cell[:40]!r}.")
    return int(found[1])


def _places(words: str, text: str, rows: int, where: str) -> list[int]:
    """Where the words stand: as whole words if anywhere, which they never do in a script without spaces."""
    starts = [found.start() for found in re.finditer(re.escape(words), text)]
    ends = len(words)
    whole = [
        at for at in starts if not (text[at - 1 : at].isalnum() or text[at + ends : at + ends + 1].isalnum())
    ]
    places = whole or starts
    if not places:
        raise InputError(f"{where}: the text does not hold the mention {words[:60]!r}.")
    if len(places) != rows:
        raise InputError(
            f"{where}: the mention {words[:60]!r} has {len(places)} place(s) in the text and {rows} row(s). "
            "Give its `start`, or one row for each place, in order."
        )
    return places
