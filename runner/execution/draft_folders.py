"""The folders in which a job may have drafts, noted so that its next attempt can remove them."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from runner.model import cpython, values
from runner.model.errors import StoreUnavailable
from runner.store.ops import Store
from runner.store.transitions import checkpoints

# Folders with no open draft that stay noted, so that a job which moves among a few writes no more notes.
_RECENT = 16


class DraftFolders:
    def __init__(self, job_id: int, earlier: list[str]) -> None:
        """`earlier` are those of earlier attempts. They stay noted, since they may be on another machine."""
        self._job_id, self._earlier, self._lock = job_id, earlier, cpython.allocate_lock()
        self._open_drafts: dict[str, int] = {}

    @contextmanager
    def using(self, folder: str, store: Store) -> Iterator[None]:
        with self._lock:
            if folder not in self._open_drafts:
                idle = [each for each, count in self._open_drafts.items() if not count]
                for each in idle[:-_RECENT]:
                    del self._open_drafts[each]
                if folder not in self._earlier:
                    self._note(store, list(dict.fromkeys([*self._earlier, *self._open_drafts, folder])))
            self._open_drafts[folder] = self._open_drafts.get(folder, 0) + 1
        try:
            yield
        finally:
            with self._lock:
                self._open_drafts[folder] -= 1

    def _note(self, store: Store, folders: list[str]) -> None:
        try:
            store.run(checkpoints.note, self._job_id, {"folders": values.encode(folders)})
        except StoreUnavailable:
            pass  # an outage must not fail the job for the sake of tidiness
