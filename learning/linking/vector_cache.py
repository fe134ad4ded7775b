"""Vectors kept by the content they were computed from, in a file that processes may share."""

import hashlib
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np

from annotation.errors import InputError

KEYS_PER_QUERY = 900  # under the oldest limit that SQLite has had on parameters
WAIT_SECONDS = 120


def content_key(*parts: str) -> bytes:
    return hashlib.blake2b("\0".join(parts).encode(errors="surrogatepass"), digest_size=16).digest()


class VectorCache:
    """Flat float16 arrays by key."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def read(self, keys: Sequence[bytes]) -> dict[bytes, np.ndarray]:
        found = {}
        with self._connection() as connection:
            for start in range(0, len(keys), KEYS_PER_QUERY):
                some = keys[start : start + KEYS_PER_QUERY]
                query = f"SELECT key, value FROM vectors WHERE key IN ({','.join('?' * len(some))})"
                for key, value in connection.execute(query, some):
                    found[key] = np.frombuffer(value, np.float16)
        return found

    def write(self, vectors: Mapping[bytes, np.ndarray]) -> None:
        rows = [(key, vector.tobytes()) for key, vector in vectors.items()]
        with self._connection() as connection:
            connection.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", rows)

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with closing(sqlite3.connect(self.path, timeout=WAIT_SECONDS)) as connection, connection:
                connection.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, value BLOB)")
                yield connection
        except (OSError, sqlite3.Error) as error:
            raise InputError(
                f"The cache {self.path} cannot be used: {error}. "
                "Delete it, or name another folder in CROWDLINK_CACHE."
            ) from error
