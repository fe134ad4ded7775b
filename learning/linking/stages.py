"""What the two rankers of `best` are given.

The first corrects each mention's scores alone. The second adds what the other names then seem to mean.
"""

import json

import numpy as np

from learning.linking import general
from learning.linking.case import Case
from learning.linking.features import mention_features
from learning.linking.options import Columns
from learning.linking.ranker import Inputs, stacked
from learning.linking.settings import Settings

# What other documents' labels count for before the ranker has learnt better.
MEMORY_WEIGHTS = {"name_share": 2.0, "name_votes": 0.5, "similar_share": 1.0}
FADING_VOTES = 2000  # at which they count half, and the ranker can tell for itself
SEED_WEIGHT = 0.7


class Stages:
    """The rankers' inputs for one case. `folds` is by document."""

    def __init__(self, case: Case, settings: Settings, folds: np.ndarray) -> None:
        self.case, self.folds = case, folds[case.corpus.document]
        self.weights = general.general_weights(bool(settings.encoder))
        self.shared = mention_features(case.corpus, case.options)
        names = [*case.columns, *case.learnt, *self.shared]
        self.recipe = json.dumps([settings.encoder, case.cues.contexts.shape[1], settings.seed, names])

    def alone(self) -> Inputs:
        case = self.case
        remembered = general.weigh(case.learnt, MEMORY_WEIGHTS) / (1 + len(case.memory.votes) / FADING_VOTES)
        base = case.options.log_softmax(case.general + remembered)
        own, shared = stacked(case.columns | case.learnt), stacked(self.shared)
        return Inputs(case.options, base, own, shared, case.cues, self.folds)

    def together(self, alone: np.ndarray, with_seeds: np.ndarray | int) -> Inputs:
        """`with_seeds` is (mentions,): 1 where the mention's labels inform the other names."""
        case, corpus, options = self.case, self.case.corpus, self.case.options
        with_seeds = with_seeds * (np.bincount(corpus.usage, corpus.labelled) > 0)[corpus.usage]
        belief = np.exp(alone)
        repeated = self._repeated(belief)
        if with_seeds.any():
            evidence = options.likelihood(corpus.usage_evidence[corpus.usage])
            belief = options.runs.normalise(np.where(with_seeds[options.mention], evidence, 1) * belief)
        coherence = case.coherence.features(belief)
        change = {name: values - case.columns[name] for name, values in coherence.items()}
        shift = general.weigh(change, self.weights) * options.listed
        # The shift moves belief between the candidates; whether any is right is the ranker's to learn.
        mean = options.runs.spread(
            options.runs.sum(shift * options.runs.normalise(np.exp(alone) * options.listed + 1e-30))
        )
        base = options.log_softmax(alone + SEED_WEIGHT * (shift - mean) * options.listed)
        others = (
            np.bincount(corpus.scope, with_seeds)[corpus.scope]
            - np.bincount(corpus.voice, with_seeds)[corpus.voice]
        )
        seeded = options.runs.spread(others / np.bincount(corpus.scope)[corpus.scope])
        columns = coherence | {"shift": shift / 2, "alone": alone / 4} | repeated
        shared = stacked(self.shared | {"seeded": seeded})
        return Inputs(options, base, stacked(columns), shared, None, self.folds)

    def _repeated(self, belief: np.ndarray) -> Columns:
        """What the name's other mentions in the document seem to mean. Their labels have no part in it."""
        corpus, options = self.case.corpus, self.case.options
        total = options.read(corpus.by_usage @ options.matrix(belief), corpus.usage)
        others = options.runs.spread(np.bincount(corpus.usage)[corpus.usage] - 1)
        mean = (total - belief).clip(0) / np.maximum(others, 1)
        return {"repeated": mean, "repeated_odds": np.log((mean + 0.01) / (belief + 0.01)) * (others > 0) / 2}
