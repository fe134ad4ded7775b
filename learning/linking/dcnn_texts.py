"""The words that stand for a mention or an entity (DeCL, section 5.2), and their form as tensors."""

from collections.abc import Iterable, Iterator
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np
import torch

from annotation.records import NIL, Document, Entity
from learning.linking.knowledge import KnowledgeBase
from learning.linking.word_vectors import PADDING, WordVectors, split_words

WINDOW = 50  # words
TYPE_WORDS = 8  # so that a long list of types leaves room for the description
DESCRIPTION_CHARACTERS = 12 * WINDOW


class Passage(NamedTuple):
    """At most WINDOW words, of which [start:end] are the name."""

    words: list[str]
    start: int
    end: int


def mention_passages(document: Document) -> Iterator[Passage]:
    """The window around each mention. The text is cut at every mention's ends, then split into words once."""
    spans = [(mention.start, mention.end) for mention in document.mentions or ()]
    words: list[str] = []
    words_before = {0: 0}
    for start, end in pairwise(sorted({0, len(document.text), *chain(*spans)}) if spans else ()):
        words += split_words(document.text[start:end])
        words_before[end] = len(words)
    for start, end in ((words_before[start], words_before[end]) for start, end in spans):
        first = max(0, start - max(0, WINDOW - (end - start)) // 2)
        yield Passage(words[first : first + WINDOW], start - first, min(end - first, WINDOW))


def entity_passage(entity: Entity) -> Passage:
    name = split_words(entity.name)[:WINDOW]
    types = split_words(" ".join(entity.types[:TYPE_WORDS]))[:TYPE_WORDS]
    description = split_words(entity.description[:DESCRIPTION_CHARACTERS])
    return Passage((name + types + description)[:WINDOW], 0, len(name))


def entity_passages(kb: KnowledgeBase, ids: Iterable[str]) -> Iterator[Passage]:
    """NIL has no words. Nor has an entity that the KB has lost."""
    return (entity_passage(kb[id] if id in kb else Entity(NIL, "")) for id in ids)


class Texts(NamedTuple):
    words: torch.Tensor  # (texts, WINDOW): rows of the word table, then padding
    is_name: torch.Tensor  # (texts, WINDOW)

    def take(self, rows: torch.Tensor | slice, width: int = WINDOW) -> "Texts":
        return Texts(self.words[rows, :width], self.is_name[rows, :width])

    def join(self, other: "Texts") -> "Texts":
        return Texts(torch.cat([self.words, other.words]), torch.cat([self.is_name, other.is_name]))


def as_texts(passages: Iterable[Passage], vectors: WordVectors, device: torch.device) -> Texts:
    rows: list[int] = []
    bounds = []
    for words, start, end in passages:
        rows += vectors.rows(words)
        bounds.append((len(words), start, end))
    lengths, starts, ends = np.array(bounds, np.int64).reshape(-1, 3).T[:, :, None]
    positions = np.arange(WINDOW)
    padded = np.full((len(bounds), WINDOW), PADDING, np.int32)
    padded[positions < lengths] = rows
    is_name = (starts <= positions) & (positions < ends)
    return Texts(torch.from_numpy(padded).to(device), torch.from_numpy(is_name).to(device))
