"""Fits DSRM's network to pairs of related entities (section 3.2)."""

import math
from collections.abc import Iterator

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn import functional

from learning.linking.device import mixed_precision
from learning.linking.dsrm_network import Bags, Features, Network
from learning.linking.dsrm_pairs import Pairs

BATCH = 512  # pairs
STEPS = 200
FEWEST_EPOCHS, MOST_EPOCHS = 0.25, 4  # an epoch has each pair in both of its orders
ROUND = 50  # steps between two choices of γ
GAMMAS = (5.0, 7.0, 10.0, 14.0, 20.0)
FIRST_GAMMA = 10.0
MOST_HELD_OUT = 2048  # pairs that γ is chosen on
FEWEST_HELD_OUT = 50
DROPOUT = 0.4
TABLE_RATE = 0.05
LAYER_RATE = 3e-4
PADDING = 128  # torch builds and keeps a bfloat16 kernel for every shape that it meets
EXCLUDED = -1e4  # a logit that the softmax ignores


def full_steps(pairs: Pairs) -> int:
    epoch = len(pairs) / BATCH
    return math.ceil(min(max(STEPS, FEWEST_EPOCHS * epoch), MOST_EPOCHS * epoch))


def pair_loss(vectors: Tensor, examples: Tensor, gamma: float, batch_weight: float) -> Tensor:
    """-log P(related | entity), against the pair's own rivals and against the rest of the batch.

    `examples` is (pairs, 2 + negatives) entity rows, and `vectors` has their vectors in a third dimension.
    """
    entity, related = examples[:, :1], examples[:, 1:2]
    scaled = gamma * vectors[:, 0]

    own = (scaled[:, None] * vectors[:, 1:]).sum(-1)  # (pairs, 1 + negatives)
    no_rival = (examples[:, 1:] == related) | (examples[:, 1:] == entity)
    no_rival[:, 0] = False
    own_loss = -own.masked_fill(no_rival, EXCLUDED).log_softmax(1)[:, 0].mean()

    batch = (scaled @ vectors[:, 1].T).float()  # (pairs, pairs)
    no_rival = ((related == related.T) | (entity == related.T)).fill_diagonal_(False)
    batch_loss = -batch.masked_fill(no_rival, EXCLUDED).log_softmax(1).diagonal().mean()
    return own_loss + batch_weight * batch_loss


class Trainer:
    """Adam for the dense layers. Adagrad for the table, by rows, so that a step pays only for its own."""

    def __init__(
        self, network: Network, features: sparse.csr_array, pairs: Pairs, gamma: float, seed: int
    ) -> None:
        self.network = network
        self.pairs = pairs
        self.gamma = gamma
        self.device = network.table.device
        self.features = Features(features, network)
        self.optimiser = torch.optim.Adam(network.parameters(), LAYER_RATE, fused=True)
        self.squared_gradients = torch.full((len(network.table),), 1e-16, device=self.device)
        self.random = np.random.default_rng(seed)
        self.dropout = torch.Generator(self.device).manual_seed(seed)

    def fit(self, steps: int) -> Iterator[float]:
        """Take steps at a rate that falls to zero in the second half, and yield the share done after each."""
        chosen = self.pairs.draw(steps * BATCH, self.random)
        held_out = self.examples(self.random.permutation(np.flatnonzero(self.pairs.held_out))[:MOST_HELD_OUT])
        for start in range(0, len(chosen), ROUND * BATCH):
            batches = self.examples(chosen[start : start + ROUND * BATCH]).split(BATCH)
            for step, batch in enumerate(batches, start // BATCH):
                self.step(batch, pace=min(1, 2 * (1 - step / steps)))
                yield (step + 1) / steps
            if len(held_out) >= FEWEST_HELD_OUT:
                self.gamma = self.best_gamma(held_out)

    def examples(self, chosen: np.ndarray) -> Tensor:
        examples = self.pairs.examples(chosen, self.random)
        return torch.as_tensor(examples, dtype=torch.int64, device=self.device)

    def step(self, examples: Tensor, pace: float) -> None:
        """One update, at the share `pace` of the full rates. An entity that recurs is computed once."""
        rows, places = examples.unique(return_inverse=True)
        bags = self.thinned(self.features.of(rows))
        sums = bags.sum(self.network.table).requires_grad_()
        padded = functional.pad(sums, (0, 0, 0, -len(sums) % PADDING))
        with mixed_precision(self.device):
            vectors = functional.embedding(places, self.network(padded))
            loss = pair_loss(vectors, examples, self.gamma, self.pairs.batch_weight)
        self.optimiser.zero_grad()
        loss.backward()
        self.optimiser.param_groups[0]["lr"] = pace * LAYER_RATE
        self.optimiser.step()
        assert sums.grad is not None
        self.update_table(bags, sums.grad, pace * TABLE_RATE)

    def thinned(self, bags: Bags) -> Bags:
        kept = torch.rand(len(bags.weights), generator=self.dropout, device=self.device) >= DROPOUT
        return bags._replace(weights=bags.weights * kept / (1 - DROPOUT))

    def update_table(self, bags: Bags, sum_gradients: Tensor, rate: float) -> None:
        # A row's gradient is a weighted sum over the entities that use it: the forward pass, transposed.
        in_order, order = bags.buckets.sort(stable=True)
        buckets, sizes = in_order.long().unique_consecutive(return_counts=True)
        users = Bags(bags.owners[order], bags.weights[order], sizes.cumsum(0) - sizes, in_order)
        gradients = users.sum(sum_gradients)  # (buckets, UNITS)
        self.squared_gradients[buckets] += gradients.norm(dim=1).square() / gradients.shape[1]
        gradients *= -rate * self.squared_gradients[buckets].rsqrt()[:, None]
        self.network.table.index_add_(0, buckets, gradients)

    @torch.no_grad()
    def best_gamma(self, examples: Tensor) -> float:
        rows, places = examples.unique(return_inverse=True)
        vectors = self.network(self.features.of(rows).sum(self.network.table))[places]
        batches = list(zip(vectors.split(BATCH), examples.split(BATCH), strict=True))

        def loss(gamma: float) -> float:
            return sum(float(pair_loss(*batch, gamma, self.pairs.batch_weight)) for batch in batches)

        return min(GAMMAS, key=loss)
