"""Array steps of `best` that work on many (row, row) pairs at once, in bounded memory."""

from collections.abc import Hashable, Iterable
from typing import TypeVar

import numpy as np
import torch
from scipy import sparse

T = TypeVar("T", bound=Hashable)

PAIRS_PER_CHUNK = 512  # what stays in the processor's cache
SPARSE_PAIRS_PER_CHUNK = 100_000
SIMILARITIES_PER_CHUNK = 8_000_000
FEWEST_QUERIES = 128  # at a time
GROUPS = 1024  # of vectors


def numbered(values: Iterable[T]) -> tuple[list[T], np.ndarray]:
    """The distinct values in order of appearance, and each value's place among them."""
    places: dict[T, int] = {}
    numbers = np.fromiter((places.setdefault(value, len(places)) for value in values), np.int64)
    return list(places), numbers


def dots(a: np.ndarray, rows_a: np.ndarray, b: np.ndarray, rows_b: np.ndarray) -> np.ndarray:
    """(pairs,) The dot product of each pair of rows."""
    result = np.zeros(len(rows_a), np.float32)
    for start in range(0, len(rows_a), PAIRS_PER_CHUNK):
        some = slice(start, start + PAIRS_PER_CHUNK)
        result[some] = np.vecdot(a[rows_a[some]], b[rows_b[some]])
    return result


def cells(matrix: sparse.csr_array, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    matrix.sum_duplicates()  # sorts each row, which lets scipy bisect it
    return matrix[rows, columns] if len(rows) else np.zeros(0, matrix.dtype)


def sparse_dots(
    long: sparse.csr_array, rows_long: np.ndarray, short: sparse.csr_array, rows_short: np.ndarray
) -> np.ndarray:
    """`dots` in time that follows the length of the short rows alone."""
    long, short, result = long.tocsr(), short.tocsr(), np.zeros(len(rows_long), np.float32)
    for start in range(0, len(rows_long), SPARSE_PAIRS_PER_CHUNK):
        some = slice(start, start + SPARSE_PAIRS_PER_CHUNK)
        picked = short[rows_short[some]].tocoo()
        products = picked.data * cells(long, rows_long[some][picked.row], picked.col)
        result[some] = np.bincount(picked.row, products, picked.shape[0])
    return result


def nearest(queries: np.ndarray, vectors: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The rows of each query's closest vectors and their cosines, both (queries, count) at most."""
    count = min(count, len(vectors))
    rows, cosines = np.zeros((len(queries), count), np.int64), np.zeros((len(queries), count), np.float32)
    size, depth = (
        max(FEWEST_QUERIES, SIMILARITIES_PER_CHUNK // max(1, len(vectors))),
        -(-len(vectors) // GROUPS),
    )
    all_cosines = torch.full((min(size, len(queries)), depth * GROUPS), -torch.inf)
    for start in range(0, len(queries) if count else 0, size):
        some = slice(start, start + size)
        found = all_cosines[: len(queries[some])]
        torch.mm(torch.from_numpy(queries[some]), torch.from_numpy(vectors).T, out=found[:, : len(vectors)])
        # The closest lie in the groups whose own best is highest, and a maximum is cheaper than a top few.
        groups = found.view(-1, depth, GROUPS).amax(1).topk(count).indices
        members = (groups[:, :, None] + GROUPS * torch.arange(depth)).flatten(1)
        best = found.gather(1, members).topk(count)
        rows[some], cosines[some] = members.gather(1, best.indices).numpy(), best.values.numpy()
    return rows, cosines


def table(
    rows: Iterable[int] | np.ndarray,
    columns: Iterable[int] | np.ndarray,
    values: Iterable[float] | np.ndarray,
    shape: tuple[int, int],
) -> sparse.csr_array:
    """A sparse matrix; values in the same cell add up."""
    places = np.asarray(rows, np.int64), np.asarray(columns, np.int64)
    return sparse.csr_array((np.asarray(values, np.float32), places), shape)


def summing(groups: np.ndarray, count: int) -> sparse.csr_array:
    """(count, members) Multiplied with rows, it adds up those of each group."""
    return table(groups, np.arange(len(groups)), np.ones(len(groups)), (count, len(groups)))


def table_of(entries: list[tuple[int, int, float]], shape: tuple[int, int]) -> sparse.csr_array:
    """`table` from (row, column, value)."""
    rows, columns, values = np.reshape(entries, (-1, 3)).T
    return table(rows, columns, values, shape)


def strongest(matrix: sparse.csr_array, count: int) -> sparse.csr_array:
    """Keeps each row's highest values."""
    entries = matrix.tocsr().sorted_indices().tocoo()
    order = np.lexsort((-entries.data, entries.row))
    kept = order[np.arange(len(order)) - entries.row.searchsorted(entries.row) < count]
    return table(entries.row[kept], entries.col[kept], entries.data[kept], matrix.shape)
