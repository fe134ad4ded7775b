"""A pretrained sentence encoder: unit vectors for names, entities and mentions in their documents."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch

from annotation.errors import InputError
from annotation.records import Document, Entity, Progress, no_progress
from learning.linking.device import choose_device, mixed_precision
from learning.linking.settings import Settings
from learning.linking.vector_cache import VectorCache, content_key

T = TypeVar("T")

TEXT_TOKENS = 40  # of a name, or of an entity's name and description
TEXT_CHARACTERS = 8 * TEXT_TOKENS
WINDOW_TOKENS = 128  # documents are read in windows of the length that sentence encoders are trained on
NEARBY_TOKENS = 12  # on either side of a mention
TOKENS_PER_BATCH = 1024
TEXTS_PER_WRITE = 4096  # what a cancelled job keeps
DOCUMENTS_PER_WRITE = 64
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


def describe(entity: Entity) -> str:
    about = ASIDE.sub("", entity.description[:TEXT_CHARACTERS]) or ", ".join(entity.types[:DESCRIBING_TYPES])
    return about if about.startswith(entity.name) else f"{entity.name}. {about}"


class Encoder:
    """Loads its model only for what the cache lacks. With no model named, every vector is a single 0."""

    def __init__(self, settings: Settings, progress: Progress = no_progress) -> None:
        self.name = settings.encoder
        self.device = choose_device(settings.device)
        self.progress = progress
        self.identity = _identity(self.name)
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
        found = self._cached(
            documents, self._document_key, self._encode_documents, DOCUMENTS_PER_WRITE, "Encoding documents"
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
    def _model(self) -> Any:
        from sentence_transformers import SentenceTransformer
        from transformers.utils.logging import disable_progress_bar

        disable_progress_bar()
        try:
            model = SentenceTransformer(
                self.name, device=str(self.device), model_kwargs={"use_safetensors": True}
            )
        except Exception as error:  # the hub, its HTTP client and the model's own loader each raise their own
            cause = str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
            raise InputError(
                f"The encoder {self.name!r} could not be loaded: {cause}. Name another model or a folder "
                'that holds one in the encoder setting, or set encoder="" to go on without.'
            ) from error
        return model.eval()

    def _read(self, windows: list[list[int]]) -> Iterator[tuple[int, np.ndarray]]:
        """The position and (tokens, dimensions) output of each window, in batches of one length."""
        by_length: dict[int, list[int]] = {}
        for position, window in enumerate(windows):
            by_length.setdefault(len(window), []).append(position)
        for length, positions in by_length.items():
            size = TOKENS_PER_BATCH // length
            for start in range(0, len(positions), size):
                some = positions[start : start + size]
                ids = torch.tensor([windows[position] for position in some], device=self.device)
                with torch.inference_mode(), mixed_precision(self.device):
                    output = self._model[0]({"input_ids": ids, "attention_mask": torch.ones_like(ids)})
                yield from zip(some, output["token_embeddings"].float().cpu().numpy(), strict=True)

    def _encode_texts(self, texts: list[str]) -> list[np.ndarray]:
        windows = self._model.tokenizer(texts, truncation=True, max_length=TEXT_TOKENS)["input_ids"]
        means = {position: unit(tokens.mean(axis=0)) for position, tokens in self._read(windows)}
        return [means[position] for position in range(len(texts))]

    def _encode_documents(self, documents: list[Document]) -> list[np.ndarray]:
        return [self._encode_document(document) for document in documents]

    def _encode_document(self, document: Document) -> np.ndarray:
        """(1 + 2 * mentions, dimensions): the document, then each mention's span and what is nearby."""
        tokenizer = self._model.tokenizer
        cut = tokenizer(document.text, add_special_tokens=False, return_offsets_mapping=True, verbose=False)
        mentions = document.mentions or []
        # Figures and punctuation are half of some texts, and say little about the topic.
        read = [any(map(str.isalpha, document.text[start:end])) for start, end in cut["offset_mapping"]]
        if not any(read):
            return np.zeros((1 + 2 * len(mentions), self.dimensions))
        ids, (starts, ends) = np.array(cut["input_ids"])[read], np.array(cut["offset_mapping"])[read].T
        opening, closing = tokenizer("")["input_ids"][:1], tokenizer("")["input_ids"][1:]
        pieces = np.array_split(ids, -(-len(ids) // WINDOW_TOKENS))
        outputs = dict(self._read([[*opening, *piece.tolist(), *closing] for piece in pieces]))
        tokens = np.concatenate([outputs[n][len(opening) :][: len(piece)] for n, piece in enumerate(pieces)])
        rows = [tokens.sum(axis=0)]
        for mention in mentions:
            first, last = int(ends.searchsorted(mention.start, "right")), starts.searchsorted(mention.end)
            rows.append(tokens[first:last].sum(axis=0))
            rows.append(tokens[max(0, first - NEARBY_TOKENS) : last + NEARBY_TOKENS].sum(axis=0))
        return unit(np.array(rows))


def _identity(name: str) -> str:
    """Tells encoders apart, and a folder from what it held before."""
    files = sorted(path for path in Path(name).iterdir()) if name and Path(name).is_dir() else []
    stamps = [(path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in files]
    return content_key(name, json.dumps(stamps)).hex()[:16]
