"""A bounded cache of text embeddings in an SQLite file, which processes may share."""

import errno
import hashlib
import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np

from models.errors import InputError

MAX_TEXTS = 1_000_000
_LOCK_TIMEOUT_SECONDS = 600
# A page of 16 KB wastes less room around rows of 1.5 KB than the default of 4 KB.
_SCHEMA = """
    PRAGMA page_size = 16384;
    CREATE TABLE IF NOT EXISTS embeddings (
        number INTEGER PRIMARY KEY, digest BLOB UNIQUE NOT NULL, vector BLOB NOT NULL
    );
"""


class EmbeddingCache:
    """Keeps the embeddings of the `max_texts` texts that were added last.

    The oldest are dropped, rather than the least used, so that reading never has to write.
    """

    def __init__(self, path: Path, max_texts: int = MAX_TEXTS) -> None:
        self._path, self._max_texts = path, max_texts

    def get(self, texts: Sequence[bytes]) -> dict[bytes, np.ndarray]:
        """The embeddings of those of `texts` that the cache has. Pass at most 32,000 at once."""
        if not self._path.exists():
            return {}
        by_digest = {_digest(text): text for text in texts}
        placeholders = ",".join("?" * len(by_digest))
        query = f"SELECT digest, vector FROM embeddings WHERE digest IN ({placeholders})"
        with self._transaction() as database:
            rows = database.execute(query, list(by_digest)).fetchall()
        return {by_digest[digest]: np.frombuffer(vector, "<f4") for digest, vector in rows}

    def add(self, texts: Sequence[bytes], vectors: np.ndarray) -> None:
        """Stores a row of `vectors` for each text, and drops the oldest beyond the bound."""
        rows = zip(map(_digest, texts), map(np.ndarray.tobytes, vectors.astype("<f4")), strict=True)
        with self._transaction() as database:
            database.executemany("INSERT OR IGNORE INTO embeddings VALUES (NULL, ?, ?)", rows)
            database.execute(
                "DELETE FROM embeddings WHERE number <= (SELECT max(number) FROM embeddings) - ?",
                [self._max_texts],
            )

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            connection = sqlite3.connect(self._path, timeout=_LOCK_TIMEOUT_SECONDS)
            with closing(connection) as database, database:
                database.executescript(_SCHEMA)
                yield database
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorcode == sqlite3.SQLITE_FULL:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(self._path)) from error
            raise InputError(
                f"Cannot use {self._path}: {error}. It is only a cache, and safe to delete."
            ) from error


def _digest(text: bytes) -> bytes:
    return hashlib.blake2b(text, digest_size=16).digest()
