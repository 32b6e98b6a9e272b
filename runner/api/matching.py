"""Finds which inputs a batch already has, in constant memory.

Inputs match by canonical JSON and by occurrence. While they come in the order of the batch, as
when a command is run again, the two are simply compared. From the first difference on, the
unmatched jobs wait in a temporary database on disk.
"""

from __future__ import annotations

from collections import deque
from hashlib import blake2b
from typing import TYPE_CHECKING

from runner.model.rows import JobRow
from runner.model.values import canonical
from runner.store.ops import Store
from runner.store.queries import batches, lookups

if TYPE_CHECKING:
    from runner.store.spool import Spool

_PAGE = 5000


def _digest(text: str) -> bytes:
    return blake2b(canonical(text).encode(), digest_size=16).digest()


class Unmatched:
    """The jobs of a batch that no input of this call has yet matched."""

    def __init__(self, store: Store, batch: str) -> None:
        self._store, self._batch = store, batch
        self.last_id = 0  # of the jobs read so far
        self.exhausted = False
        self._next: deque[JobRow] = deque()
        self._spool: Spool | None = None

    def match(self, texts: list[str]) -> list[int | None]:
        """The id of each input's job, or None where it has none."""
        ids: list[int | None] = []
        if self._spool is None:
            for text in texts:
                if not (self._next or self._read_page()):
                    return ids + [None] * (len(texts) - len(ids))
                job = self._next[0]
                if text != job["input"] and canonical(text) != canonical(self._input(job)):
                    break
                ids.append(self._next.popleft()["id"])
            else:
                return ids
            from runner.store.spool import Spool

            self._spool = Spool()
        while self._next or self._read_page():
            self._spool.add([(_digest(self._input(job)), job["id"]) for job in self._next])
            self._next.clear()
        return ids + self._spool.take([_digest(text) for text in texts[len(ids) :]])

    def close(self) -> None:
        if self._spool:
            self._spool.close()

    def _read_page(self) -> bool:
        if not self.exhausted:
            self._next.extend(self._store.run(batches.inputs, self._batch, self.last_id, _PAGE))
            self.exhausted = len(self._next) < _PAGE
            self.last_id = self._next[-1]["id"] if self._next else self.last_id
        return bool(self._next)

    def _input(self, job: JobRow) -> str:
        whole = job if job["input"] else self._store.run(lookups.get, job["id"])
        return whole["input"] if whole else ""
