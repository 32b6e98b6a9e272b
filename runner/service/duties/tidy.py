"""Folds and checks the tallies, and drops old sums and the rows of workers that are long gone."""

import time

from runner.service.worker import Worker
from runner.store.transitions import chores

_EVERY = 60.0


class Tidy:
    def __init__(self, worker: Worker) -> None:
        self._worker = worker
        self.due = time.monotonic() + min(_EVERY, worker.lease_ms / 6000)

    def run(self, now: float) -> None:
        self._worker.transact(chores.tidy)
        self._worker.repair_counts()
        self.due = now + _EVERY
