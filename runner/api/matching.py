"""Finds which inputs a batch already has, in constant memory.

Inputs match by canonical form and by occurrence. While they come in the order of the batch, as
when a command is run again, the two are simply compared. From the first difference on, the
unmatched jobs wait in a temporary database on disk.

Format 1 stored `{1: 2}` as `{"1": 2}`, and an array as a list. Only its jobs match by those forms.
"""

from __future__ import annotations

from collections import deque
from functools import cached_property
from typing import TYPE_CHECKING

from runner.model.rows import JobRow
from runner.model.values import Encoded, canonical, digest, is_rich
from runner.store.ops import Store
from runner.store.queries import batches, lookups

if TYPE_CHECKING:
    from runner.store.spool import Spool

_PAGE = 5000


class Unmatched:
    """The jobs of a batch that no input of this call has yet matched."""

    def __init__(self, store: Store, batch: str) -> None:
        self._store, self._batch = store, batch
        self.last_id = 0  # of the jobs read so far
        self.exhausted = False
        self._next: deque[JobRow] = deque()
        self._spool: Spool | None = None

    def match(self, inputs: list[Encoded]) -> list[int | None]:
        """The id of each input's job, or None where it has none."""
        ids: list[int | None] = []
        if self._spool is None:
            for each in inputs:
                if not (self._next or self._read_page()):
                    return ids + [None] * (len(inputs) - len(ids))
                if not self._is_for(self._next[0], each):
                    break
                ids.append(self._next.popleft()["id"])
            else:
                return ids
            from runner.store.spool import Spool

            self._spool = Spool()
        while self._next or self._read_page():
            self._spool.add([(digest(self._input(job)), job["id"]) for job in self._next])
            self._next.clear()
        return ids + [self._take(self._spool, each) for each in inputs[len(ids) :]]

    def close(self) -> None:
        if self._spool:
            self._spool.close()

    def _is_for(self, job: JobRow, input: Encoded) -> bool:
        if input == job["input"] or input == (stored := self._input(job)):
            return True
        if is_rich(input) and job["id"] <= self._format_1_until:
            return canonical(stored) in map(canonical, self._old_forms(input))
        return canonical(input) == canonical(stored)

    def _take(self, spool: Spool, input: Encoded) -> int | None:
        for old in self._old_forms(input):
            if id := spool.take(digest(old), self._format_1_until):
                return id
        return spool.take(digest(input))

    def _old_forms(self, input: Encoded) -> list[str]:
        if not (is_rich(input) and self._format_1_until):
            return []
        from runner.model.format1 import old_forms

        return old_forms(input)

    @cached_property
    def _format_1_until(self) -> int:
        row = self._store.run(batches.find, self._batch)
        return (row["format_1_until"] or 0) if row else 0

    def _read_page(self) -> bool:
        if not self.exhausted:
            self._next.extend(self._store.run(batches.inputs, self._batch, self.last_id, _PAGE))
            self.exhausted = len(self._next) < _PAGE
            self.last_id = self._next[-1]["id"] if self._next else self.last_id
        return bool(self._next)

    def _input(self, job: JobRow) -> Encoded:
        whole = job if job["input"] else self._store.run(lookups.get, job["id"])
        return whole["input"] if whole else ""
