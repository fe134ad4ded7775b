"""A learnt correction to given scores, cross-fitted: no document is scored by a model that saw its labels."""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from annotation.consensus.table import Runs
from learning.linking.cues import BUCKETS, NOTHING, Cues
from learning.linking.device import mixed_precision
from learning.linking.options import Columns, Options, fit_weights

FOLDS = 4
HIDDEN = 48
RANK = 16
BATCH_MENTIONS = 256
SCORED_MENTIONS = 2048  # at a time
EPOCHS, WARM_EPOCHS = 6, 3
FEWEST_STEPS = 100
LEARNING_RATE = 0.007
# Precisions of the normal priors on the weights. They are what makes a few labels move little.
PRECISIONS = {"linear": 10, "hidden": 8, "offset": 1, "output": 8}
PRECISIONS |= {"context": 15, "profile": 5, "surroundings": 20, "traits": 12}
TRUST_PRECISION = 1.0
MEANS = ("mean context", "mean profile")
GIVEN_FEATURES = 3  # that `_features` makes of the base scores
UNSEEN = -1  # the fold of a document that no model was fitted on
MASKED = -1e4


@dataclass
class Inputs:
    options: Options
    base: np.ndarray  # (options,) the scores to correct
    own: np.ndarray  # (options, features) from `stacked`
    shared: np.ndarray  # the same, for features in which a mention's candidates do not differ
    cues: Cues | None
    folds: np.ndarray  # (mentions,)


def stacked(columns: Columns) -> np.ndarray:
    return np.stack([*columns.values()], axis=1, dtype=np.float16, casting="unsafe")


class Batch(NamedTuple):
    rows: np.ndarray  # (options,) of the inputs
    features: Tensor  # (options, features)
    mention: Tensor  # (options,) places among the batch's mentions
    grid: Tensor  # (mentions, most options) each mention's options, padded with 0
    folds: Tensor  # (mentions,)
    cues: tuple[Tensor, ...]  # as in `Cues`, then each option's place among the profiles


def _features(inputs: Inputs, rows: np.ndarray, runs: Runs) -> Tensor:
    """(rows, features) Each column, and how it compares with the mention's likely candidates."""
    own, shared = (torch.from_numpy(table[rows]).float() for table in (inputs.own, inputs.shared))
    base, listed = inputs.base[rows], inputs.options.listed[rows]
    belief = np.exp(base)
    share = belief * listed / runs.spread(runs.sum(belief * listed) + 1e-6)
    given = [np.maximum(base, -12) / 4, belief, runs.spread(runs.max(belief)), share, listed]
    scores, shares, marks = torch.from_numpy(np.array(given, np.float32)).T.split([GIVEN_FEATURES, 1, 1], 1)
    mention = torch.from_numpy(runs.spread(np.arange(len(runs.lengths))))
    likely = torch.zeros(len(runs.lengths), own.shape[1]).index_add_(0, mention, own * shares)
    return torch.cat([own, own * marks - likely.index_select(0, mention), shared, scores], 1)


def _batch(inputs: Inputs, mentions: np.ndarray, device: torch.device) -> Batch:
    def tensors(*arrays: np.ndarray) -> tuple[Tensor, ...]:
        return tuple(torch.from_numpy(array).to(device) for array in arrays)

    options, cues = inputs.options, inputs.cues
    runs = Runs(options.runs.lengths[mentions])
    rows = runs.count_from(options.runs.starts[mentions])
    grid = np.zeros((len(mentions), runs.lengths.max()), np.int64)
    grid[np.arange(grid.shape[1]) < runs.lengths[:, None]] = np.arange(len(rows))
    features, mention, cells, folds = tensors(
        _features(inputs, rows, runs).numpy(),
        runs.spread(np.arange(len(mentions))),
        grid,
        inputs.folds[mentions],
    )
    if not cues:
        return Batch(rows, features, mention, cells, folds, ())
    entities, entity = np.unique(options.place[rows], return_inverse=True)
    described = (
        cues.contexts[mentions],
        cues.profiles[entities],
        cues.surroundings[mentions],
        cues.traits[rows],
    )
    return Batch(rows, features, mention, cells, folds, tensors(*described, entity))


class Ranker(nn.Module):
    """For each fold: a linear term, a hidden layer, and a low-rank match of the context with the entity."""

    def __init__(self, weights: dict[str, Tensor]) -> None:
        super().__init__()
        self.trust = weights["trust"].item()  # the share of the correction that held up on held-out folds
        self.means = {name: weights[name] for name in MEANS if name in weights}
        self.weights = nn.ParameterDict(
            {name: weights[name].clone() for name in PRECISIONS if name in weights}
        )

    @classmethod
    def untrained(cls, inputs: Inputs, seed: int) -> Self:
        generator = torch.Generator().manual_seed(seed)
        features = 2 * inputs.own.shape[1] + inputs.shared.shape[1] + GIVEN_FEATURES

        def random(rows: int, columns: int, scale: float) -> Tensor:
            return scale * torch.randn(rows, columns, generator=generator).repeat(1, FOLDS)

        weights = {
            "linear": torch.zeros(features, FOLDS),
            "hidden": random(features, HIDDEN, features**-0.5),
            "offset": torch.zeros(FOLDS * HIDDEN),
            "output": torch.zeros(FOLDS * HIDDEN),
            "trust": torch.tensor(0.0),
        }
        if cues := inputs.cues:
            for name, vectors in zip(MEANS, (cues.contexts, cues.profiles), strict=True):
                weights[name] = torch.from_numpy(vectors.mean(axis=0))
            weights["context"] = random(cues.contexts.shape[1], RANK, 0.05)
            weights["profile"] = random(cues.profiles.shape[1], RANK, 0.05)
            weights["surroundings"] = random(BUCKETS, RANK, 0.02)
            weights["traits"] = random(BUCKETS, RANK, 0.02)
        return cls(weights)

    def tensors(self) -> dict[str, Tensor]:
        weights = {name: weight.detach().cpu() for name, weight in self.weights.items()}
        return weights | self.means | {"trust": torch.tensor(self.trust)}

    def forward(self, batch: Batch) -> Tensor:
        """(options, FOLDS)"""
        w = self.weights
        with mixed_precision(batch.features.device):
            hidden = torch.addmm(w["offset"], batch.features, w["hidden"]).relu()
            by_fold = torch.block_diag(*w["output"].view(FOLDS, 1, HIDDEN)).T
            scores = (hidden @ by_fold).float() + batch.features @ w["linear"]
            return scores + self._match(batch) if batch.cues else scores

    def _match(self, batch: Batch) -> Tensor:
        def bag(buckets: Tensor, name: str) -> Tensor:
            return functional.embedding_bag(buckets, w[name], mode="sum", padding_idx=NOTHING)

        w = self.weights
        contexts, profiles, surroundings, traits, entity = batch.cues
        mean_context, mean_profile = (self.means[name].to(contexts.device) for name in MEANS)
        mentions = (contexts - mean_context) @ w["context"] + bag(surroundings, "surroundings")
        candidates = ((profiles - mean_profile) @ w["profile"]).index_select(0, entity) + bag(
            traits, "traits"
        )
        return (mentions.index_select(0, batch.mention) * candidates).view(-1, FOLDS, RANK).sum(2)

    def fit(
        self,
        inputs: Inputs,
        likelihood: np.ndarray,
        labelled: np.ndarray,
        seed: int,
        device: torch.device,
        caution: float = 1,
    ) -> np.ndarray:
        """Maximise the labels' marginal likelihood, and return `scores`.

        `labelled` lists mentions, and `caution` multiplies the priors' precisions.
        """
        generator = np.random.default_rng(seed)
        parts = np.array_split(generator.permutation(labelled), math.ceil(len(labelled) / BATCH_MENTIONS))
        batches = [_batch(inputs, part, device) for part in parts]
        targets = [_targets(inputs, likelihood, batch) for batch in batches]
        steps = max(FEWEST_STEPS, (WARM_EPOCHS if self.trust else EPOCHS) * len(batches))
        groups = [
            {"params": [weight], "weight_decay": caution * PRECISIONS[name] / len(labelled)}
            for name, weight in self.to(device).weights.items()
        ]
        optimiser = torch.optim.Adam(groups, LEARNING_RATE, fused=True)
        schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0, steps)
        for step in range(steps):
            optimiser.zero_grad()
            batch = batches[step % len(batches)]
            _loss(self(batch), batch, *targets[step % len(batches)]).backward()
            optimiser.step()
            schedule.step()
        correction = self._correction(inputs, device)
        runs = inputs.options.runs
        trust = fit_weights(runs, inputs.base, correction[:, None], likelihood, TRUST_PRECISION)
        self.trust = max(0.0, trust.item())
        return inputs.options.log_softmax(inputs.base + self.trust * correction)

    def scores(self, inputs: Inputs, device: torch.device) -> np.ndarray:
        """(options,) Log-probabilities."""
        return inputs.options.log_softmax(inputs.base + self.trust * self._correction(inputs, device))

    @torch.no_grad()
    def _correction(self, inputs: Inputs, device: torch.device) -> np.ndarray:
        """(options,) By the model that left the document out; by the mean of all for an unseen one."""
        mentions, parts = np.arange(len(inputs.folds)), []
        for start in range(0, len(mentions), SCORED_MENTIONS):
            batch = _batch(inputs, mentions[start : start + SCORED_MENTIONS], device)
            by_fold, folds = self.to(device)(batch), batch.folds[batch.mention, None]
            parts.append(
                torch.where(folds == UNSEEN, by_fold.mean(1, True), by_fold.gather(1, folds.clamp(0)))
            )
        return torch.cat(parts).cpu().numpy()[:, 0]


def _targets(inputs: Inputs, likelihood: np.ndarray, batch: Batch) -> tuple[Tensor, Tensor]:
    """The base scores and the log-likelihoods, both (mentions, most options, 1), with the padding masked."""
    both = np.array([inputs.base[batch.rows], np.log(likelihood[batch.rows] + 1e-30)], np.float32)
    base, evidence = torch.from_numpy(both).to(batch.grid.device)[:, batch.grid, None]
    base[:, 1:][batch.grid[:, 1:] == 0] = MASKED
    return base, evidence


def _loss(correction: Tensor, batch: Batch, base: Tensor, evidence: Tensor) -> Tensor:
    """-log sum_t p(t) * likelihood(t), for each fold's model over the mentions of the other folds."""
    scores = base + correction.index_select(0, batch.grid.view(-1)).view(*batch.grid.shape, FOLDS)
    losses = scores.logsumexp(1) - (scores + evidence).logsumexp(1)  # (mentions, FOLDS)
    may_see = batch.folds[:, None] != torch.arange(FOLDS, device=losses.device)
    return (losses * may_see).sum() / len(losses)
