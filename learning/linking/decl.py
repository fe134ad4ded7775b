"""Deep crowd features (DeCL, section 3.3): word vectors, then crowd features, then a DCNN fitted to them."""

import copy
import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import torch
from safetensors.torch import load_file, save_file

from annotation.records import Document, Mention, Progress, no_progress
from learning.crowd.decl import choices
from learning.linking.dcnn import Dcnn, encode
from learning.linking.dcnn_texts import Texts, as_texts, entity_passages, mention_passages
from learning.linking.dcnn_training import Examples, FineTuning, Regression, train
from learning.linking.device import choose_device
from learning.linking.knowledge import KnowledgeBase
from learning.linking.settings import Settings
from learning.linking.word_vectors import WordVectors, read_word_vectors, stable_hash, train_word_vectors

FOLDS = 2
REGRESSION_STEPS, FINE_TUNING_STEPS, REFIT_STEPS = 100, 300, 24  # at most, for each fold
EPOCHS = 3  # of fine-tuning
REFIT_PACE = 0.5  # of the full learning rates, at which a short refit would undo more than it adds
FULL_FIT_GROWTH = 2  # when the labels have multiplied by more than this, a refit is too short for them
REFIT_GROWTH = 0.2  # the change in the number of labels that is worth a refit
NEW_TEXT_SHARE = 1 / 3  # past this, word vectors and networks start again
WEIGHTS_FILE, SUMMARY_FILE = "dcnn.safetensors", "dcnn.json"


class PairFeatures(NamedTuple):
    """Deep crowd features, of unit length, for a list of mentions and all their candidates."""

    mentions: np.ndarray  # (mentions, d)
    entities: np.ndarray  # (entities, d); an entity has one row for each fold that needs it
    candidates: list[np.ndarray]  # by mention: rows of `entities`


@dataclass
class DeepCrowdFeatures:
    """One network for each fold of the documents, fitted on the labels of the other fold.

    So labelled and new documents are served alike, and a model stacked on top can trust what it learnt.
    """

    words: WordVectors
    networks: list[Dcnn]
    text_hashes: np.ndarray  # of the texts that the word vectors were made for
    labels: list[int]  # how many each network was fitted on
    recipe: str  # the settings that it was fitted under
    settings: Settings

    @classmethod
    def fit(
        cls,
        kb: KnowledgeBase,
        documents: Sequence[Document],
        settings: Settings,
        previous: Self | None = None,
        progress: Progress = no_progress,
    ) -> Self:
        """`previous` is a starting point, and is left as it is."""
        device = choose_device(settings.device)
        texts = [document.text for document in documents]
        texts += [" ".join([entity.name, *entity.types, entity.description]) for entity in kb.entities]
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(settings.seed)
            if previous and previous.recipe == recipe_of(settings) and previous._knows(texts):
                networks, labels = copy.deepcopy(previous.networks), list(previous.labels)
                model = replace(previous, networks=networks, labels=labels, settings=settings)
            else:
                progress("Learning word vectors", 0.0)
                model = cls._untrained(texts, settings)
            for fold, network in enumerate(model.networks):
                network.to(device)
                others = [document for document in documents if fold_of(document) != fold]
                model._train(fold, kb, others, progress)
        return model

    @classmethod
    def _untrained(cls, texts: list[str], settings: Settings) -> Self:
        if settings.word_vectors:
            words = read_word_vectors(settings.word_vectors, texts)
        else:
            words = train_word_vectors(texts, settings.seed)
        networks = new_networks(words, settings.crowd_dimensions)
        return cls(words, networks, hashes_of(texts), [0] * FOLDS, recipe_of(settings), settings)

    def _knows(self, texts: list[str]) -> bool:
        lengths = np.array([len(text) for text in texts])
        is_new = ~np.isin(hashes_of(texts), self.text_hashes)
        return bool(lengths[is_new].sum() <= NEW_TEXT_SHARE * lengths.sum())

    def _train(self, fold: int, kb: KnowledgeBase, documents: list[Document], progress: Progress) -> None:
        before, self.labels[fold] = self.labels[fold], count_labels(documents)
        if not self.labels[fold]:
            return
        network, examples = self.networks[fold], self.examples(kb, documents)
        if self.labels[fold] > FULL_FIT_GROWTH * before:
            stages = [
                train(network, Regression(network, examples), 1, REGRESSION_STEPS),
                train(network, FineTuning(examples), EPOCHS, FINE_TUNING_STEPS),
            ]
        else:
            stages = [train(network, FineTuning(examples), EPOCHS, REFIT_STEPS, REFIT_PACE)]
        for number, stage in enumerate(stages):
            for done in stage:
                progress("Training the DCNN", (fold + (number + done) / len(stages)) / FOLDS)

    def examples(self, kb: KnowledgeBase, documents: Sequence[Document]) -> Examples:
        labelled = [replace(d, mentions=[m for m in d.mentions or () if any(choices(m))]) for d in documents]
        return Examples(mentions_of(labelled), self._mention_texts(labelled), partial(self._entity_texts, kb))

    def needs_refit(self, documents: Sequence[Document]) -> bool:
        """Whether the labels, or the settings, have changed enough since the fit."""
        change = abs(count_labels(documents) - sum(self.labels))
        return change > REFIT_GROWTH * sum(self.labels) or self.recipe != recipe_of(self.settings)

    def similarities(self, kb: KnowledgeBase, documents: Sequence[Document]) -> list[list[np.ndarray]]:
        """By document and mention: the cosine with each of the mention's candidates."""
        features = self.features(kb, documents)
        pairs = zip(features.mentions, features.candidates, strict=True)
        cosines = (features.entities[rows] @ vector for vector, rows in pairs)
        return [[next(cosines) for _ in document.mentions or ()] for document in documents]

    def features(self, kb: KnowledgeBase, documents: Sequence[Document]) -> PairFeatures:
        folds = np.array([fold for d in documents for fold in [fold_of(d)] * len(d.mentions or ())])
        mentions = mentions_of(documents)
        mention_vectors = np.empty((len(mentions), self.networks[0].output.out_features), np.float32)
        ids = list(dict.fromkeys(c.id for mention in mentions for c in mention.candidates or ()))
        entities, places = self._entity_texts(kb, ids), {entity: place for place, entity in enumerate(ids)}
        entity_vectors = []
        rows: dict[tuple[int, str], int] = {}
        for fold, network in enumerate(self.networks):
            own = [document for document in documents if fold_of(document) == fold]
            ids = list(dict.fromkeys(c.id for mention in mentions_of(own) for c in mention.candidates or ()))
            rows |= {(fold, entity): row for row, entity in enumerate(ids, len(rows))}
            mention_vectors[folds == fold] = encode(network, self._mention_texts(own))
            needed = torch.tensor([places[entity] for entity in ids], dtype=torch.int64)
            entity_vectors.append(encode(network, entities.take(needed)))
        candidates = [
            np.array([rows[fold, candidate.id] for candidate in mention.candidates or ()], np.int64)
            for fold, mention in zip(folds.tolist(), mentions, strict=True)
        ]
        return PairFeatures(mention_vectors, np.concatenate(entity_vectors), candidates)

    def _mention_texts(self, documents: Sequence[Document]) -> Texts:
        passages = (passage for document in documents for passage in mention_passages(document))
        return as_texts(passages, self.words, self.networks[0].table.device)

    def _entity_texts(self, kb: KnowledgeBase, ids: list[str]) -> Texts:
        return as_texts(entity_passages(kb, ids), self.words, self.networks[0].table.device)

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        arrays = {"word_vectors": self.words.vectors, "text_hashes": self.text_hashes}
        tensors = {name: torch.from_numpy(array) for name, array in arrays.items()}
        save_file(tensors | torch.nn.ModuleList(self.networks).state_dict(), folder / WEIGHTS_FILE)
        summary = {"recipe": self.recipe, "labels": self.labels, "words": self.words.words}
        (folder / SUMMARY_FILE).write_text(json.dumps(summary))

    @classmethod
    def load(cls, folder: Path, settings: Settings) -> Self:
        summary = json.loads((folder / SUMMARY_FILE).read_text())
        tensors = load_file(folder / WEIGHTS_FILE)
        words = WordVectors(summary["words"], tensors.pop("word_vectors").numpy())
        text_hashes = tensors.pop("text_hashes").numpy()
        networks = new_networks(words, dimensions=len(tensors["0.projection"]))
        torch.nn.ModuleList(networks).to(choose_device(settings.device)).load_state_dict(tensors)
        return cls(words, networks, text_hashes, summary["labels"], summary["recipe"], settings)


def new_networks(words: WordVectors, dimensions: int) -> list[Dcnn]:
    """They start alike, so that a dimension means much the same in each."""
    first = Dcnn(torch.from_numpy(words.table), dimensions)
    return [copy.deepcopy(first) for _ in range(FOLDS)]


def fold_of(document: Document) -> int:
    """By text and not by id, so that a copy of a labelled document never meets its own labels."""
    return stable_hash(document.text) % FOLDS


def hashes_of(texts: list[str]) -> np.ndarray:
    return np.array([stable_hash(text) for text in texts], np.int64)


def recipe_of(settings: Settings) -> str:
    """What must be the same for a warm start."""
    recipe = f"d={settings.crowd_dimensions} seed={settings.seed}"
    if (path := settings.word_vectors) and path.is_file():
        return f"{recipe} words={path.name} bytes={path.stat().st_size} changed={path.stat().st_mtime_ns}"
    return f"{recipe} words={path}"


def mentions_of(documents: Sequence[Document]) -> list[Mention]:
    return [mention for document in documents for mention in document.mentions or ()]


def count_labels(documents: Sequence[Document]) -> int:
    return sum(1 for mention in mentions_of(documents) for _ in choices(mention))
