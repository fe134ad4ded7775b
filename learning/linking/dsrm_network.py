"""The network of DSRM: sparse features in, a unit vector out (section 3.1)."""

from typing import NamedTuple, Self

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn
from torch.nn import functional

from learning.linking.dsrm_inputs import BUCKETS, chunks

UNITS = 300
FIRST_LAYER_SPREAD = 0.3  # keeps tanh almost linear, so that an untrained network compares the raw inputs
FEWEST_BUCKETS = 2**11
BUCKETS_PER_ENTITY = 8


class Bags(NamedTuple):
    """The features of some entities, laid end to end."""

    buckets: Tensor  # (features,)
    weights: Tensor  # (features,)
    starts: Tensor  # (entities,) where each entity's features begin
    owners: Tensor  # (features,) the entity that each belongs to
    places: Tensor  # (features,) where each was taken from

    def sum(self, table: Tensor) -> Tensor:
        """(entities, UNITS): each entity's weighted sum of the table's rows."""
        return functional.embedding_bag(
            self.buckets, table, self.starts, mode="sum", per_sample_weights=self.weights
        )


class Features:
    """A KB's features on the device, folded into a network's number of buckets."""

    def __init__(self, matrix: sparse.csr_array, network: "Network") -> None:
        device = network.table.device
        self.starts = torch.as_tensor(matrix.indptr, dtype=torch.int64, device=device)
        self.buckets = torch.as_tensor(matrix.indices % len(network.table), dtype=torch.int32, device=device)
        self.weights = torch.as_tensor(matrix.data, dtype=torch.float32, device=device)

    def sizes(self, rows: Tensor) -> Tensor:
        """How many features each of `rows` has. They rise along the last axis, and a repeat gets none."""
        is_first = functional.pad(rows.diff() != 0, (1, 0), value=True)
        return (self.starts[rows + 1] - self.starts[rows]) * is_first

    def of(self, rows: Tensor, slots: Tensor | None = None) -> Bags:
        """`slots` counts up to a fixed length. Each bag gets a share of the spare ones, with no weight."""
        sizes = self.sizes(rows)
        ends = sizes.cumsum(0)
        if slots is not None:
            ends += (len(slots) - ends[-1]) * torch.arange(1, len(rows) + 1, device=rows.device) // len(rows)
        starts = functional.pad(ends[:-1], (1, 0))
        owners = (
            torch.repeat_interleave(sizes) if slots is None else torch.searchsorted(ends, slots, right=True)
        )
        within = torch.arange(len(owners), device=rows.device) - starts[owners]
        places = (self.starts[rows][owners] + within) % len(self.weights)
        weights = self.weights[places] * (within < sizes[owners])
        return Bags(self.buckets[places], weights, starts, owners, places)


def buckets_for(entities: int) -> int:
    """A power of two, so that a small KB has a small model."""
    return min(max(2 ** (entities * BUCKETS_PER_ENTITY).bit_length(), FEWEST_BUCKETS), BUCKETS)


class Network(nn.Module):
    """Two hidden layers and an output layer of tanh units. The first layer's weights are `table`."""

    table: Tensor  # (buckets, UNITS); a buffer, as training updates only the rows that a batch uses

    def __init__(self, weights: dict[str, Tensor]) -> None:
        """Takes a copy of `weights`, which are laid out as in `state_dict`."""
        super().__init__()
        copies = {name: tensor.to(torch.float32, copy=True) for name, tensor in weights.items()}
        self.register_buffer("table", copies["table"])
        self.layers = nn.Parameter(copies["layers"])  # (2, UNITS, UNITS)
        self.biases = nn.Parameter(copies["biases"])  # (2, UNITS)

    @classmethod
    def untrained(cls, entities: int, seed: int) -> Self:
        random = torch.Generator().manual_seed(seed)
        table = torch.randn(buckets_for(entities), UNITS, generator=random) * FIRST_LAYER_SPREAD
        rotations = torch.linalg.qr(torch.randn(2, UNITS, UNITS, generator=random)).Q.contiguous()
        return cls({"table": table, "layers": rotations, "biases": torch.zeros(2, UNITS)})

    def copy_for(self, entities: int) -> "Network":
        """A network that gives the same vectors, with buckets enough for so many entities."""
        repeats = max(buckets_for(entities) // len(self.table), 1)
        return Network(self.state_dict() | {"table": self.table.repeat(repeats, 1)})

    def forward(self, sums: Tensor) -> Tensor:
        """(entities, UNITS) unit vectors, from the first layer's sums."""
        hidden = sums.tanh()
        hidden = functional.linear(hidden, self.layers[0], self.biases[0]).tanh()
        output = functional.linear(hidden, self.layers[1], self.biases[1]).tanh()
        return functional.normalize(output.float())

    @torch.no_grad()
    def embed(self, matrix: sparse.csr_array) -> np.ndarray:
        """(entities, UNITS), always in float32, so that a vector does not depend on the hardware."""
        features = Features(matrix, self)
        rows = torch.arange(matrix.shape[0], device=self.table.device)
        vectors = np.empty((len(rows), UNITS), np.float32)
        for chunk in chunks(len(rows)) if len(rows) else ():
            vectors[chunk] = self(features.of(rows[chunk]).sum(self.table)).cpu().numpy()
        return vectors
