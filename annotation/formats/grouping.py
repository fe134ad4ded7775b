"""Brings together the parts of a record that lie anywhere in a file, on disk and not in memory."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import groupby
from operator import itemgetter
from typing import Any

from msgspec import msgpack


def grouped(pairs: Iterable[tuple[str, Any]]) -> Iterator[tuple[str, list[Any]]]:
    """Each key with its values, all in the order of first appearance. Tuples come back as lists."""
    with closing(sqlite3.connect("")) as store:
        store.execute("CREATE TABLE parts (key, value)")
        store.executemany("INSERT INTO parts VALUES (?, ?)", ((k, msgpack.encode(v)) for k, v in pairs))
        rows = store.execute(
            "SELECT key, value FROM parts ORDER BY min(rowid) OVER (PARTITION BY key), rowid"
        )
        for key, parts in groupby(rows, itemgetter(0)):
            yield key, [msgpack.decode(value) for _, value in parts]
