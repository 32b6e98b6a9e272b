"""The service's thread: one selector loop that runs each duty when it is due, and steps the executors."""

from __future__ import annotations

import os
import selectors
import threading
import time
from collections.abc import Callable

from runner.model.catalog import Resolver
from runner.model.errors import StoreError
from runner.service import events
from runner.service.duties.duty import Duty
from runner.service.duties.hints import Hints
from runner.service.duties.polling import Polling
from runner.service.duties.renewal import Renewal
from runner.service.duties.reporting import Reporting
from runner.service.duties.sweep import Sweep
from runner.service.duties.tidy import Tidy
from runner.service.duties.timers import Timers
from runner.service.duties.turns import Turns
from runner.service.mailbox import Mailbox
from runner.service.outage import Outage
from runner.service.runs import Executor
from runner.service.settings import ServiceSettings
from runner.service.shutdown import Shutdown
from runner.service.worker import Worker
from runner.store.database import Database
from runner.store.hints import TIMERS

# How long a duty may wait for the store before the loop attends to its processes again.
BUSY_TIMEOUT = 0.1


class Loop:
    def __init__(self, database: Database, settings: ServiceSettings, resolve: Resolver) -> None:
        self.worker = worker = Worker(database, settings.lease_ms, BUSY_TIMEOUT)
        self.selector = selectors.DefaultSelector()
        self.failure: BaseException | None = None
        self._mailbox, self._shutdown = Mailbox(self.selector), Shutdown(worker)
        self._outage = Outage(longest_pause=min(settings.lease_ms / 6000, 2))
        interval = min(settings.poll_ms, settings.lease_ms / 3) / 1000
        timers = Timers(worker, resolve, settings.scheduler)
        self._hints = Hints(worker, timers, self.selector, on_disconnect=self.poll_now)
        self._renewal, self._reporting = Renewal(worker, interval), Reporting(worker)
        self._sweep = Sweep(worker, interval, self._renewal)
        self._polling = Polling(worker, interval, self._hints, timers)
        # In the order in which they run: it renews before it revokes, and wakes jobs before it claims.
        self._duties: list[Duty] = [
            self._hints,
            self._renewal,
            self._sweep,
            Tidy(worker),
            self._polling,
            timers,
            Turns(worker, timers, self._reporting),
            self._reporting,
        ]
        database.listeners.append(self._on_commit)
        self._ended = threading.Event()
        self.thread = threading.Thread(target=self._run, name="runner-service", daemon=True)
        self.thread.start()

    @property
    def has_ended(self) -> bool:
        return self._ended.is_set()

    def wake(self) -> None:
        self._mailbox.wake()

    def soon(self, call: Callable[[], None]) -> None:
        """Has the loop's thread make the call."""
        self._mailbox.post(call)

    def drain(self, grace_ms: int) -> None:
        """Safe from a signal handler."""
        self._shutdown.begin(grace_ms)
        self.wake()

    def add(self, executor: Executor) -> None:
        self.open_presence()
        self.worker.executors.append(executor)
        self.poll_now()

    def open_presence(self) -> list[int]:
        """Shows this host's other processes that the worker is alive, for as long as these stay open."""
        self._hints.open_pipe()
        return [self._hints.pipe.fileno()] if self._hints.pipe else []

    def poll_now(self) -> None:
        self._renewal.renew_next_time()
        self._renewal.due = self._sweep.due = self._polling.due = 0.0

    def report_soon(self) -> None:
        if self._reporting.run_soon() and threading.current_thread() is not self.thread:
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
        self._mailbox.close()

    def _on_commit(self, hints: str, changed: list[int] | None) -> None:
        if hints and (self.worker.executors or TIMERS in hints):
            self._hints.add(hints)
            if threading.current_thread() is not self.thread:
                self.wake()

    def _run(self) -> None:
        due = 0.0
        try:
            while True:
                for key, _ in self.selector.select(min(max(due - time.monotonic(), 0), 3600)):
                    key.data()
                now = time.monotonic()
                if now >= self._outage.retry_at:
                    self._run_duties(now)
                if self.worker.draining and self._shutdown.step(now):
                    break
                due = min(self._step_executors(now), self._next_duty())
        except BaseException as error:
            self.failure = error
            events.logger.exception("the service stopped on an unexpected error")
        finally:
            try:
                self._finish()
            finally:
                self._ended.set()

    def _run_duties(self, now: float) -> None:
        try:
            for duty in self._duties:
                if now >= duty.due:
                    duty.run(now)
        except StoreError as error:
            self._outage.failed(now, error)
            self._reporting.run_soon()
            self.poll_now()  # renew before anything else, and find any claim whose answer was lost
        else:
            self._outage.succeeded()

    def _next_duty(self) -> float:
        return max(min([duty.due for duty in self._duties]), self._outage.retry_at)

    def _step_executors(self, now: float) -> float:
        """Returns when they, or a shutdown, next need a step."""
        due = self._shutdown.next_step(now)
        for executor in self.worker.executors[:]:
            if (at := executor.step(now)) is not None:
                due = min(due, at)
            if executor.is_drained:
                executor.release("the pool was stopped before it was ready")
                self.worker.executors.remove(executor)
                self.worker.gone_executors.append(executor.id)
                self._sweep.due = 0.0
                due = now
        return due

    def _finish(self) -> None:
        worker, is_present = self.worker, self._hints.pipe is not None
        worker.draining = True
        worker.database.listeners.remove(self._on_commit)
        self._mailbox.run_calls()
        cause = f"the service stopped: {self.failure}" if self.failure else "the service has stopped"
        for executor in worker.executors:
            executor.release(cause)
        if is_present and not worker.ended:
            # Without its pipe there is no proof that it is dead, so threads that still run keep their leases.
            worker.database.presence.forget(worker.name)
        try:
            if is_present or worker.sums or worker.has_pinned:
                worker.leave()
        except StoreError:
            pass  # its row expires by itself
        self._hints.close()
        self.selector.close()
