"""What DSRM reads of an entity: four kinds of knowledge, hashed into one sparse row (section 3.1)."""

import math
import operator
import re
import zlib
from collections.abc import Collection, Iterable, Sequence
from functools import reduce
from weakref import WeakKeyDictionary

import numpy as np
from scipy import sparse

from annotation.records import name_key
from learning.linking.knowledge import KnowledgeBase

INPUTS = ("entities", "relations", "types", "description")
BUCKETS = 2**16
DESCRIPTION_LENGTH = 600  # characters
LEAST_WEIGHT = 0.04  # of a unit row, so that a hub keeps at most 625 of its features
CHUNK = 4096  # entities at a time
SEPARATORS = re.compile(r"[\s\x00-/:-@\[-`{-~]+")  # not \W, which would cut words at their vowel signs
MIXER = np.uint64(0x9E3779B97F4A7C15)


def words(text: str) -> list[str]:
    return SEPARATORS.sub(" ", name_key(text)).split()


def counts(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> sparse.csr_array:
    """How often each (row, column) occurs."""
    places = rows.astype(np.int32), columns.astype(np.int32)
    return sparse.csr_array((np.ones(len(rows), np.float32), places), shape)


def one_hot(labels: Iterable[Collection[str]], kind: str, buckets: int = BUCKETS) -> sparse.csr_array:
    """(rows, buckets): each row's labels, hashed whole, so that a new label needs no new column."""
    salt = zlib.crc32(kind.encode())
    hashed = [[zlib.crc32(label.encode(errors="replace"), salt) for label in row] for row in labels]
    rows = np.repeat(np.arange(len(hashed)), [len(row) for row in hashed])
    columns = np.fromiter((code for row in hashed for code in row), np.int64, len(rows))
    return counts(rows, columns % buckets, (len(hashed), buckets))


def letter_trigrams(texts: Sequence[str]) -> sparse.csr_array:
    """(texts, BUCKETS): "cat" counts as #ca, cat and at#."""
    marked = [f" {' '.join(words(text))} " for text in texts]
    letters = np.frombuffer("".join(marked).encode("utf-32-le", "replace"), np.uint32).astype(np.uint64)
    rows = np.repeat(np.arange(len(texts)), [len(text) for text in marked])[1:-1]
    codes = ((letters[:-2] * MIXER + letters[1:-1]) * MIXER + letters[2:]) * MIXER >> np.uint64(32)
    in_word = letters[1:-1] != ord(" ")
    return counts(rows[in_word], codes[in_word] % BUCKETS, (len(texts), BUCKETS))


def unit_rows(matrix: sparse.csr_array) -> sparse.csr_array:
    lengths = np.sqrt(matrix.power(2).sum(axis=1))
    scaled = matrix.data / np.repeat(lengths, np.diff(matrix.indptr))
    return sparse.csr_array((scaled, matrix.indices, matrix.indptr), matrix.shape)


def tf_idf(matrix: sparse.csr_array) -> sparse.csr_array:
    """Unit rows, with counts damped and common columns marked down."""
    rarity = np.log1p(matrix.shape[0] / np.bincount(matrix.indices)[matrix.indices]).astype(np.float32)
    weights = np.log1p(matrix.data) * rarity
    return unit_rows(sparse.csr_array((weights, matrix.indices, matrix.indptr), matrix.shape))


def strongest(matrix: sparse.csr_array) -> sparse.csr_array:
    """Unit rows without their faint features, which cost as much to train as the others."""
    matrix = unit_rows(matrix)
    matrix.data[matrix.data < LEAST_WEIGHT] = 0
    matrix.eliminate_zeros()
    return unit_rows(matrix)


def chunks(length: int) -> list[slice]:
    return [slice(start, min(start + CHUNK, length)) for start in range(0, max(length, 1), CHUNK)]


def trigram_rows(texts: Sequence[str]) -> sparse.csr_array:
    return tf_idf(sparse.vstack([letter_trigrams(texts[chunk]) for chunk in chunks(len(texts))]))


def connected_entities(kb: KnowledgeBase) -> sparse.csr_array:
    """The trigrams and ids of the entity and of its neighbours, and how well known it is."""
    names = trigram_rows([entity.name for entity in kb.entities])
    ids = one_hot(([entity.id] for entity in kb.entities), "id")
    own = names + ids
    neighbours = tf_idf(kb.neighbours)
    around = sparse.vstack([strongest(neighbours[chunk] @ own) for chunk in chunks(len(kb))])
    degrees = np.diff(kb.neighbours.indptr).tolist()
    uses = (sum(alias.count for alias in entity.aliases) for entity in kb.entities)
    fame = ([f"links {octave(d)}", f"uses {octave(u)}"] for d, u in zip(degrees, uses, strict=True))
    return own + around + one_hot(fame, "fame") / 2


def octave(count: float) -> int:
    return math.frexp(count)[1]


def relations(kb: KnowledgeBase) -> sparse.csr_array:
    return tf_idf(one_hot(({fact.relation for fact in entity.facts} for entity in kb.entities), "relation"))


def types(kb: KnowledgeBase) -> sparse.csr_array:
    return tf_idf(one_hot((entity.types for entity in kb.entities), "type"))


def description(kb: KnowledgeBase) -> sparse.csr_array:
    return strongest(trigram_rows([entity.description[:DESCRIPTION_LENGTH] for entity in kb.entities]))


READERS = dict(zip(INPUTS, (connected_entities, relations, types, description), strict=True))


_features: WeakKeyDictionary[KnowledgeBase, dict[tuple[str, ...], sparse.csr_array]] = WeakKeyDictionary()


def entity_features(kb: KnowledgeBase, inputs: tuple[str, ...] = INPUTS) -> sparse.csr_array:
    """(entities, BUCKETS), kept for as long as the KB is."""
    known = _features.setdefault(kb, {})
    if inputs not in known:
        known[inputs] = reduce(operator.add, (READERS[name](kb) for name in inputs)).astype(np.float32)
    return known[inputs]
