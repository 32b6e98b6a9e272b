"""Makes jobs ready when their time comes, and fires schedules."""

import math
import time

from runner.model.catalog import Resolver
from runner.service.worker import Worker

_LEAST_GAP = 0.01  # between runs that hints ask for


class Timers:
    def __init__(self, worker: Worker, resolve: Resolver, fires_schedules: bool) -> None:
        self._worker, self._resolve, self._fires_schedules = worker, resolve, fires_schedules
        self.due = self._ran_at = 0.0
        self.is_behind = False  # some jobs are due, and not yet ready

    def run_soon(self, now: float) -> None:
        self.due = min(self.due, max(now, self._ran_at + _LEAST_GAP))

    def run(self, now: float) -> None:
        wait_ms = self._worker.wake_due_jobs()
        self.is_behind, waits = wait_ms == 0, [wait_ms]
        if self._fires_schedules and not self._worker.draining:
            waits.append(self._worker.fire_schedules(self._resolve).wait_ms)
        self._ran_at = now
        self.due = time.monotonic() + min((ms / 1000 for ms in waits if ms is not None), default=math.inf)
