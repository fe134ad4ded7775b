"""A long table of repeating values, read as numbered columns: far faster and smaller than row by row."""

import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import compute, csv

from annotation.formats.headers import Synonyms
from annotation.formats.source import Source
from annotation.formats.tables import open_table, table_rows

ROWS_AT_ONCE = 2000
# A cell that `table_rows` may treat in a way of its own: empty, padded, or with a quote or a line break.
IRREGULAR = r"""^$|^[\pZ\pC']|[\pZ\pC]$|["\r\n]"""


@dataclass(frozen=True)
class Column:
    values: list[str]  # distinct and sorted
    codes: NDArray[np.intp]  # (rows,) positions in `values`


def column_of(cells: Sequence[str] | pa.ChunkedArray) -> Column:
    text = cells if isinstance(cells, pa.ChunkedArray) else pa.chunked_array([cells], pa.string())
    return _sorted(_numbered(text))


def columns_of(rows: Iterable[Sequence[str]], width: int) -> list[Column]:
    parts: list[list[pa.Array]] = [[] for _ in range(width)]
    remaining = iter(rows)
    while batch := list(islice(remaining, ROWS_AT_ONCE)):
        for part, cells in zip(parts, zip(*batch, strict=True), strict=True):
            part.append(pa.array(cells, pa.string()))
    return [column_of(pa.chunked_array(part, pa.string())) for part in parts]


def read_columns(source: Source, required: Sequence[str], synonyms: Synonyms) -> list[Column]:
    """The required columns, with the cells and the errors that `table_rows` gives."""
    columns = _read_regular(source, required, synonyms)
    if columns is None:
        rows = table_rows(source, required, synonyms)
        columns = columns_of(([row[column] for column in required] for _, row in rows), len(required))
    pa.default_memory_pool().release_unused()
    return columns


def _read_regular(source: Source, required: Sequence[str], synonyms: Synonyms) -> list[Column] | None:
    """None if some row needs a look of its own."""
    header, lines = open_table(source, required, synonyms)
    if header.copies:
        return None
    names = [column or str(-place) for place, column in enumerate(header.columns)]
    with tempfile.TemporaryFile() as checked:
        while block := "".join(islice(lines, ROWS_AT_ONCE)):
            checked.write(block.encode())
        checked.seek(0)
        try:
            table = csv.read_csv(
                checked,
                csv.ReadOptions(column_names=names, use_threads=False),
                csv.ParseOptions(delimiter=header.delimiter, newlines_in_values=True),
                csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
            )
        except pa.ArrowInvalid:
            return None
    # An unclosed quotation mark in any column would swallow the rows below it.
    if any(_matches(table[name], r"[\r\n]") for name in names if name not in required):
        return None
    numbered = [_numbered(table[name]) for name in required]
    if any(_matches(cells.dictionary, IRREGULAR) for cells in numbered):
        return None
    columns = list(map(_sorted, numbered))
    headings = [header.cells[names.index(name)] for name in required]
    repeats_header = all(
        cells.dictionary.index(heading).as_py() >= 0
        for cells, heading in zip(numbered, headings, strict=True)
    )
    return None if repeats_header else columns


def _matches(cells: pa.Array | pa.ChunkedArray, pattern: str) -> bool:
    return compute.any(compute.match_substring_regex(cells, pattern)).as_py()


def _numbered(cells: pa.ChunkedArray) -> pa.DictionaryArray:
    return cells.dictionary_encode().combine_chunks()


def _sorted(cells: pa.DictionaryArray) -> Column:
    order = compute.sort_indices(cells.dictionary)
    position = np.empty(len(order), np.intp)
    position[order.to_numpy()] = np.arange(len(order))
    return Column(cells.dictionary.take(order).to_pylist(), position[cells.indices.to_numpy()])
