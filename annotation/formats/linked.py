"""What the writers of annotation tools' formats share."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from annotation.records import Document, Link, Mention

# A document, and the link of each of its mentions.
Linked = tuple[Document, list[Link]]
LinkedSpan = tuple[Mention, Link]
# How often a format could not hold something, by a phrase such as "mentions that overlap an earlier one".
Omissions = Counter[str]

OVERLAPS = "mentions that overlap an earlier one"
# A tab, or what some reader takes for the end of a line.
BREAK = re.compile("[\t\n\v\f\r\x1c-\x1e\x85\u2028\u2029]")
DEFAULT_TYPE = "Entity"


def in_order(
    rows: Iterable[Linked], omissions: Omissions, *, holds_confidence: bool = False
) -> Iterator[tuple[Document, list[LinkedSpan]]]:
    """Each document's mentions by their start, the longer first. Counts what none of the formats holds."""
    for document, links in rows:
        spans = sorted(
            zip(document.mentions or [], links, strict=True), key=lambda s: (s[0].start, -s[0].end)
        )
        own_fields = bool(document.author or document.tags or document.extra)
        omit(omissions, "documents' authors, tags and other fields", own_fields)
        omit(
            omissions,
            "mentions' other fields",
            sum(bool(m.extra.keys() - {"type", "text"}) for m, _ in spans),
        )
        if not holds_confidence:
            omit(omissions, "confidences of links", sum(link.confidence < 1 for link in links))
        yield document, spans


def omit(omissions: Omissions, what: str, times: int = 1) -> None:
    if times:
        omissions[what] += times


def flat(spans: Sequence[LinkedSpan]) -> list[LinkedSpan]:
    """Those of `in_order`'s spans that overlap no earlier one."""
    kept: list[LinkedSpan] = []
    for span in spans:
        if not kept or kept[-1][0].end <= span[0].start:
            kept.append(span)
    return kept


def type_of(mention: Mention, link: Link) -> str:
    return str(mention.extra.get("type") or link.type or DEFAULT_TYPE)


def one_line(text: str) -> str:
    """Of the same length, so that offsets hold."""
    return BREAK.sub(" ", text)
