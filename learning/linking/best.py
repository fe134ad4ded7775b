"""The `best` linker: the general scorer, then two learnt corrections. See docs/models.md."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import safetensors.numpy
from safetensors.torch import load_file, save_file

from learning.linking.case import Case
from learning.linking.device import choose_device
from learning.linking.memory import Memory
from learning.linking.ranker import FOLDS, UNSEEN, Inputs, Ranker
from learning.linking.settings import Settings
from learning.linking.stages import Stages

STAGES = ("alone", "together")
SOFTENING = 0.95  # new documents are less like the labelled ones than those are like each other
SUMMARY_FILE, CONTEXTS_FILE = "best.json", "contexts.safetensors"


@dataclass
class Best:
    rankers: dict[str, Ranker]  # by stage; none without labels
    recipe: str  # the features that the rankers were fitted on
    memory: Memory
    seen: set[str]  # the fingerprints of the documents that had labels
    warm: bool = False  # whether its rankers started from the last run's

    @classmethod
    def fit(cls, case: Case, settings: Settings, previous: "Best | None") -> tuple[Self, np.ndarray]:
        """The linker, and the (options,) probabilities that it gives the case."""
        corpus, device = case.corpus, choose_device(settings.device)
        labelled = np.flatnonzero(corpus.labelled)
        best = cls({}, "", case.memory, {corpus.fingerprints[at] for at in corpus.document[labelled]})
        if not len(labelled):
            return best, best.probabilities(case, settings)
        stages = Stages(case, settings, best._folds(case))
        likelihood = case.options.likelihood(corpus.evidence)
        best.recipe = stages.recipe
        warm = previous.rankers if previous and previous.recipe == best.recipe else {}
        best.warm = bool(warm)

        def fitted(stage: str, inputs: Inputs) -> np.ndarray:
            ranker = best.rankers[stage] = warm.get(stage) or Ranker.untrained(inputs, settings.seed)
            return ranker.fit(inputs, likelihood, labelled, settings.seed, device)

        alone = fitted("alone", stages.alone())
        # Documents to be linked later have no labels, so half of these go without their seeds while fitting.
        with_seeds = np.array([int(mark, 16) // FOLDS % 2 for mark in corpus.fingerprints])[corpus.document]
        fitted("together", stages.together(alone, with_seeds))
        return best, np.exp(best.rankers["together"].scores(stages.together(alone, 1), device))

    def probabilities(self, case: Case, settings: Settings) -> np.ndarray:
        """(options,)"""
        stages = Stages(case, settings, self._folds(case))

        def corrected(stage: str, inputs: Inputs) -> np.ndarray:
            if self.recipe != stages.recipe:
                return inputs.base
            return self.rankers[stage].scores(inputs, choose_device(settings.device))

        scores = corrected("together", stages.together(corrected("alone", stages.alone()), 1))
        return case.options.runs.softmax(scores * (SOFTENING if self.rankers else 1))

    def _folds(self, case: Case) -> np.ndarray:
        marks = case.corpus.fingerprints
        return np.array([int(mark, 16) % FOLDS if mark in self.seen else UNSEEN for mark in marks])

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        for stage, ranker in self.rankers.items():
            save_file(ranker.tensors(), folder / f"{stage}.safetensors")
        if self.memory.votes:
            safetensors.numpy.save_file(self.memory.contexts, folder / CONTEXTS_FILE)
        summary = {"recipe": self.recipe, "votes": self.memory.votes, "seen": sorted(self.seen)}
        (folder / SUMMARY_FILE).write_text(json.dumps(summary))

    @classmethod
    def load(cls, folder: Path) -> Self:
        summary = json.loads((folder / SUMMARY_FILE).read_text())
        rankers = {
            stage: Ranker(load_file(folder / f"{stage}.safetensors")) for stage in STAGES if summary["recipe"]
        }
        contexts = folder / CONTEXTS_FILE
        votes = list(map(tuple, summary["votes"]))
        memory = Memory(votes, safetensors.numpy.load_file(contexts) if contexts.exists() else {})
        return cls(rankers, summary["recipe"], memory, set(summary["seen"]))
