"""Tables as Parquet files with declared types, one for each split."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable
from contextlib import ExitStack
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
from pyarrow.parquet import ParquetWriter

from annotation.database import batched
from annotation.exports.tables import Row, Table

SPLITS = {"train": 80, "validation": 10, "test": 10}  # per cent of the documents
TYPES = {str: pa.string(), int: pa.int64(), float: pa.float64(), bool: pa.bool_()}
ROWS_AT_ONCE, LONG_ROWS_AT_ONCE = 2000, 20
GROUP_BYTES = 16 * 2**20


class Part(NamedTuple):
    table: Table
    split: str
    path: str  # within the dataset's folder
    rows: int


@lru_cache(maxsize=1000)
def split_of(document: str) -> str:
    """By the id alone, so that a document stays in its split as the project grows."""
    lot = int(hashlib.sha256(document.encode()).hexdigest(), 16) % 100
    return [split for split, share in SPLITS.items() for _ in range(share)][lot]


def write_parts(table: Table, rows: Iterable[Row], folder: Path) -> list[Part]:
    """A table with no document column is all `train`. An empty split gets no file, as loaders refuse one."""
    schema = pa.schema((c.name, pa.list_(TYPES[c.type]) if c.many else TYPES[c.type]) for c in table.columns)
    document = table.header.index("document") if "document" in table.header else None
    files: dict[str, _File] = {}
    with ExitStack() as closing:
        for some in batched(rows, LONG_ROWS_AT_ONCE if "text" in table.header else ROWS_AT_ONCE):
            by_split = defaultdict(list)
            for row in some:
                by_split["train" if document is None else split_of(row[document])].append(row)
            for split, own in by_split.items():
                if split not in files:
                    files[split] = _File(folder / "data" / table.name / f"{split}.parquet", schema)
                    closing.callback(files[split].close)
                files[split].add(pa.record_batch(list(zip(*own, strict=True)), schema=schema))
    found = [(split, files[split]) for split in SPLITS if split in files]
    return [Part(table, split, file.path.relative_to(folder).as_posix(), file.rows) for split, file in found]


class _File:
    """Gathers small batches into row groups of a useful size."""

    def __init__(self, path: Path, schema: pa.Schema) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self.path, self.rows = path, 0
        self._writer = ParquetWriter(path, schema)
        self._waiting: list[pa.RecordBatch] = []
        self._bytes = 0

    def add(self, batch: pa.RecordBatch) -> None:
        self._waiting.append(batch)
        self.rows += len(batch)
        self._bytes += batch.nbytes
        if self._bytes >= GROUP_BYTES:
            self._flush()

    def close(self) -> None:
        with self._writer:
            self._flush()

    def _flush(self) -> None:
        if self._waiting:
            self._writer.write_table(pa.Table.from_batches(self._waiting))
        self._waiting, self._bytes = [], 0
