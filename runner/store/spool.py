"""A multiset of digests on disk, for `matching.py`. It is private, and gone when closed."""

import sqlite3

_TAKE = """DELETE FROM spool
    WHERE digest = ?1 AND id = (SELECT min(id) FROM spool WHERE digest = ?1) AND id <= ?2 RETURNING id"""
_ANY_ID = 2**63 - 1


class Spool:
    def __init__(self) -> None:
        self._connection = sqlite3.connect("", check_same_thread=False)
        self._connection.executescript(
            """PRAGMA journal_mode = OFF; PRAGMA secure_delete = OFF; PRAGMA cache_size = -32000;
               CREATE TABLE spool (digest BLOB, id INTEGER, PRIMARY KEY (digest, id)) WITHOUT ROWID"""
        )

    def add(self, pairs: list[tuple[bytes, int]]) -> None:
        self._connection.executemany("INSERT INTO spool VALUES (?, ?)", sorted(pairs))

    def take(self, digest: bytes, last_id: int = _ANY_ID) -> int | None:
        """Removes and returns the digest's lowest id, unless that is past `last_id`."""
        rows = self._connection.execute(_TAKE, (digest, last_id)).fetchall()
        return rows[0][0] if rows else None

    def close(self) -> None:
        self._connection.close()
