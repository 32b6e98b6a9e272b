"""The service's thread: one selector loop that decides when the worker takes each step.

Hints only bring a step forward. Each is also taken once a poll interval, which is the guarantee.
"""

from __future__ import annotations

import logging
import math
import os
import selectors
import threading
import time
from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING

from runner.model.errors import StoreError
from runner.model.units import format_duration
from runner.service import events
from runner.service.executors.runs import Executor
from runner.service.worker import Worker
from runner.store import ops
from runner.store.database import Database, Ear
from runner.store.transitions import chores

if TYPE_CHECKING:
    from runner.service.backends.local import LocalHome

# How long one step may wait for the store before the loop attends to its processes again.
_PATIENCE = 0.1
_REPORT_EVERY = 0.5
_TIDY_EVERY = 60.0
_TIMER_HINT_GAP = 0.01
_LOOK_AGAIN = 0.05
_LONGEST_GATHER = 0.005
# After the grace period, how long it tries to record what it killed.
_LAST_WORDS = 3.0


class Loop:
    def __init__(self, home: LocalHome, database: Database) -> None:
        self._home, self._database, self._settings = home, database, home.settings
        self.worker = Worker(database, self._settings.lease_ms, _PATIENCE)
        self.selector = selectors.DefaultSelector()
        self.failure: BaseException | None = None
        self.pipe: Ear | None = None
        self._ear: Ear | None = None
        self._lease = self._settings.lease_ms / 1000
        self._interval = min(self._settings.poll_ms / 1000, self._lease / 3)
        self._calls: deque[Callable[[], None]] = deque()
        self._hints: set[str] = set()
        self._rung = self._behind = False
        self._poll_at = self._renew_at = self._timers_at = self._timed_at = self._resume_at = 0.0
        self._report_at = self._claim_at = self.kill_at = math.inf
        self._tidy_at = time.monotonic() + min(_TIDY_EVERY, self._lease / 6)
        self._sweep_from = self._troubled_since = self._gather_until = 0.0
        self._last_poll: int | None = None
        self._complained = False
        self._ended = threading.Event()
        self._bell, self._clapper = os.pipe()
        os.set_blocking(self._clapper, False)
        self.selector.register(self._bell, selectors.EVENT_READ, self._answer)
        database.listeners.append(self._committed)
        self.thread = threading.Thread(target=self._run, name="runner-service", daemon=True)
        self.thread.start()

    def wake(self) -> None:
        """Safe from any thread, and from a signal handler."""
        if not self._rung and self._clapper >= 0:
            self._rung = True
            os.write(self._clapper, b".")

    def soon(self, call: Callable[[], None]) -> None:
        self._calls.append(call)
        self.wake()

    def drain(self, grace_ms: int) -> None:
        self.worker.draining = True
        self.kill_at = min(self.kill_at, time.monotonic() + grace_ms / 1000)
        self.wake()

    def add(self, executor: Executor) -> None:
        self.worker.executors.append(executor)
        self.refresh()

    def join_workers(self) -> None:
        if self.pipe is None and (pipe := self._database.presence.join(self.worker.name)):
            self.pipe = pipe
            self.selector.register(pipe, selectors.EVENT_READ, lambda: self._hints.update(pipe.hear()))

    def refresh(self) -> None:
        """What the worker offers has changed."""
        self._poll_at = self._renew_at = 0.0

    def report_soon(self) -> None:
        if self._report_at == math.inf:
            self._report_at = time.monotonic() + _REPORT_EVERY
            if threading.current_thread() is not self.thread:
                self.wake()

    def join(self) -> None:
        self._ended.wait()  # an interrupted Thread.join can leave a live thread marked as ended
        self.thread.join()

    def disown(self) -> None:
        """In a forked child: lets go of what would keep the pool alive, and the worker present."""
        with open(os.devnull) as null:
            # Not closed, since the objects that own these numbers would close them again.
            for key in (self.selector.get_map() or {}).values():
                os.dup2(null.fileno(), key.fd, inheritable=False)

    def close(self) -> None:
        """Once the thread has ended."""
        clapper, self._clapper = self._clapper, -1
        if clapper >= 0:
            os.close(clapper)
            os.close(self._bell)

    def _committed(self, hints: str, changed: list[int] | None) -> None:
        if hints and (self.worker.executors or ops.TIMERS in hints):
            self._hints.update(hints)
            if threading.current_thread() is not self.thread:
                self.wake()

    def _answer(self) -> None:
        os.read(self._bell, 4096)
        self._rung = False
        while self._calls:
            self._calls.popleft()()

    def _run(self) -> None:
        worker, due = self.worker, 0.0
        try:
            while True:
                for key, _ in self.selector.select(min(max(due - time.monotonic(), 0), 3600)):
                    key.data()
                now = time.monotonic()
                if now >= self._resume_at:
                    self._use_store(now)
                if worker.draining and self._wind_down(now):
                    break
                due = self._next_due(now)
        except BaseException as error:
            self.failure = error
            events.logger.exception("the service stopped on an unexpected error")
        finally:
            try:
                self._finish()
            finally:
                self._ended.set()

    def _next_due(self, now: float) -> float:
        worker = self.worker
        due = math.inf
        for executor in worker.executors[:]:
            if (at := executor.step(now)) is not None:
                due = min(due, at)
            if executor.closed:
                worker.executors.remove(executor)
                due = now
        store_due = (
            now if self._hints else min(self._poll_at, self._timers_at, self._report_at, self._claim_at)
        )
        if worker.ended or self._is_hungry():
            store_due = min(store_due, self._gather_until if self._is_gathering(now) else now)
        due = min(due, max(store_due, self._resume_at))
        return min(due, self.kill_at if now < self.kill_at else self.kill_at + _LAST_WORDS)

    def _is_hungry(self) -> bool:
        if not self.worker.draining:
            for executor in self.worker.executors:
                if not executor.dry and executor.free():
                    return True
        return False

    def _use_store(self, now: float) -> None:
        try:
            if self._hints:
                self._take_hints(now)
            if now >= self._poll_at:
                self._poll(now)
            if now >= self._timers_at:
                self._run_timers(now)
            if now >= self._claim_at:
                self._claim_at = math.inf
                self._expect_work()
            if (self.worker.ended or self._is_hungry()) and not self._is_gathering(now):
                self._turn(now)
            if now >= self._report_at:
                self._report_at = math.inf
                self.worker.report()
        except StoreError as error:
            self._back_off(now, error)
        else:
            if self._complained:
                events.say(logging.WARNING, "store_back", "the store is back; carrying on")
            self._troubled_since, self._complained = 0.0, False

    def _turn(self, now: float) -> None:
        worker, started = self.worker, time.monotonic()
        run_ms = worker.ended[-1][0].took_ms if worker.ended else math.inf
        # While timers are behind, the job that should go first may not be ready yet.
        if worker.turn(claim=not (worker.draining or self._behind)):
            self._claim_at = now + _LOOK_AGAIN
        ended = time.monotonic()
        took = min(ended - started, _LONGEST_GATHER)
        self._gather_until = ended + 2 * took if run_ms < 2000 * took else 0.0
        if worker.sums.unstored:
            self.report_soon()

    def _is_gathering(self, now: float) -> bool:
        """Jobs that are as brief as a turn would each get one to themselves. A short wait lets them share."""
        return now < self._gather_until and not all(run.over for run in self.worker.latest)

    def _take_hints(self, now: float) -> None:
        while self._hints:
            hint = self._hints.pop()
            if hint == ops.WORK:
                self._expect_work()
            elif hint == ops.TIMERS:
                self._timers_at = min(self._timers_at, max(now, self._timed_at + _TIMER_HINT_GAP))
            elif self.worker.runs:
                self.worker.review(renew=False)

    def _expect_work(self) -> None:
        for executor in self.worker.executors:
            executor.dry = False

    def _poll(self, now: float) -> None:
        worker = self.worker
        # Early rather than late: the next poll may come after a third of the lease has passed.
        renew = now + self._interval > self._renew_at
        if worker.runs or (renew and worker.executors):
            worker.review(renew)
            if renew:
                self._renew_at = now + self._lease / 3
        worker.sweep(lambda store_now: self._may_sweep(now, store_now))
        if now >= self._tidy_at:
            worker.transact(chores.tidy)
            self._tidy_at = now + _TIDY_EVERY
        if worker.executors and self._ear is None and (ear := self._database.listen()):
            self._ear = ear
            self.selector.register(ear, selectors.EVENT_READ, self._hear)
        self._poll_at, self._timers_at = now + self._interval, now
        self._expect_work()

    def _may_sweep(self, now: float, store_now: int) -> bool:
        """After a stall, an outage or a jump of the clock, others get a whole lease to renew theirs."""
        gap = 0 if self._last_poll is None else (store_now - self._last_poll) / 1000
        if gap > self._interval + min(2, self._lease / 3):
            self._sweep_from, self._renew_at = now + self._lease, 0.0
        self._last_poll = store_now
        return now >= self._sweep_from

    def _run_timers(self, now: float) -> None:
        waits = [self.worker.wake()]
        self._behind = waits[0] == 0
        if self._settings.scheduler and not self.worker.draining:
            waits.append(self.worker.fire(self._home.resolve)[1])
        self._timed_at = now
        self._timers_at = time.monotonic() + min(
            (ms / 1000 for ms in waits if ms is not None), default=math.inf
        )

    def _hear(self) -> None:
        assert self._ear
        try:
            self._hints.update(self._ear.hear())
        except EOFError:
            self.selector.unregister(self._ear)
            self._ear.close()
            self._ear, self._poll_at = None, 0.0

    def _back_off(self, now: float, error: StoreError) -> None:
        self._troubled_since = self._troubled_since or now
        lasted = time.monotonic() - self._troubled_since
        if lasted >= 1 and not self._complained:
            self._complained = True
            message = f"not claiming, and retrying after {format_duration(lasted * 1000)} of trouble: {error}"
            events.say(logging.WARNING, "store_away", message)
        self._resume_at = time.monotonic() + min(lasted / 4 + 0.005, self._lease / 6, 2)
        self._report_at = min(self._report_at, now + _REPORT_EVERY)
        self.refresh()  # renew before anything else, and find any claim whose answer was lost

    def _wind_down(self, now: float) -> bool:
        worker = self.worker
        for executor in worker.executors:
            executor.close()
        if now >= self.kill_at:
            for run in list(worker.runs.values()):
                if not (run.over or (run.spared and run.cancelled)):
                    run.spared = run.cancelled = True
                    run.executor.kill(run)
        return not (worker.executors or worker.ended) or now >= self.kill_at + _LAST_WORDS

    def _finish(self) -> None:
        worker = self.worker
        worker.draining = True
        self._database.listeners.remove(self._committed)
        while self._calls:
            self._calls.popleft()()
        for executor in worker.executors:
            executor.abort(
                f"the service stopped: {self.failure}" if self.failure else "the service has stopped"
            )
        if self.pipe and not worker.ended:
            # Without its pipe there is no proof that it is dead, so threads that still run keep their leases.
            self._database.presence.forget(worker.name)
        try:
            if self.pipe or worker.sums.unstored:
                worker.leave()
        except StoreError:
            pass  # its row expires by itself
        for each in (self.pipe, self._ear, self.selector):
            if each:
                each.close()
