"""The dynamic convolutional network (Kalchbrenner et al. 2014) that maps texts to deep crowd features."""

import math
from collections.abc import Callable

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from learning.linking.dcnn_texts import WINDOW, Texts
from learning.linking.steps import has_fixed_shapes
from learning.linking.word_vectors import PADDING, WORD_DIMENSIONS

MAPS = (3, 4, 2)
KERNELS = (6, 5, 3)
TOP_K = 4  # what the last layer keeps of each row
SHORT = 12  # texts of at most this many words are padded to it, the others to WINDOW
CORRECTED_WORDS = 2**14  # each has a learnt correction in names and one elsewhere; rare words share them
CONTEXT_EMPHASIS = 0.25  # pooling forgets positions, so the layers know the name by its larger values
CONTEXT_WEIGHT = 0.5  # in a text vector, where the name has 1
POSITION_MASK = 63  # enough bits for a position in the widest convolution's output
CHUNK = 256  # texts at a time outside training; more would leave the processor's cache


def k_max(values: torch.Tensor, k: int) -> torch.Tensor:
    """The k largest along the last axis, in their order.

    Each position is written into the lowest bits of its value, so plain sorts do the work: on a CPU they
    are vectorised, which `topk` and `argsort` are not.
    """
    keys = values.detach().to(torch.float32, memory_format=torch.contiguous_format, copy=True)
    bits = keys.view(torch.int32)
    bits &= ~POSITION_MASK
    bits |= torch.arange(values.shape[-1], dtype=torch.int32, device=values.device)
    positions = sort_rows(keys).view(torch.int32)[..., -k:] & POSITION_MASK
    return values.gather(-1, sort_rows(positions).long())


def sort_rows(values: torch.Tensor) -> torch.Tensor:
    """Sort along the last axis, perhaps in place."""
    if values.is_cuda:
        return values.sort().values
    values.numpy().sort()
    return values


def dynamic_k(layer: int, width: int) -> int:
    """How many values a row keeps after the given layer, counted from 1, for a text of `width` words."""
    return max(TOP_K, math.ceil(width * (len(MAPS) - layer) / len(MAPS)))


class Layer(nn.Module):
    """Wide convolution of each row, folding, k-max pooling and tanh."""

    def __init__(self, rows: int, maps_in: int, maps_out: int, kernel: int) -> None:
        super().__init__()
        # Folding sums two adjacent rows, so convolving each pair as one group does both at once.
        bound = (2 * maps_in * kernel) ** -0.5
        self.kernels = nn.Parameter(
            torch.empty(rows // 2, 2 * maps_in, maps_out, kernel).uniform_(-bound, bound)
        )
        self.biases = nn.Parameter(torch.zeros(rows // 2, 1, maps_out, 1))

    def forward(self, values: torch.Tensor, k: int) -> torch.Tensor:
        """(rows, texts, maps_in, width) -> (rows / 2, texts, maps_out, k)"""
        # As a product with a banded matrix: on so few maps, torch's convolutions take three times as long.
        bands = torch.einsum("pimk,kwo->piwmo", self.kernels, self.diagonals(values.shape[3]))
        pairs = values.unflatten(0, (-1, 2)).transpose(1, 2).flatten(2)
        folded = (pairs @ bands.flatten(3).flatten(1, 2)).unflatten(2, bands.shape[3:])
        return (k_max(folded, k) + self.biases).tanh()

    def diagonals(self, width: int) -> torch.Tensor:
        """(kernel, width, width + kernel - 1): 1 where a weight carries an input to an output."""
        kernel = self.kernels.shape[3]
        return torch.eye(width + kernel - 1, device=self.kernels.device).unfold(0, width, 1).mT


class Dcnn(nn.Module):
    """Untrained, it returns the text vector, so a project without labels gets plain text similarity."""

    table: torch.Tensor
    projection: torch.Tensor

    def __init__(self, table: torch.Tensor, dimensions: int) -> None:
        super().__init__()
        self.register_buffer("table", table, persistent=False)
        self.register_buffer("projection", nn.init.orthogonal_(torch.empty(dimensions, WORD_DIMENSIONS)))
        self.corrections = nn.Parameter(torch.zeros(2 * CORRECTED_WORDS, WORD_DIMENSIONS))
        self.layers = nn.ModuleList(
            Layer(WORD_DIMENSIONS >> depth, *shape)
            for depth, shape in enumerate(zip((1, *MAPS), MAPS, KERNELS, strict=False))
        )
        pooled = (WORD_DIMENSIONS >> len(MAPS)) * MAPS[-1] * TOP_K
        self.output = nn.Linear(pooled + 2 * WORD_DIMENSIONS, dimensions)
        start = [torch.zeros(dimensions, pooled), self.projection, CONTEXT_WEIGHT * self.projection]
        self.output.weight = nn.Parameter(torch.cat(start, dim=1))
        nn.init.zeros_(self.output.bias)

    def forward(self, texts: Texts) -> torch.Tensor:
        """(texts, d). A text's result does not depend on the others in its batch."""
        is_long = texts.words[:, SHORT] != PADDING
        if has_fixed_shapes(is_long):
            as_long, as_short = self.read(texts), self.read(texts.take(slice(None), SHORT))
            return self.output(torch.where(is_long[:, None], as_long, as_short)).float()
        short, long = (~is_long).nonzero()[:, 0], is_long.nonzero()[:, 0]
        features = torch.cat([self.read(texts.take(short, SHORT)), self.read(texts.take(long, WINDOW))])
        return self.output(features[torch.cat([short, long]).argsort()]).float()

    def read(self, texts: Texts) -> torch.Tensor:
        """(texts, features): the convolutions' result, and beside it the name's and the context's sums."""
        emphasis = torch.where(texts.is_name, 1, CONTEXT_EMPHASIS).unsqueeze(2)
        rows = texts.words % CORRECTED_WORDS + CORRECTED_WORDS * texts.is_name
        corrections = functional.embedding(rows, self.corrections, PADDING, sparse=not has_fixed_shapes(rows))
        words = functional.embedding(texts.words, self.table).addcmul(emphasis, corrections)
        values = (words * (emphasis * WORD_DIMENSIONS**0.5)).permute(2, 0, 1).unsqueeze(2)
        for number, layer in enumerate(self.layers, 1):
            values = layer(values, dynamic_k(number, words.shape[1]))
        return torch.cat([values.transpose(0, 1).flatten(1), *word_sums(words, texts.is_name)], dim=1)

    def text_vectors(self, texts: Texts) -> torch.Tensor:
        """(texts, d): what the words say before any training. Crowd features are anchored to these."""
        name, context = word_sums(functional.embedding(texts.words, self.table), texts.is_name)
        return (name + CONTEXT_WEIGHT * context) @ self.projection.T


def word_sums(words: torch.Tensor, is_name: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """(texts, width, WORD_DIMENSIONS) -> the sums over the name and over the rest, each of unit length."""
    sums = torch.stack([is_name, ~is_name], dim=1).to(words.dtype) @ words
    name, context = functional.normalize(sums, dim=2).unbind(dim=1)
    return name, context


@torch.no_grad()
def encode(network: Callable[[Texts], torch.Tensor], texts: Texts) -> np.ndarray:
    """Unit vectors for any number of texts, in float32, so that they do not depend on the hardware."""
    starts = range(0, max(len(texts.words), 1), CHUNK)
    outputs = [network(texts.take(slice(start, start + CHUNK))) for start in starts]
    return functional.normalize(torch.cat(outputs)).cpu().numpy()
