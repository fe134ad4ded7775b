"""Measures DeCL on a pack: `python -m benchmarks.decl COMMAND PACK`. Accuracies are in per cent.

score  tfidf and decl, trained on one split and scored on another, with CPU seconds
table  the paper's table 3, on the training split's documents
parts  the DCNN's cosine alone, with one part of the method changed at a time
speed  one network's training against a plain float32 version, and the device's agreement with the CPU
"""

import copy
import random
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from unittest import mock

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from annotation.records import Document
from benchmarks.measuring import (
    Trial,
    accuracies,
    compare_training,
    compare_with_cpu,
    per_cent,
    row,
    run,
    timed,
)
from benchmarks.packs import without_labels
from learning.crowd.decl import fit_crowd_features
from learning.linking import steps
from learning.linking.boosting import DeclClassifier
from learning.linking.dcnn import Dcnn, Layer, encode
from learning.linking.dcnn_texts import Texts
from learning.linking.dcnn_training import FineTuning, Regression, train
from learning.linking.decl import (
    EPOCHS,
    FINE_TUNING_STEPS,
    REGRESSION_STEPS,
    DeepCrowdFeatures,
    fold_of,
    mentions_of,
)
from learning.linking.knowledge import KnowledgeBase
from learning.linking.word_vectors import WORD_DIMENSIONS

TRAINING_TENTHS = (9, 8, 7, 5)
DIMENSIONS = (5, 300)


def classifier_accuracy(kb: KnowledgeBase, classifier: DeclClassifier, test: list[Document]) -> str:
    return " / ".join(accuracies(classifier.suggest(kb, without_labels(test)), test))


def cosine_accuracy(trial: Trial, deep: DeepCrowdFeatures) -> str:
    cosines = [found for rows in deep.similarities(trial.kb, without_labels(trial.test)) for found in rows]
    return per_cent(
        bool(mention.candidates and mention.candidates[found.argmax()].id == mention.gold)
        for mention, found in zip(mentions_of(trial.test), cosines, strict=True)
        if mention.gold
    )


def score(trial: Trial) -> None:
    kb, labelled, test, settings = trial.kb, trial.labelled, trial.test, trial.settings
    deep = timed("first fit", lambda: DeepCrowdFeatures.fit(kb, labelled, settings))
    refitted = timed("refit", lambda: DeepCrowdFeatures.fit(kb, labelled, settings, deep))
    timed(f"similarities of {len(mentions_of(labelled))} mentions", lambda: deep.similarities(kb, labelled))
    firsts = (bool(m.candidates and m.candidates[0].id == m.gold) for m in mentions_of(test) if m.gold)
    row("first candidate, in-KB", per_cent(firsts))
    row("cosine, in-KB", cosine_accuracy(trial, deep), "after the refit", cosine_accuracy(trial, refitted))
    for name, features in (("tfidf", None), ("decl", deep)):
        classifier = timed(f"{name} fit", partial(DeclClassifier.fit, kb, labelled, features, settings))
        row(f"{name}, in-KB / overall", classifier_accuracy(kb, classifier, test))


def table(trial: Trial) -> None:
    """Word vectors are learnt once for each d, from all the text and none of the labels."""
    kb, documents = trial.kb, random.Random(trial.settings.seed).sample(trial.labelled, len(trial.labelled))
    cuts = [len(documents) * tenths // 10 for tenths in TRAINING_TENTHS]
    row("in-KB / overall", *(f"{tenths}:{10 - tenths}" for tenths in TRAINING_TENTHS))
    row("test mentions", *(len(mentions_of(documents[cut:])) for cut in cuts))
    for dimensions in (0, *DIMENSIONS):
        settings, cells = replace(trial.settings, crowd_dimensions=dimensions), []
        start = DeepCrowdFeatures.fit(kb, without_labels(documents), settings) if dimensions else None
        for cut in cuts:
            deep = start and DeepCrowdFeatures.fit(kb, documents[:cut], settings, start)
            classifier = DeclClassifier.fit(kb, documents[:cut], deep, settings)
            cells.append(classifier_accuracy(kb, classifier, documents[cut:]))
        row(f"tf-idf + DCF, d = {dimensions}" if dimensions else "tf-idf", *cells)


class WithoutLayers(Dcnn):
    def read(self, texts: Texts) -> torch.Tensor:
        features = super().read(texts)
        return functional.pad(
            features[:, -2 * WORD_DIMENSIONS :], (features.shape[1] - 2 * WORD_DIMENSIONS, 0)
        )


class WithoutSums(Dcnn):
    """The output sees only the last layer, as in the paper."""

    def __init__(self, table: torch.Tensor, dimensions: int) -> None:
        super().__init__(table, dimensions)
        self.output.reset_parameters()

    def read(self, texts: Texts) -> torch.Tensor:
        return functional.pad(super().read(texts)[:, : -2 * WORD_DIMENSIONS], (0, 2 * WORD_DIMENSIONS))


def parts(trial: Trial) -> None:
    """One fold's network stands for both, which halves the time."""
    untrained = DeepCrowdFeatures.fit(trial.kb, without_labels(trial.labelled), trial.settings)
    examples = untrained.examples(trial.kb, [document for document in trial.labelled if fold_of(document)])
    start, dimensions = untrained.networks[0], trial.settings.crowd_dimensions
    anchored, unanchored = Regression(start, examples), Regression(start, examples)
    crowd = fit_crowd_features(examples.mentions, dimensions)
    unanchored.targets.copy_(torch.from_numpy(np.concatenate([crowd.mentions, crowd.entities])))
    regress, tune = (anchored, 1, REGRESSION_STEPS), (FineTuning(examples), EPOCHS, FINE_TUNING_STEPS)
    both = REGRESSION_STEPS + FINE_TUNING_STEPS
    variants: dict[str, tuple[type[Dcnn], list[tuple[Regression | FineTuning, int, int]]]] = {
        "no training": (Dcnn, []),
        "regression alone, no anchors": (Dcnn, [(unanchored, EPOCHS, both)]),
        "regression alone": (Dcnn, [(anchored, EPOCHS, both)]),
        "fine-tuning alone": (Dcnn, [tune]),
        "both": (Dcnn, [regress, tune]),
        "both, without the layers": (WithoutLayers, [regress, tune]),
        "both, without the sums": (WithoutSums, [regress, tune]),
    }
    for name, (kind, stages) in variants.items():
        torch.manual_seed(trial.settings.seed)
        network = kind(start.table, dimensions).to(start.table.device)
        for stage in stages:
            list(train(network, *stage))
        row(name, cosine_accuracy(trial, replace(untrained, networks=[network, network])))


class PlainLayer(nn.Module):
    """The same arithmetic as `Layer`, with the calls that one would try first."""

    def __init__(self, layer: Layer) -> None:
        super().__init__()
        pairs, maps_in, maps_out, kernel = layer.kernels.shape
        self.convolution = nn.Conv1d(
            pairs * maps_in,
            pairs * maps_out,
            kernel,
            padding=kernel - 1,
            groups=pairs,
            device=layer.kernels.device,
        )
        self.convolution.weight = nn.Parameter(layer.kernels.transpose(1, 2).flatten(0, 1).flip(2))
        self.convolution.bias = nn.Parameter(layer.biases.flatten().clone())

    def forward(self, values: torch.Tensor, k: int) -> torch.Tensor:
        folded = self.convolution(values.transpose(0, 1).flatten(1, 2))
        pooled = folded.gather(2, folded.topk(k).indices.sort().values).tanh()
        return pooled.unflatten(1, (self.convolution.groups, -1)).transpose(0, 1)


class PlainDcnn(Dcnn):
    """Every text is padded to the full window."""

    def __init__(self, start: Dcnn) -> None:
        super().__init__(start.table, start.output.out_features)
        self.to(start.table.device).load_state_dict(start.state_dict())
        self.layers = nn.ModuleList(PlainLayer(layer) for layer in self.modules() if isinstance(layer, Layer))

    def forward(self, texts: Texts) -> torch.Tensor:
        return self.output(self.read(texts))


def speed(trial: Trial) -> None:
    untrained = DeepCrowdFeatures.fit(trial.kb, without_labels(trial.labelled), trial.settings)
    examples = untrained.examples(trial.kb, [document for document in trial.labelled if fold_of(document)])
    start = untrained.networks[0]
    regression, tuning, device = Regression(start, examples), FineTuning(examples), start.table.device

    def fit(network: Dcnn) -> Dcnn:
        torch.manual_seed(trial.settings.seed)
        list(train(network, regression, 1, REGRESSION_STEPS))
        list(train(network, tuning, EPOCHS, FINE_TUNING_STEPS))
        return network

    def fit_plainly(network: Dcnn) -> Dcnn:
        """Eager, and in float32."""
        precision = mock.patch("learning.linking.dcnn_training.mixed_precision", nullcontext)
        with mock.patch.object(steps, "FIXED_SHAPES", set()), precision:
            return fit(network)

    def quality(network: Dcnn) -> str:
        return f"in-KB {cosine_accuracy(trial, replace(untrained, networks=[network, network]))}"

    compare_training(
        device, quality, plain=lambda: fit_plainly(PlainDcnn(start)), ours=lambda: fit(copy.deepcopy(start))
    )
    compare_with_cpu(
        fit(copy.deepcopy(start)),
        lambda dcnn: encode(dcnn, Texts(*(t.to(dcnn.table.device) for t in tuning.mentions))),
    )


if __name__ == "__main__":
    run(__doc__, score, table, parts, speed)
