"""Running jobs on threads of the service's own process."""

from __future__ import annotations

import heapq
import queue
import threading

from runner.execution.tracebacks import failure_from
from runner.model.tasks import AnyTask
from runner.service.executors.in_process import InProcess
from runner.service.executors.inline_attempt import InlineAttempt, InlineSetup
from runner.service.runs import JOB_THREAD, Run


class Inline(InProcess):
    def __init__(
        self, setup: InlineSetup, tasks: dict[str, AnyTask], size: int, queues: list[str] | None
    ) -> None:
        super().__init__(setup, tasks, queues)
        self.size = size
        self._active: dict[Run, InlineAttempt] = {}
        self._deadlines: list[tuple[float, int, InlineAttempt]] = []  # a heap
        self._inbox: queue.SimpleQueue[InlineAttempt | None] = queue.SimpleQueue()
        self._threads: set[threading.Thread] = set()
        self._closing = False

    def capacity(self) -> int:
        return 0 if self._closing else self.size - len(self._active)

    def start(self, run: Run) -> None:
        attempt = self._active[run] = self._attempt_for(run)
        if attempt.deadline is not None:
            heapq.heappush(self._deadlines, (attempt.deadline, id(attempt), attempt))
        if len(self._threads) < len(self._active):
            thread = threading.Thread(target=self._work, name=JOB_THREAD, daemon=True)
            self._threads.add(thread)
            thread.start()
        self._inbox.put(attempt)

    def kill(self, run: Run) -> None:
        attempt = self._active.get(run)
        if attempt and (cancel := attempt.cancel_coroutine):
            try:
                cancel()
            except RuntimeError:
                self._abandon(run)  # its loop has closed
        elif run.refund_attempt:
            self._abandon(run)  # a thread cannot be killed, so it is left to its lease

    def step(self, now: float) -> float | None:
        deadlines = self._deadlines
        if len(deadlines) > 2 * self.size + 64:
            deadlines[:] = sorted((at, n, each) for at, n, each in deadlines if not each.run.has_ended)
        while deadlines:
            at, _, attempt = deadlines[0]
            if at > now and not attempt.run.has_ended:
                return at
            heapq.heappop(deadlines)
            if attempt.run.has_ended or attempt.run not in self._active:
                continue
            if attempt.is_coroutine and now < (attempt.deadline or 0) + 1:
                # It has been cancelled, and gets a moment to unwind before it is abandoned.
                heapq.heappush(deadlines, (now + 1, id(attempt), attempt))
            else:
                attempt.time_out()
                self._abandon(attempt.run)
        return None

    def close(self) -> None:
        self._closing = True

    @property
    def is_drained(self) -> bool:
        return self._closing and not self._active

    def release(self, cause: str) -> None:
        for run in list(self._active):
            run.cancelled = True
            self._abandon(run)
        threads, self._threads = self._threads, set()
        for _ in threads:
            self._inbox.put(None)
        for thread in threads:
            thread.join(1)

    def _abandon(self, run: Run) -> None:
        """Stops counting the run and its thread, so that another can start."""
        if (attempt := self._active.pop(run, None)) and (thread := attempt.thread):
            self._threads.discard(thread)

    def _work(self) -> None:
        me, loop = threading.current_thread(), self._setup.loop
        assert loop
        while me in self._threads and (attempt := self._inbox.get()):
            attempt.thread = me
            if attempt.run in self._active:  # it may have timed out before any thread was free
                try:
                    attempt.perform()
                except BaseException as error:  # from the user's code outside the handler, such as a schema
                    loop.worker.end(attempt.run, failure_from(error))
            self._active.pop(attempt.run, None)
            del attempt
            loop.wake()
