"""Acts as if every hint had come, since any may be lost. This is what makes the service right."""

from runner.service.duties.hints import Hints
from runner.service.duties.timers import Timers
from runner.service.worker import Worker


class Polling:
    def __init__(self, worker: Worker, interval: float, hints: Hints, timers: Timers) -> None:
        self._worker, self._interval, self._hints, self._timers = worker, interval, hints, timers
        self.due = 0.0

    def run(self, now: float) -> None:
        if self._worker.executors:
            self._hints.listen_to_server()
        self._timers.due = now
        self._worker.expect_work()
        self.due = now + self._interval
