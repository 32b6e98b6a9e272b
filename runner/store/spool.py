"""A multiset of digests on disk, for `matching.py`. It is private, and gone when closed."""

import sqlite3

_TAKE = (
    "DELETE FROM spool WHERE digest = ?1 AND id = (SELECT min(id) FROM spool WHERE digest = ?1) RETURNING id"
)


class Spool:
    def __init__(self) -> None:
        self._connection = sqlite3.connect("", check_same_thread=False)
        self._connection.executescript(
            """PRAGMA journal_mode = OFF; PRAGMA secure_delete = OFF; PRAGMA cache_size = -32000;
               CREATE TABLE spool (digest BLOB, id INTEGER, PRIMARY KEY (digest, id)) WITHOUT ROWID"""
        )

    def add(self, pairs: list[tuple[bytes, int]]) -> None:
        self._connection.executemany("INSERT INTO spool VALUES (?, ?)", sorted(pairs))

    def take(self, digests: list[bytes]) -> list[int | None]:
        """Removes and returns the lowest id of each digest in turn."""
        execute = self._connection.cursor().execute
        return [(execute(_TAKE, (digest,)).fetchall() or [(None,)])[0][0] for digest in digests]

    def close(self) -> None:
        self._connection.close()
