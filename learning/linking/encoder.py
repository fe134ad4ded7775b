"""A pretrained sentence encoder: unit vectors for names, entities and mentions in their documents."""

import re
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from typing import TypeVar

import numpy as np
import torch

from annotation.records import Document, Entity, Progress, no_progress
from learning.linking.device import choose_device
from learning.linking.pretrained import identity
from learning.linking.settings import Settings
from learning.linking.transformer import Transformer, open_transformer
from learning.linking.vector_cache import VectorCache, content_key

T = TypeVar("T")

TEXT_TOKENS = 40  # of a name, or of an entity's name and description
TEXT_CHARACTERS = 8 * TEXT_TOKENS
WINDOW_TOKENS = 128  # documents are read in windows of the length that sentence encoders are trained on
NEARBY_TOKENS = 12  # on either side of a mention
TOKENS_PER_BATCH = {"cpu": 512, "cuda": 16_384}
TEXTS_PER_WRITE = 4096  # what a cancelled job keeps
CHARACTERS_PER_WRITE = 400_000  # of documents
DESCRIBING_TYPES = 3
ASIDE = re.compile(r" ?\([^()]*\)")  # dates and pronunciations, mostly


@dataclass
class Contexts:
    """Each array is (mentions, dimensions)."""

    span: np.ndarray  # the mention's own tokens, as read in their window
    nearby: np.ndarray
    document: np.ndarray


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-9)


def faint(sums: np.ndarray) -> np.ndarray:
    """Like `unit`, but a sum of few or scattered vectors stays short, and so counts for less."""
    return sums / (np.linalg.norm(sums, axis=-1, keepdims=True) + 0.5)


def beyond(contexts: np.ndarray, names: np.ndarray) -> np.ndarray:
    """All candidates resemble the name. What tells them apart is at right angles to it."""
    return unit(contexts - np.vecdot(contexts, names)[:, None] * names)


def describe(entity: Entity) -> str:
    about = ASIDE.sub("", entity.description[:TEXT_CHARACTERS]) or ", ".join(entity.types[:DESCRIBING_TYPES])
    return about if about.startswith(entity.name) else f"{entity.name}. {about}"


class Encoder:
    """Loads its model only for what the cache lacks. With no model named, every vector is a single 0."""

    def __init__(self, settings: Settings, progress: Progress = no_progress) -> None:
        self.name = settings.encoder
        self.device = choose_device(settings.device)
        self.progress = progress
        self.identity = identity(self.name)
        self.cache = VectorCache(settings.cache / f"encoder-{self.identity}.sqlite3")

    @cached_property
    def dimensions(self) -> int:
        return len(self._cached([""], self._text_key, self._encode_texts, 1, "")[0]) if self.name else 1

    def texts(self, texts: Sequence[str], step: str = "Encoding names") -> np.ndarray:
        """(texts, dimensions)"""
        if not self.name or not texts:
            return np.zeros((len(texts), self.dimensions), np.float32)
        cut = [text[:TEXT_CHARACTERS] for text in texts]
        return np.array(self._cached(cut, self._text_key, self._encode_texts, TEXTS_PER_WRITE, step), "f")

    def entities(self, entities: Sequence[Entity]) -> np.ndarray:
        return self.texts([describe(entity) for entity in entities], "Encoding entities")

    def contexts(self, documents: Sequence[Document]) -> Contexts:
        """For all mentions of the documents, in order."""
        documents = [document for document in documents if document.mentions]
        counts = [len(document.mentions or ()) for document in documents]
        if not self.name or not documents:
            return Contexts(*np.zeros((3, sum(counts), self.dimensions), np.float32))
        per_write = 1 + CHARACTERS_PER_WRITE * len(documents) // sum(1 + len(d.text) for d in documents)
        found = self._cached(
            documents, self._document_key, self._encode_documents, per_write, "Encoding documents"
        )
        rows = [vectors.reshape(-1, self.dimensions) for vectors in found]
        return Contexts(
            np.concatenate([vectors[1::2] for vectors in rows], dtype="f"),
            np.concatenate([vectors[2::2] for vectors in rows], dtype="f"),
            np.array([vectors[0] for vectors in rows], "f").repeat(counts, axis=0),
        )

    def _cached(
        self,
        items: Sequence[T],
        key_of: Callable[[T], bytes],
        encode: Callable[[list[T]], list[np.ndarray]],
        per_write: int,
        step: str,
    ) -> list[np.ndarray]:
        keys = [key_of(item) for item in items]
        by_key = dict(zip(keys, items, strict=True))
        found = self.cache.read(sorted(by_key))
        missing = [key for key in by_key if key not in found]
        for start in range(0, len(missing), per_write):
            self.progress(step or "Loading the encoder", start / len(missing))
            some = missing[start : start + per_write]
            vectors = encode([by_key[key] for key in some])
            fresh = {key: v.astype(np.float16).ravel() for key, v in zip(some, vectors, strict=True)}
            self.cache.write(fresh)
            found |= fresh
        return [found[key] for key in keys]

    @staticmethod
    def _text_key(text: str) -> bytes:
        return content_key("text", text)

    @staticmethod
    def _document_key(document: Document) -> bytes:
        return content_key(
            "document", document.text, str([(m.start, m.end) for m in document.mentions or ()])
        )

    @cached_property
    def _model(self) -> Transformer:
        return open_transformer(self.name, self.device, self.cache.path.with_suffix(""))

    def _read(self, pieces: Sequence[Sequence[int]]) -> Iterator[tuple[int, np.ndarray]]:
        """The position and (2 + tokens, dimensions) output of each piece, in batches of one length."""
        model = self._model
        opening, closing = np.split(np.array(model.tokenizer.encode("").ids, np.int64), [1])
        by_length: dict[int, list[int]] = {}
        for position, piece in enumerate(pieces):
            by_length.setdefault(len(piece), []).append(position)
        batches = [
            positions[start : start + size]
            for length, positions in by_length.items()
            for size in [TOKENS_PER_BATCH[self.device.type] // (length + 2)]
            for start in range(0, len(positions), size)
        ]

        def read(batch: list[int]) -> np.ndarray:
            return model.read(np.array([[*opening, *pieces[n], *closing] for n in batch], np.int64))

        with ThreadPoolExecutor(torch.get_num_threads() if self.device.type == "cpu" else 1) as pool:
            for batch, output in zip(batches, pool.map(read, batches), strict=True):
                yield from zip(batch, output, strict=True)

    def _encode_texts(self, texts: list[str]) -> list[np.ndarray]:
        cuts = self._model.tokenizer.encode_batch_fast(texts, add_special_tokens=False)
        read = self._read([cut.ids[: TEXT_TOKENS - 2] for cut in cuts])
        means = {position: unit(tokens.mean(axis=0)) for position, tokens in read}
        return [means[position] for position in range(len(texts))]

    def _encode_documents(self, documents: list[Document]) -> list[np.ndarray]:
        cuts = [self._words(document.text) for document in documents]
        windows = [np.array_split(ids, max(1, -(-len(ids) // WINDOW_TOKENS))) for ids, _, _ in cuts]
        outputs = dict(self._read([piece.tolist() for pieces in windows for piece in pieces]))
        numbers = count()
        return [
            _pooled(
                document,
                np.concatenate([outputs[next(numbers)][1 : 1 + len(piece)] for piece in pieces]),
                starts,
                ends,
            )
            for document, pieces, (_, starts, ends) in zip(documents, windows, cuts, strict=True)
        ]

    def _words(self, text: str) -> np.ndarray:
        """(3, tokens) Ids, starts and ends. Figures and punctuation say little, and take time."""
        cut = self._model.tokenizer.encode(text, add_special_tokens=False)
        tokens = zip(cut.ids, cut.offsets, strict=True)
        kept = [
            (token, start, end) for token, (start, end) in tokens if any(map(str.isalpha, text[start:end]))
        ]
        return np.array(kept, np.int64).reshape(-1, 3).T


def _pooled(document: Document, tokens: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """(1 + 2 * mentions, dimensions): the document, then each mention's span and what is nearby."""
    rows = [tokens.sum(axis=0)]
    for mention in document.mentions or ():
        first, last = int(ends.searchsorted(mention.start, "right")), starts.searchsorted(mention.end)
        rows.append(tokens[first:last].sum(axis=0))
        rows.append(tokens[max(0, first - NEARBY_TOKENS) : last + NEARBY_TOKENS].sum(axis=0))
    return unit(np.array(rows))
