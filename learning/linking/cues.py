"""Descriptions of mentions and of candidates, whose match the ranker learns from a project's own labels.

For instance, that a name before a score is a team, and that a name before a date is a town.
"""

import zlib
from dataclasses import dataclass

import numpy as np
import regex

from annotation.records import Entity, Mention
from annotation.spelling import words_of
from learning.linking.corpus import Corpus
from learning.linking.encoder import Contexts
from learning.linking.options import Options

BUCKETS = 2**13
NOTHING = 0  # the bucket that pads
SIDE_CHARACTERS = 40
TOKEN = regex.compile(r"\w+|[^\w\s]|\n")
DIGITS = regex.compile(r"\d+")
TITLE_WORDS, TYPES = 4, 3


@dataclass
class Cues:
    contexts: np.ndarray  # (mentions, dimensions)
    profiles: np.ndarray  # (entities + 2, dimensions)
    surroundings: np.ndarray  # (mentions, signs) buckets
    traits: np.ndarray  # (options, signs) buckets


def find_cues(corpus: Corpus, options: Options, contexts: Contexts, profiles: np.ndarray) -> Cues:
    surroundings = [_surroundings(d.text, m) for d in corpus.documents for m in d.mentions or ()]
    keys = corpus.query[options.mention] * options.width + options.column
    pairs, pair = np.unique(keys, return_inverse=True)
    entities = corpus.lexicon.kb.entities
    traits = [
        _traits(entities[column], corpus.queries[query].split())
        if column < len(entities)
        else [f"special {column - len(entities)}"]
        for query, column in zip(*np.divmod(pairs, options.width), strict=True)
    ]
    vectors = np.hstack([contexts.span, contexts.nearby, contexts.document])
    return Cues(vectors, profiles, _hashed(surroundings), _hashed(traits, 1 + TITLE_WORDS + TYPES)[pair])


def _surroundings(text: str, mention: Mention) -> list[str]:
    def tokens(start: int, end: int) -> list[str]:
        return TOKEN.findall(DIGITS.sub("0", text[max(0, start) : end]))

    far_left, left = ["\n", "\n", *tokens(mention.start - SIDE_CHARACTERS, mention.start)][-2:]
    right, far_right = [*tokens(mention.end, mention.end + SIDE_CHARACTERS), "\n", "\n"][:2]
    name = text[mention.start : mention.end]
    return [
        "any",
        f"left {left.lower()}",
        f"right {right.lower()}",
        f"far left {far_left.lower()}",
        f"far right {far_right.lower()}",
        f"shapes left {_shape(far_left)} {_shape(left)}",
        f"shapes right {_shape(right)} {_shape(far_right)}",
        f"shapes {_shape(left)} {_shape(name)} {_shape(right)}",
        f"ending {name[-3:].lower()}",
    ]


def _shape(token: str) -> str:
    return "A" if token.isupper() else "a" if token.islower() else "Aa" if token[0].isalpha() else token[0]


def _traits(entity: Entity, asked: list[str]) -> list[str]:
    """The words that the entity's name adds to the mention's, and its types."""
    title = words_of(entity.name)
    added = [word for word in title if word not in asked]
    return [
        f"adds {min(len(added), 2)} keeps {len(added) < len(title)}",
        *(DIGITS.sub("0", word) for word in added[-TITLE_WORDS:]),
        *(f"type {name}" for name in entity.types[:TYPES]),
    ]


def _hashed(rows: list[list[str]], width: int = 0) -> np.ndarray:
    buckets = [
        [1 + zlib.crc32(sign.encode(errors="replace")) % (BUCKETS - 1) for sign in row] for row in rows
    ]
    return np.array([row + [NOTHING] * (width - len(row)) for row in buckets], np.int64)
