"""Training steps that a GPU can replay.

The networks are small, so a GPU spends a step waiting for Python to launch its kernels. There a step is
recorded once, as a CUDA graph, and may neither read a result back nor make a shape depend on the data.
A CPU pays for every element, so it keeps to the data's own shapes.
"""

import threading
from collections.abc import Callable

import torch
from torch import Tensor

FIXED_SHAPES = {"cuda"}  # kinds of device
_recording = threading.Lock()  # a process can record only one graph at a time


def has_fixed_shapes(tensor: Tensor) -> bool:
    return tensor.device.type in FIXED_SHAPES


def distinct(values: Tensor) -> Tensor:
    """The values in rising order. With fixed shapes the repeats stay, and `searchsorted` finds the first."""
    return values.flatten().sort().values if has_fixed_shapes(values) else values.unique()


def replayed(step: Callable[..., None], device: torch.device) -> Callable[..., None]:
    """`step`, for tensors from any device. All that changes between two steps must be among those."""
    recorded: dict[tuple[torch.Size, ...], tuple[torch.cuda.CUDAGraph, list[Tensor]]] = {}

    def take(*given: Tensor) -> None:
        shapes = tuple(tensor.shape for tensor in given)
        if shapes in recorded:
            graph, inputs = recorded[shapes]
            for place, tensor in zip(inputs, given, strict=True):
                place.copy_(tensor, non_blocking=True)
            graph.replay()
            return
        inputs = [tensor.to(device, copy=True) for tensor in given]
        step(*inputs)  # this also makes the optimisers' state, which a recording would reset at each replay
        if inputs[0].is_cuda and has_fixed_shapes(inputs[0]):
            graph = torch.cuda.CUDAGraph()
            with _recording, torch.cuda.graph(graph, capture_error_mode="thread_local"):
                step(*inputs)
            recorded[shapes] = graph, inputs

    return take


def descend(adam: torch.optim.Adam, rate: Tensor) -> None:
    """One update by a fused Adam, which then forgets the gradients."""
    adam.param_groups[0].update(lr=rate, capturable=rate.is_cuda and torch.cuda.is_current_stream_capturing())
    adam.step()
    adam.zero_grad()


class RowAdam:
    """Adam for a table, which leaves alone the rows that a step did not use."""

    BETAS, EPSILON = (0.9, 0.999), 1e-8

    def __init__(self, table: Tensor) -> None:
        self.table = table
        self.means, self.squares = torch.zeros_like(table), torch.zeros_like(table)
        self.steps = table.new_zeros(())

    @torch.no_grad()
    def descend(self, rate: Tensor) -> None:
        """The gradient is sparse, or dense with zeros in the unused rows."""
        gradients, self.table.grad = self.table.grad, None
        assert gradients is not None
        rows: Tensor | slice = slice(None)
        if gradients.is_sparse:
            gradients = gradients.coalesce()
            rows, gradients = gradients.indices()[0], gradients.values()
        used, (first, second) = gradients.any(dim=1, keepdim=True), self.BETAS
        self.steps += 1
        self.means[rows] = means = self.means[rows].lerp(gradients, used * (1 - first))
        self.squares[rows] = squares = self.squares[rows].lerp(gradients.square(), used * (1 - second))
        size = used * (rate * (1 - second**self.steps).sqrt() / (1 - first**self.steps))
        self.table[rows] -= size * means / (squares.sqrt() + self.EPSILON)
