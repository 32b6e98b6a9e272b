"""An orderly stop: claim no more, wait out the grace period, then kill what is left and put it back."""

import math
import time

from runner.service.worker import Worker

# After the grace period, how long it tries to record what it killed.
_FINAL_FLUSH_TIMEOUT = 3.0


class Shutdown:
    def __init__(self, worker: Worker) -> None:
        self._worker, self._kill_at = worker, math.inf

    def begin(self, grace_ms: int) -> None:
        self._worker.draining = True
        self._kill_at = min(self._kill_at, time.monotonic() + grace_ms / 1000)

    def next_step(self, now: float) -> float:
        return self._kill_at if now < self._kill_at else self._kill_at + _FINAL_FLUSH_TIMEOUT

    def step(self, now: float) -> bool:
        """Returns whether the loop may end."""
        worker = self._worker
        for executor in worker.executors:
            executor.close()
        if now >= self._kill_at:
            for run in list(worker.runs.values()):
                if not (run.has_ended or (run.refund_attempt and run.cancelled)):
                    run.refund_attempt = run.cancelled = True
                    run.executor.kill(run)
        return not (worker.executors or worker.ended) or now >= self._kill_at + _FINAL_FLUSH_TIMEOUT
