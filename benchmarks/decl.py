"""Measures DeCL on a pack: `python -m benchmarks.decl COMMAND PACK`. Accuracies are in per cent.

score  tfidf and decl, trained on one split and scored on another, with CPU seconds
table  the paper's table 3, on the training split's documents
parts  the DCNN's cosine alone, with one part of the method changed at a time
speed  the training step against a plain float32 version
"""

import argparse
import random
import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import fmean, median
from typing import TypeVar

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from annotation.records import NIL, Document
from benchmarks.packs import read_pack, without_labels
from learning.crowd.decl import fit_crowd_features
from learning.linking.boosting import DeclClassifier
from learning.linking.dcnn import Dcnn, Layer
from learning.linking.dcnn_texts import Texts
from learning.linking.dcnn_training import BATCH, FineTuning, Regression, train
from learning.linking.decl import (
    EPOCHS,
    FINE_TUNING_STEPS,
    REGRESSION_STEPS,
    DeepCrowdFeatures,
    fold_of,
    mentions_of,
)
from learning.linking.knowledge import KnowledgeBase
from learning.linking.settings import Settings
from learning.linking.word_vectors import WORD_DIMENSIONS

TRAINING_TENTHS = (9, 8, 7, 5)
DIMENSIONS = (5, 300)
TIMED_STEPS = 20
Result = TypeVar("Result")


def timed(name: str, work: Callable[[], Result]) -> Result:
    start = time.process_time()
    result = work()
    print(f"{name}: {time.process_time() - start:.1f} CPU s")
    return result


def per_cent(right: Iterable[bool]) -> str:
    return f"{100 * fmean(right):.1f}"


def classifier_accuracy(
    kb: KnowledgeBase, classifier: DeclClassifier, test: list[Document]
) -> tuple[str, str]:
    """In-KB (the best entity, where the truth is in the KB) and overall (NIL is an answer too)."""
    rankings = [list(found) for row in classifier.suggest(kb, without_labels(test)) for found in row]
    pairs = list(zip(rankings, (mention.gold for mention in mentions_of(test)), strict=True))
    in_kb = per_cent([e for e in ranking if e != NIL][:1] == [gold] for ranking, gold in pairs if gold)
    return in_kb, per_cent(ranking[0] == gold for ranking, gold in pairs)


def cosine_accuracy(kb: KnowledgeBase, deep: DeepCrowdFeatures, test: list[Document]) -> str:
    cosines = [row for rows in deep.similarities(kb, without_labels(test)) for row in rows]
    return per_cent(
        bool(mention.candidates and mention.candidates[row.argmax()].id == mention.gold)
        for mention, row in zip(mentions_of(test), cosines, strict=True)
        if mention.gold
    )


def score(kb: KnowledgeBase, labelled: list[Document], test: list[Document], settings: Settings) -> None:
    deep = timed("first fit", lambda: DeepCrowdFeatures.fit(kb, labelled, settings))
    timed("refit", lambda: DeepCrowdFeatures.fit(kb, labelled, settings, deep))
    timed(f"similarities of {len(mentions_of(labelled))} mentions", lambda: deep.similarities(kb, labelled))
    firsts = (bool(m.candidates and m.candidates[0].id == m.gold) for m in mentions_of(test) if m.gold)
    print(f"first candidate: in-KB {per_cent(firsts)}\ncosine: in-KB {cosine_accuracy(kb, deep, test)}")
    for name, features in (("tfidf", None), ("decl", deep)):
        classifier = timed(f"{name} fit", partial(DeclClassifier.fit, kb, labelled, features, settings))
        print("{}: in-KB {}, overall {}".format(name, *classifier_accuracy(kb, classifier, test)))


def table(kb: KnowledgeBase, labelled: list[Document], _: list[Document], settings: Settings) -> None:
    documents = random.Random(settings.seed).sample(labelled, len(labelled))
    cuts = [len(documents) * tenths // 10 for tenths in TRAINING_TENTHS]
    print("in-KB / overall", *(f"{tenths}:{10 - tenths}" for tenths in TRAINING_TENTHS), sep=" | ")
    for dimensions in (None, *DIMENSIONS):
        cells = []
        for cut in cuts:
            deep = None
            if dimensions:
                deep = DeepCrowdFeatures.fit(
                    kb, documents[:cut], replace(settings, crowd_dimensions=dimensions)
                )
            classifier = DeclClassifier.fit(kb, documents[:cut], deep, settings)
            cells.append(" / ".join(classifier_accuracy(kb, classifier, documents[cut:])))
        print(f"tf-idf + DCF, d = {dimensions}" if dimensions else "tf-idf", *cells, sep=" | ", flush=True)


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


def parts(kb: KnowledgeBase, labelled: list[Document], test: list[Document], settings: Settings) -> None:
    """One fold's network stands for both, which halves the time."""
    untrained = DeepCrowdFeatures.fit(kb, without_labels(labelled), settings)
    documents = [document for document in labelled if fold_of(document)]
    examples = untrained.examples(kb, documents)
    start, dimensions = untrained.networks[0], settings.crowd_dimensions
    anchored, unanchored, fine_tuning = (
        Regression(start, examples),
        Regression(start, examples),
        FineTuning(examples),
    )
    crowd = fit_crowd_features(examples.mentions, dimensions)
    unanchored.targets.copy_(torch.from_numpy(np.concatenate([crowd.mentions, crowd.entities])))
    regress, tune = (anchored, 1, REGRESSION_STEPS), (fine_tuning, EPOCHS, FINE_TUNING_STEPS)
    variants: dict[str, tuple[type[Dcnn], list[tuple[Regression | FineTuning, int, int]]]] = {
        "no training": (Dcnn, []),
        "regression alone, no anchors": (Dcnn, [(unanchored, EPOCHS, 10 * REGRESSION_STEPS)]),
        "regression alone": (Dcnn, [(anchored, EPOCHS, 10 * REGRESSION_STEPS)]),
        "fine-tuning alone": (Dcnn, [tune]),
        "both": (Dcnn, [regress, tune]),
        "both, without the layers": (WithoutLayers, [regress, tune]),
        "both, without the sums": (WithoutSums, [regress, tune]),
    }
    for name, (kind, stages) in variants.items():
        torch.manual_seed(settings.seed)
        network = kind(start.table, dimensions).to(start.table.device)
        for stage in stages:
            list(train(network, *stage))
        print(
            name,
            cosine_accuracy(kb, replace(untrained, networks=[network, network]), test),
            sep=" | ",
            flush=True,
        )


class PlainLayer(nn.Module):
    """The same arithmetic as `Layer`, with the calls that one would try first."""

    def __init__(self, layer: Layer) -> None:
        super().__init__()
        self.convolution = layer.convolve_and_fold

    def forward(self, values: torch.Tensor, k: int) -> torch.Tensor:
        weight, bias, groups = (
            self.convolution.weight[:, :, 0],
            self.convolution.bias,
            self.convolution.groups,
        )
        values = functional.conv1d(values, weight, bias, padding=weight.shape[2] - 1, groups=groups)
        return values.gather(2, values.topk(k).indices.sort().values).tanh()


class PlainDcnn(Dcnn):
    """float32 throughout, and every text padded to the full window."""

    def __init__(self, table: torch.Tensor, dimensions: int) -> None:
        super().__init__(table, dimensions)
        self.layers = nn.ModuleList(PlainLayer(layer) for layer in self.modules() if isinstance(layer, Layer))

    def forward(self, texts: Texts) -> torch.Tensor:
        return self.output(self.read(texts))


def speed(kb: KnowledgeBase, labelled: list[Document], _: list[Document], settings: Settings) -> None:
    untrained = DeepCrowdFeatures.fit(kb, without_labels(labelled), settings)
    task, words = FineTuning(untrained.examples(kb, labelled)), untrained.networks[0].table

    def now() -> float:
        if words.is_cuda:
            torch.cuda.synchronize()
            return time.perf_counter()
        return time.process_time()

    for kind in (PlainDcnn, Dcnn):
        network = kind(words, settings.crowd_dimensions).to(words.device)
        steps = np.diff([now() for _ in train(network, task, TIMED_STEPS, TIMED_STEPS + 1)])
        print(f"{kind.__name__} on {words.device}: {1000 * median(steps):.0f} ms for {BATCH} mentions")


def main() -> None:
    commands = {command.__name__: command for command in (score, table, parts, speed)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("command", choices=commands)
    parser.add_argument("pack", type=Path)
    parser.add_argument("--train", default="train")
    parser.add_argument("--test", default="dev")
    parser.add_argument("--device", default="auto", choices=["auto", "cpu", "cuda"])
    args = parser.parse_args()
    pack = read_pack(args.pack, args.train, args.test)
    settings = Settings(cache=Path(pack.scratch.name), device=args.device)
    commands[args.command](pack.kb, pack.splits[args.train], pack.splits[args.test], settings)


if __name__ == "__main__":
    main()
