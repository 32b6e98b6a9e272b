"""Running jobs one at a time in the thread that calls `poll`, for a handle with no service."""

from __future__ import annotations

import contextlib
import threading
from collections import deque

from runner.execution.attempt import ErrorHook
from runner.model import outcomes
from runner.model.errors import StoreError
from runner.model.tasks import AnyTask
from runner.service.executors.in_process import InProcess
from runner.service.executors.inline_attempt import InlineAttempt, InlineSetup
from runner.service.runs import Run
from runner.service.turn import take_turn
from runner.service.worker import Worker
from runner.store.presence import Pipe


class _Polled(InProcess):
    """Only collects what is claimed. It has no thread and no process to manage."""

    size = 1
    is_drained = False

    def __init__(
        self,
        setup: InlineSetup,
        tasks: dict[str, AnyTask],
        queues: list[str] | None,
        claimed: deque[InlineAttempt],
    ) -> None:
        super().__init__(setup, tasks, queues)
        self._claimed = claimed

    def capacity(self) -> int:
        return 1

    def start(self, run: Run) -> None:
        self._claimed.append(self._attempt_for(run))

    def kill(self, run: Run) -> None: ...
    def step(self, now: float) -> None: ...
    def close(self) -> None: ...
    def release(self, cause: str) -> None: ...


class Poller:
    def __init__(self, worker: Worker) -> None:
        self.worker, self._lock = worker, threading.RLock()
        self._executors: list[_Polled] = []
        self._claimed: deque[InlineAttempt] = deque()
        self._pipe: Pipe | None = None

    def add(self, setup: InlineSetup, tasks: dict[str, AnyTask], queues: list[str] | None) -> InProcess:
        # One executor for the same queues, so that `poll` keeps to the order among all its tasks.
        for executor in self._executors:
            if executor.claim_filter.queues == queues:
                executor.update(tasks)
                return executor
        self._executors.append(executor := _Polled(setup, tasks, queues, self._claimed))
        self.worker.executors = [*self._executors]
        return executor

    def show_alive(self) -> None:
        """It renews nothing between polls, so its pins need this host's proof that it lives."""
        self._pipe = self._pipe or self.worker.database.presence.join(self.worker.name)

    def poll(self, on_error: ErrorHook | None) -> int:
        with self._lock:
            worker, count = self.worker, 0
            worker.release_unanswered_claims()
            worker.sweep(lambda _: True)
            worker.repair_counts()
            try:
                while True:
                    if not self._claimed:
                        self._claim()
                    if not self._claimed:
                        return count
                    self._perform(self._claimed.popleft(), on_error)
                    count += 1
            finally:
                while self._claimed:  # it was interrupted
                    worker.end(self._claimed.popleft().run, outcomes.Released())
                take_turn(worker, claim=False)
                worker.report()

    def close(self) -> None:
        """Once no other thread is in `poll`."""
        with self._lock:
            worker = self.worker
            if worker.has_pinned:
                worker.has_pinned = False
                with contextlib.suppress(StoreError):  # its pins expire by themselves
                    worker.leave()
            if self._pipe:
                worker.database.presence.forget(worker.name)
                self._close_pipe()

    def start_afresh(self) -> None:
        """In a forked child."""
        self._lock = threading.RLock()
        self._claimed.clear()
        self._close_pipe()
        self.worker.start_afresh()

    def _close_pipe(self) -> None:
        if self._pipe:
            self._pipe.close()
            self._pipe = None

    def _claim(self) -> None:
        if self.worker.ended:
            take_turn(self.worker, claim=False)
        while self.worker.wake_due_jobs() == 0:
            pass
        take_turn(self.worker, claim=True)

    def _perform(self, attempt: InlineAttempt, on_error: ErrorHook | None) -> None:
        def on_handler_error(error: BaseException) -> None:
            if isinstance(error, KeyboardInterrupt):
                raise error
            if on_error:
                on_error(error)

        try:
            attempt.perform(on_handler_error)
        finally:
            self.worker.end(attempt.run, outcomes.Released())  # only if it was interrupted
