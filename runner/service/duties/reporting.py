"""Stores output, progress and run sums, a moment after there are any."""

import math
import time

from runner.service.worker import Worker

_DELAY = 0.5


class Reporting:
    def __init__(self, worker: Worker) -> None:
        self._worker = worker
        self.due = math.inf

    def run_soon(self) -> bool:
        """Safe from any thread. Returns whether that brought it forward."""
        is_new = self.due == math.inf
        if is_new:
            self.due = time.monotonic() + _DELAY
        return is_new

    def run(self, now: float) -> None:
        self.due = math.inf  # first, so that news which comes meanwhile asks for another run
        self._worker.report()
