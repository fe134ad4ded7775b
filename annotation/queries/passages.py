"""Stretches of documents, cut at every edge of a mention so that a page can draw the links in them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise
from operator import or_
from typing import NamedTuple

from django.db.models import Q
from django.db.models.functions import Substr

from annotation.models import Document, Entity, Mention, Project, Source

NEARBY = 160  # characters on either side of a mention in a list
LONGEST_WORD = 20  # that is dropped from an edge sooner than cut
SOURCE_WORDS = {
    Source.OPEN.value: "Open",
    Source.MACHINE.value: "Settled by the linker",
    Source.CROWD.value: "Settled by workers",
    Source.REVIEW.value: "Decided by a reviewer",
    Source.GOLD.value: "Gold",
}


class Window(NamedTuple):
    document: int
    start: int
    end: int
    focus: tuple[int, int] | None = None  # a span to stand out


@dataclass(slots=True)
class Link:
    id: int
    start: int
    end: int
    entity: str
    source: str
    concern: str
    confidence: float
    name: str = ""  # the entity's

    @property
    def state(self) -> str:
        return "Waits for review" if self.concern else SOURCE_WORDS[self.source]


@dataclass(slots=True)
class Piece:
    text: str
    links: list[Link]  # that cover it, the shortest first
    ending: list[Link]  # those of them that end with it
    in_focus: bool


@dataclass
class Passage:
    window: Window
    key: str
    pieces: list[Piece]
    more_before: bool
    more_after: bool


def entity_names(project: Project, keys: Iterable[str | None]) -> dict[str, str]:
    return dict(Entity.objects.filter(kb=project.kb_id, key__in=set(keys)).values_list("key", "name"))


def mention_text(mention: Mention) -> str:
    words = Substr("text", mention.start + 1, mention.end - mention.start)
    return Document.objects.filter(pk=mention.document_id).values_list(words, flat=True).get()


def mention_texts(mentions: Iterable[Mention]) -> dict[int, str]:
    """By id. Each document is read once, and few are in memory at a time."""
    by_document = defaultdict(list)
    for mention in mentions:
        by_document[mention.document_id].append(mention)
    documents = Document.objects.filter(pk__in=by_document).values_list("id", "text").iterator(20)
    return {m.pk: text[m.start : m.end] for document, text in documents for m in by_document[document]}


def around(document: int, start: int, end: int, characters: int = NEARBY) -> Window:
    return Window(document, max(0, start - characters), end + characters, (start, end))


def around_mentions(project: Project, ids: Sequence[int], characters: int = NEARBY) -> list[Passage]:
    mentions = Mention.objects.only("document_id", "start", "end").in_bulk(ids)
    rows = [mentions[id] for id in ids]
    return passages(project, [around(row.document_id, row.start, row.end, characters) for row in rows])


def passages(project: Project, windows: Sequence[Window], *, blind: bool = False) -> list[Passage]:
    """`blind` draws the focus alone, and no link."""
    by_document = defaultdict(list)
    for window in windows:
        by_document[window.document].append(window)
    links = {document: [] if blind else _links(document, own) for document, own in by_document.items()}
    names = entity_names(project, (link.entity for found in links.values() for link in found))
    for link in (link for found in links.values() for link in found):
        link.name = names.get(link.entity, link.entity)
    return [_passage(window, links[window.document]) for window in windows]


def _links(document: int, windows: list[Window]) -> list[Link]:
    """For all of a document's windows at once, as each query passes over all its mentions."""
    within = reduce(or_, (Q(start__lt=window.end, end__gt=window.start) for window in windows))
    fields = ("project_id", "id", "start", "end", "entity", "source", "concern", "confidence")
    rows = Mention.objects.filter(within, document=document).values_list(*fields)
    return [Link(*row) for project, *row in rows if project]


def _passage(window: Window, links: list[Link]) -> Passage:
    length = window.end - window.start
    stretch = Substr("text", window.start + 1, length + 1)
    key, text = Document.objects.filter(pk=window.document).values_list("key", stretch).get()
    links = [link for link in links if link.start < window.end and link.end > window.start]
    pieces = cut(text[:length], window.start, links, window.focus)
    passage = Passage(window, key, pieces, more_before=window.start > 0, more_after=len(text) > length)
    if window.focus and pieces:
        _drop_cut_words(passage)
    return passage


def cut(text: str, offset: int, links: list[Link], focus: tuple[int, int] | None = None) -> list[Piece]:
    """`text` starts at `offset` in its document. Links may overlap, and may reach beyond the text."""
    last = offset + len(text)
    starting = defaultdict(list)
    for link in links:
        starting[max(link.start, offset)].append(link)
    edges = {offset, last, *starting, *(link.end for link in links), *(focus or ())}
    pieces: list[Piece] = []
    covering: list[Link] = []
    for start, end in pairwise(sorted(edge for edge in edges if offset <= edge <= last)):
        covering = [link for link in covering if link.end > start] + starting[start]
        covering.sort(key=lambda link: link.end - link.start)
        ending = [link for link in covering if min(link.end, last) == end]
        in_focus = focus is not None and focus[0] <= start < focus[1]
        pieces.append(Piece(text[start - offset : end - offset], covering, ending, in_focus))
    return pieces


def _drop_cut_words(passage: Passage) -> None:
    first, last = passage.pieces[0], passage.pieces[-1]
    if passage.more_before and not first.links:
        first.text = first.text[first.text.find(" ", 0, LONGEST_WORD) + 1 :]
    if passage.more_after and not last.links and " " in last.text[-LONGEST_WORD:]:
        last.text = last.text.rpartition(" ")[0]
