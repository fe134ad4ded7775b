"""The DCNN's input: word2vec vectors, trained on a project's text or read from the user's file."""

import re
import zlib
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np

from annotation.errors import InputError
from annotation.records import name_key
from learning.crowd.decl import unit_rows

WORD_DIMENSIONS = 64
PADDING = 0  # the row of zeros
UNKNOWN_ROWS = 2**14  # a word without a vector gets a random one by its hash, so it still matches itself
COMMON_RANK = 50  # the word of this frequency rank has half the weight of a rare one

TRAINING_WORDS = 4_000_000  # over all epochs, which bounds word2vec's time
MIN_EPOCHS, MAX_EPOCHS = 2, 10
FILE_WORDS = 500_000  # word2vec files list frequent words first; the rest is not read
SPARE_WORDS = 50_000  # kept from a file beside the project's own words, for documents yet to come

# Thai, Lao, Myanmar, Khmer, kana and Han are written without spaces: each character counts as a word.
UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\U00020000-\U0003ffff"
MARKS = (
    "\u0300-\u036f\u0591-\u05bd\u064b-\u065f\u0900-\u0963\u0966-\u0dff"  # vowel signs, which \w leaves out
)
WORD = re.compile(rf"(?:[^\W_{UNSPACED}]+|[{MARKS}])+|[{UNSPACED}]")


def split_words(text: str) -> list[str]:
    return WORD.findall(name_key(text))


def stable_hash(text: str) -> int:
    """The same in every process, unlike `hash`."""
    return zlib.crc32(text.encode(errors="surrogatepass"))


class WordVectors:
    def __init__(self, words: Sequence[str], vectors: np.ndarray) -> None:
        self.words = list(words)
        self.vectors = vectors.astype(np.float16)  # (words, WORD_DIMENSIONS)
        self._rows = {word: row for row, word in enumerate(self.words, 1 + UNKNOWN_ROWS)}

    def rows(self, words: Iterable[str]) -> list[int]:
        """Where the words are in `table`."""
        return [self._rows.get(word) or 1 + stable_hash(word) % UNKNOWN_ROWS for word in words]

    @cached_property
    def table(self) -> np.ndarray:
        """(rows, WORD_DIMENSIONS): padding, then the unknown words, then `words`."""
        unknown = np.random.RandomState(0).standard_normal((UNKNOWN_ROWS, WORD_DIMENSIONS))  # a frozen stream
        parts = [np.zeros((1, WORD_DIMENSIONS)), unit_rows(unknown), self.vectors]
        return np.concatenate(parts, dtype=np.float32)


def train_word_vectors(texts: Sequence[str], seed: int) -> WordVectors:
    from gensim.models import Word2Vec
    from gensim.models.word2vec import MAX_WORDS_IN_BATCH

    total = sum(len(split_words(text)) for text in texts)
    epochs = min(max(TRAINING_WORDS // (total + 1), MIN_EPOCHS), MAX_EPOCHS)
    sample = texts[:: 1 + total * epochs // (TRAINING_WORDS + 1)]
    sentences = [
        words[start : start + MAX_WORDS_IN_BATCH]  # gensim ignores the rest of a longer sentence
        for words in map(split_words, sample)
        for start in range(0, len(words), MAX_WORDS_IN_BATCH)
    ]
    # One thread, because the order of several threads' updates differs from run to run.
    model = Word2Vec(vector_size=WORD_DIMENSIONS, sg=1, min_count=3, epochs=epochs, seed=seed, workers=1)
    model.build_vocab(sentences)
    if not len(model.wv):
        return WordVectors([], model.wv.vectors)
    model.train(sentences, total_examples=model.corpus_count, epochs=epochs)
    return WordVectors(model.wv.index_to_key, standardise(model.wv.vectors, np.arange(len(model.wv))))


def read_word_vectors(path: Path, texts: Iterable[str]) -> WordVectors:
    """Keep the file's most frequent words, and those that `texts` use."""
    from gensim.models import KeyedVectors

    binary = ".bin" in path.suffixes
    try:
        found = KeyedVectors.load_word2vec_format(
            str(path.resolve()), binary=binary, limit=FILE_WORDS, unicode_errors="replace"
        )
    except (OSError, EOFError, ValueError, TypeError, MemoryError, zlib.error) as error:
        raise InputError(
            f"{path.name} cannot be read as a {'binary' if binary else 'text'} word2vec file: "
            f"{str(error)[:200]}. Its first line gives the number of words and of dimensions, "
            "and a binary file's name ends in .bin or .bin.gz."
        ) from error
    if not found.vectors.size or not np.isfinite(found.vectors.sum()):
        raise InputError(f"{path.name} holds no word vectors, or values that are not finite numbers.")

    used = {word for text in texts for word in split_words(text)}
    ranks: dict[str, int] = {}
    for spelling, rank in found.key_to_index.items():
        word = name_key(spelling)
        if rank < SPARE_WORDS or word in used:
            ranks.setdefault(word, rank)
    kept = np.array(list(ranks.values()))
    return WordVectors(list(ranks), standardise(found.vectors[kept], kept))


def standardise(vectors: np.ndarray, ranks: np.ndarray) -> np.ndarray:
    """Centre, keep WORD_DIMENSIONS principal axes, and shorten frequent words as idf would."""
    vectors = unit_rows(vectors)
    centred = vectors - vectors.sum(axis=0) / (len(vectors) + 1)  # a lone word keeps its direction
    axes = np.linalg.eigh(centred.T @ centred).eigenvectors[:, ::-1][:, :WORD_DIMENSIONS]
    turned = np.pad(centred @ axes, ((0, 0), (0, WORD_DIMENSIONS - axes.shape[1])))
    return unit_rows(turned) * ((ranks + 1) / (ranks + 1 + COMMON_RANK))[:, None]
