"""Fits DSRM's network to pairs of related entities (section 3.2)."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn import functional

from learning.linking.device import mixed_precision
from learning.linking.dsrm_network import Bags, Features, Network
from learning.linking.dsrm_pairs import Pairs
from learning.linking.steps import descend, distinct, has_fixed_shapes, replayed

BATCH = 512  # pairs
STEPS = 200
FEWEST_EPOCHS, MOST_EPOCHS = 0.25, 4  # an epoch has each pair in both of its orders
ROUND = 50  # steps between two choices of γ
GAMMAS = (5.0, 7.0, 10.0, 14.0, 20.0)
FIRST_GAMMA = 10.0
MOST_HELD_OUT = 2048  # pairs that γ is chosen on
FEWEST_HELD_OUT = 50
DROPOUT = 0.4
DROPOUT_DRAWS = 2**20
TABLE_RATE = 0.05
LAYER_RATE = 3e-4
PADDING = 128  # torch builds and keeps a bfloat16 kernel for every shape that it meets
EXCLUDED = -1e4  # a logit that the softmax ignores


def full_steps(pairs: Pairs) -> int:
    epoch = len(pairs) / BATCH
    return math.ceil(min(max(STEPS, FEWEST_EPOCHS * epoch), MOST_EPOCHS * epoch))


def pair_loss(vectors: Tensor, examples: Tensor, gamma: float | Tensor, batch_weight: float) -> Tensor:
    """-log P(related | entity), against the pair's own rivals and against the rest of the batch.

    `examples` is (pairs, 2 + negatives) entity rows, and `vectors` has their vectors in a third dimension.
    """
    entity, related = examples[:, :1], examples[:, 1:2]
    scaled = gamma * vectors[:, 0]

    own = (scaled[:, None] * vectors[:, 1:]).sum(-1)  # (pairs, 1 + negatives)
    no_rival = (examples[:, 1:] == related) | (examples[:, 1:] == entity)
    no_rival[:, 0].fill_(False)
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
        self.gammas = torch.tensor(GAMMAS, device=self.device)
        self.features = Features(features, network)
        self.adam = torch.optim.Adam(network.parameters(), fused=True)
        self.squared_gradients = torch.full((len(network.table),), 1e-16, device=self.device)
        self.random = np.random.default_rng(seed)
        # Each step reads these from a random place. So every device drops the same inputs.
        kept = self.random.random(DROPOUT_DRAWS) >= DROPOUT
        self.dropout = torch.as_tensor(kept / (1 - DROPOUT), dtype=torch.float32, device=self.device)

    def fit(self, steps: int) -> Iterator[float]:
        """Take steps at a rate that falls to zero in the second half, and yield the share done after each."""
        held_out = self.examples(self.random.permutation(np.flatnonzero(self.pairs.held_out))[:MOST_HELD_OUT])
        examples = self.examples(self.pairs.draw(steps * BATCH, self.random))
        batches = examples.unflatten(0, (-1, BATCH))
        take_step = replayed(partial(self.step, slots=self.slots(batches)), self.device)
        for step, batch in enumerate(batches, 1):
            pace, shift = min(1, 2 * (1 - (step - 1) / steps)), self.random.integers(DROPOUT_DRAWS)
            take_step(batch, *map(torch.tensor, (float(pace), self.gamma, shift)))
            if (step % ROUND == 0 or step == steps) and len(held_out) >= FEWEST_HELD_OUT:
                self.gamma = self.best_gamma(held_out)
            yield step / steps

    def slots(self, batches: Tensor) -> Tensor | None:
        """Where shapes are fixed, room for the features of the largest batch."""
        if not has_fixed_shapes(batches) or not len(batches):
            return None
        sizes = self.features.sizes(batches.flatten(1).sort().values)
        return torch.arange(int(sizes.sum(1).max()), device=self.device)

    def examples(self, chosen: np.ndarray) -> Tensor:
        return self.pairs.examples(chosen, self.random, self.device)

    def step(
        self, examples: Tensor, pace: Tensor, gamma: Tensor, shift: Tensor, slots: Tensor | None
    ) -> None:
        """One update, at the share `pace` of the full rates. An entity that recurs is computed once."""
        rows = distinct(examples)
        bags = self.features.of(rows, slots)
        bags = bags._replace(weights=bags.weights * self.dropout[(bags.places + shift) % DROPOUT_DRAWS])
        sums = bags.sum(self.network.table).requires_grad_()
        padded = functional.pad(sums, (0, 0, 0, -len(sums) % PADDING))
        with mixed_precision(self.device):
            vectors = functional.embedding(torch.searchsorted(rows, examples), self.network(padded))
            loss = pair_loss(vectors, examples, gamma, self.pairs.batch_weight)
        loss.backward()
        descend(self.adam, pace * LAYER_RATE)
        assert sums.grad is not None
        self.update_table(bags, sums.grad, pace * TABLE_RATE)

    def update_table(self, bags: Bags, sum_gradients: Tensor, rate: float | Tensor) -> None:
        # A row's gradient is a weighted sum over the entities that use it: the forward pass, transposed.
        table, (in_order, order) = self.network.table, bags.buckets.sort(stable=True)
        whole = has_fixed_shapes(table)
        buckets = (
            torch.arange(len(table), device=self.device) if whole else in_order.unique_consecutive().long()
        )
        starts = torch.searchsorted(in_order, buckets)
        users = Bags(bags.owners[order], bags.weights[order], starts, in_order, order)
        gradients = users.sum(sum_gradients)  # (buckets, UNITS)
        self.squared_gradients[buckets] += gradients.norm(dim=1).square() / gradients.shape[1]
        rates = -rate * self.squared_gradients[buckets].rsqrt()[:, None]
        if whole:
            table.addcmul_(gradients, rates)
        else:
            table.index_add_(0, buckets, gradients.mul_(rates))

    @torch.no_grad()
    def best_gamma(self, examples: Tensor) -> float:
        rows, places = examples.unique(return_inverse=True)
        vectors = self.network(self.features.of(rows).sum(self.network.table))[places]
        losses = (
            torch.vmap(partial(pair_loss, *batch, batch_weight=self.pairs.batch_weight))(self.gammas)
            for batch in zip(vectors.split(BATCH), examples.split(BATCH), strict=True)
        )
        return GAMMAS[int(torch.stack([*losses]).sum(0).argmin())]
