"""Takes a turn when a run has ended, or an executor has room and there may be jobs for it."""

import math
import time

from runner.service.duties.reporting import Reporting
from runner.service.duties.timers import Timers
from runner.service.runs import Run
from runner.service.turn import take_turn
from runner.service.worker import Worker

_LOOK_AGAIN = 0.05
_LONGEST_TURN = 0.005  # that counts towards the wait for brief jobs


class Turns:
    """Jobs that are as brief as a turn would each get one to themselves, so it waits a little for them."""

    def __init__(self, worker: Worker, timers: Timers, reporting: Reporting) -> None:
        self._worker, self._timers, self._reporting = worker, timers, reporting
        self._look_again_at = math.inf
        self._wait_until = 0.0
        self._last_started: list[Run] = []

    @property
    def due(self) -> float:
        if not (self._worker.ended or self._can_claim()):
            return self._look_again_at
        for run in self._last_started:
            if not run.has_ended:
                return self._wait_until
        return 0.0

    def run(self, now: float) -> None:
        worker, started = self._worker, time.monotonic()
        if now >= self._look_again_at:
            self._look_again_at = math.inf
            worker.expect_work()
            return
        run_ms = worker.ended[-1].run.took_ms if worker.ended else math.inf
        # While timers are behind, the job that should go first may not be ready yet.
        turn = take_turn(worker, claim=not (worker.draining or self._timers.is_behind))
        if turn.passed_over:
            self._look_again_at = now + _LOOK_AGAIN
        ended = time.monotonic()
        two_turns = 2 * min(ended - started, _LONGEST_TURN)
        self._wait_until = ended + two_turns if run_ms < 1000 * two_turns else 0.0
        self._last_started = turn.started
        if worker.sums:
            self._reporting.run_soon()

    def _can_claim(self) -> bool:
        if not self._worker.draining:
            for executor in self._worker.executors:
                if not executor.no_ready_jobs and executor.capacity():
                    return True
        return False
