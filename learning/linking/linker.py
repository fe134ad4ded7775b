"""The one way in to all linkers: train a run, then link and relate with it.

Models are imported where they are first needed, so that the methods that need none start quickly.
"""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from annotation.errors import InputError
from annotation.records import NIL, Distribution, Document, Mention, Progress, no_progress, part_of
from learning.linking.knowledge import KnowledgeBase
from learning.linking.settings import LINK_METHODS, RELATE_METHODS, Settings

if TYPE_CHECKING:
    from annotation.search import NameIndex
    from learning.linking.best import Best
    from learning.linking.boosting import DeclClassifier
    from learning.linking.decl import DeepCrowdFeatures
    from learning.linking.dsrm import Dsrm
    from learning.linking.relatedness import Measure
    from learning.linking.survey import Sources

RUN_FILE, SURVEY_FILE, BEST = "run.json", "survey.safetensors", "best"

Suggestions = list[list[Distribution]]  # by document, then by mention


@dataclass
class Trained:
    suggestions: Suggestions
    metrics: dict[str, float | int | str | None]
    accepted: bool
    reason: str  # one sentence: why the run goes live, or does not


def train(
    kb: KnowledgeBase,
    index: "NameIndex",
    documents: list[Document],
    settings: Settings,
    folder: Path,
    previous: Path | None,
    progress: Progress,
) -> Trained:
    """Write a run into `folder`, starting from the run in `previous`, and judge it against that one."""
    from learning.linking import holdout, parts
    from learning.linking.best import Best
    from learning.linking.case import examine
    from learning.linking.device import choose_device
    from learning.linking.encoder import Encoder
    from learning.linking.lexicon import Lexicon
    from learning.linking.memory import Memory
    from learning.linking.survey import Sources

    folder.mkdir(parents=True, exist_ok=True)
    encoder = Encoder(settings, part_of(progress, 0.5, 0.8))
    progress("Loading the encoder", 0)
    dimensions = encoder.dimensions  # if its download fails, fail before the long steps
    dsrm = parts.fit_dsrm(kb, settings, folder, previous, part_of(progress, 0, 0.2))
    deep = parts.fit_dcnn(kb, documents, settings, folder, previous, part_of(progress, 0.2, 0.5))
    best = Best({}, "", Memory([], {}), set())
    suggestions: Suggestions = [[] for _ in documents]
    sources = Sources(Lexicon(kb), index, encoder, dsrm)
    if not previous:
        sources.atlas.encode()
    if any(document.mentions for document in documents):
        progress("Finding candidates", 0.5)
        case = examine(sources, deep, documents, None, previous / SURVEY_FILE if previous else None)
        case.survey.save(folder / SURVEY_FILE)
        progress("Training the ranker", 0.8)
        best, probabilities = Best.fit(case, settings, Best.load(previous / BEST) if previous else None)
        suggestions = case.suggestions(probabilities)
    best.save(folder / BEST)
    progress("Checking on held-out documents", 0.95)
    verdict = holdout.judge(documents, holdout.keep(documents, suggestions, folder), previous)
    metrics: dict[str, float | int | str | None] = {
        "labels": verdict.labels,
        "held_out_accuracy": verdict.accuracy,
        "previous_accuracy": verdict.previous_accuracy,
        "warm_start": best.warm,
        "device": choose_device(settings.device).type,
        "documents": len(documents),
        "mentions": sum(map(len, suggestions)),
        "entities": len(kb),
        "encoder": settings.encoder,
        "encoder_identity": encoder.identity,
        "encoder_dimensions": dimensions,
        "seed": settings.seed,
    }
    (folder / RUN_FILE).write_text(json.dumps(metrics))
    return Trained(suggestions, metrics, verdict.accepted, verdict.reason)


def _summary(folder: Path) -> dict[str, Any]:
    return json.loads((folder / RUN_FILE).read_text())


def _by_prior(mention: Mention) -> Distribution:
    """NIL only where there is no candidate."""
    candidates = sorted(mention.candidates or (), key=lambda candidate: -candidate.prior)
    total = max(1, sum(candidate.prior for candidate in candidates))
    return {candidate.id: candidate.prior / total for candidate in candidates} | {NIL: float(not candidates)}


def _require(method: str, methods: Sequence[str]) -> None:
    if method not in methods:
        raise InputError(f"There is no method {method!r}. Choose from {', '.join(methods)}.")


class Linker:
    """Serves the run in `folder`. `corpus` gives the project's documents to a method not yet fitted."""

    def __init__(
        self,
        kb: KnowledgeBase,
        index: "NameIndex",
        settings: Settings,
        folder: Path,
        corpus: Callable[[], list[Document]],
    ) -> None:
        self.kb, self.index, self.folder, self.corpus = kb, index, folder, corpus
        # A run keeps to the encoder that it was trained with.
        self.settings = replace(settings, encoder=_summary(folder)["encoder"])
        self._measures: dict[str, Measure] = {}

    def suggest(
        self, documents: Sequence[Document], method: str = "best", progress: Progress = no_progress
    ) -> Suggestions:
        """With `best`, a mention's labels inform the other names of its document, and never its own."""
        _require(method, LINK_METHODS)
        if method == "prior":
            return [[_by_prior(mention) for mention in document.mentions or ()] for document in documents]
        if method == "best":
            return self._best(documents, progress)
        if method in ("tfidf", "decl"):
            return self._classifier(method, progress).suggest(self.kb, documents)
        from learning.linking.graph import link_collectively

        return link_collectively(self.kb, documents, self._measure(method))

    def relate(self, pairs: Sequence[tuple[str, str]], method: str = "best") -> np.ndarray:
        """(pairs,) Higher is more related."""
        _require(method, RELATE_METHODS)
        try:
            rows = np.array([(self.kb.rows[a], self.kb.rows[b]) for a, b in pairs], np.int64).reshape(-1, 2)
        except KeyError as error:
            raise InputError(f"The entity {error} is not in the knowledge base.") from error
        return self._measure(method).pairs(*rows.T)

    def _best(self, documents: Sequence[Document], progress: Progress) -> Suggestions:
        from learning.linking.case import examine

        if not any(document.mentions for document in documents):
            return [[] for _ in documents]
        sources, best = self._sources, self._ranker
        sources.encoder.progress = progress
        case = examine(sources, self._dcnn, documents, best.memory)
        return case.suggestions(best.probabilities(case, self.settings))

    @cached_property
    def _sources(self) -> "Sources":
        from learning.linking.encoder import Encoder
        from learning.linking.lexicon import Lexicon
        from learning.linking.parts import load_dsrm
        from learning.linking.survey import Sources

        encoder = Encoder(self.settings)
        if encoder.identity != _summary(self.folder)["encoder_identity"]:
            raise InputError(
                f"The encoder in {encoder.name!r} has changed or gone since the live run was trained. "
                "Put it back, or train again."
            )
        return Sources(Lexicon(self.kb), self.index, encoder, load_dsrm(self.kb, self.settings, self.folder))

    @cached_property
    def _ranker(self) -> "Best":
        from learning.linking.best import Best

        return Best.load(self.folder / BEST)

    @cached_property
    def _dsrm(self) -> "Dsrm":
        from learning.linking.parts import linked_dsrm

        return linked_dsrm(self.kb, self.corpus, self.settings, self.folder)

    @cached_property
    def _dcnn(self) -> "DeepCrowdFeatures | None":
        from learning.linking.parts import load_dcnn

        return load_dcnn(self.settings, self.folder)

    def _measure(self, method: str) -> "Measure":
        from learning.linking.relatedness import measure

        if method not in self._measures:
            self._measures[method] = measure(
                method, self.kb, self._dsrm if method in ("best", "dsrm") else None
            )
        return self._measures[method]

    def _classifier(self, method: str, progress: Progress) -> "DeclClassifier":
        from learning.linking.boosting import DeclClassifier
        from learning.linking.made_once import made_once

        deep = self._dcnn if method == "decl" else None
        if method == "decl" and not deep:
            raise InputError(
                "The decl method learns from labels, and the live run had none. "
                "Collect answers, or load documents with gold labels, then train."
            )

        def fit(target: Path) -> None:
            DeclClassifier.fit(self.kb, self.corpus(), deep, self.settings, progress).save(target)

        return DeclClassifier.load(made_once(self.folder / method, fit), deep)
