"""Running jobs in the service's own process: on threads, or in the caller of `poll`."""

from __future__ import annotations

import heapq
import os
import queue
import sys
import threading
import time
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any

from runner.api.jobs import Jobs
from runner.execution.attempt import run_attempt, run_coroutine
from runner.execution.context import context_for
from runner.model import options, outcomes
from runner.model.tasks import AnyTask
from runner.model.units import format_duration
from runner.service.backends.base import Home
from runner.service.executors.runs import Executor, Run
from runner.store.database import Fenced
from runner.store.ops import Store
from runner.store.transitions import checkpoints, leases
from runner.store.transitions.claiming import Offer

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

    from runner.service.backends.local import LocalHome
    from runner.service.worker import Worker

Awaiter = Callable[[Awaitable[Any]], Any]


def on_loop(loop: AbstractEventLoop) -> Awaiter:
    import asyncio

    return lambda awaitable: asyncio.run_coroutine_threadsafe(awaitable, loop).result()  # type: ignore[arg-type]


class _Attempt:
    """An inline run: the `Link` of its ctx, and the means to interrupt it."""

    data = None
    is_coroutine = False

    def __init__(self, owner: Inline, run: Run) -> None:
        self._owner, self.run = owner, run
        self.timeout_ms: int | None = options.settings(run.job["settings"])["timeout_ms"]
        self.deadline = None if self.timeout_ms is None else run.started + self.timeout_ms / 1000
        self.shares_loop = owner.awaiter is not None
        self.thread: threading.Thread | None = None
        self.cancel_coroutine: Callable[[], object] | None = None

    @property
    def store(self) -> Store:
        return Fenced(self._owner.home.database, self.run.lease)

    def jobs(self) -> Jobs:
        home = self._owner.home
        client = Home(self.store, home.name, home.defaults)
        client.described = home.described
        return Jobs(client)

    def cancelled(self) -> bool:
        if not self._owner.home.has_thread and not self.run.cancelled:
            self.run.cancelled = not self.store.run(leases.is_wanted, self.run.lease)
        return self.run.cancelled or self.is_late()

    def progress(self, text: str) -> None:
        self.run.notes["progress"] = text
        if loop := self._owner.home.loop:
            loop.report_soon()
        else:
            self.store.run(checkpoints.note, self.run.lease[0], {"progress": text})

    def is_late(self) -> bool:
        return self.deadline is not None and time.monotonic() >= self.deadline

    def timed_out(self) -> outcomes.Outcome:
        import traceback

        frame = sys._current_frames().get(self.thread.ident or 0) if self.thread else None
        frames = (
            [each for each in traceback.extract_stack(frame) if outcomes.is_users(each.filename)]
            if frame
            else []
        )
        site = outcomes.site_of([(each.filename, each.lineno or 0) for each in reversed(frames)])
        return outcomes.timed_out(
            format_duration(self.timeout_ms or 0), "".join(traceback.format_list(frames)), site
        )

    def perform(self, on_error: Callable[[BaseException], None] | None = None) -> None:
        job, cpu = self.run.job, time.thread_time()
        task = self._owner.tasks[job["task"]]
        ctx = context_for(task, job, self) if self._owner.described[task.name]["sees_job"] else None  # type: ignore[arg-type]
        outcome = run_attempt(task, job["input"], ctx, self._await, on_error)
        self.thread = None
        if self.is_late():  # a cancelled coroutine's traceback shows where it was
            place = (outcome[1]["stack"], outcome[2]) if outcome[0] == outcomes.FAILED else ()
            outcome = outcomes.timed_out(format_duration(self.timeout_ms or 0), *place)
        elif self.run.spared and outcome[0] == outcomes.FAILED:
            outcome = outcomes.released(had_raised=True)
        cpu_ms = None if task.is_async and self.shares_loop else int((time.thread_time() - cpu) * 1000)
        self._owner.worker.end(self.run, outcome, cpu_ms)

    def _await(self, awaitable: Awaitable[Any]) -> Any:
        import asyncio

        async def guarded() -> tuple[Any, BaseException | None]:
            # Nothing may escape: a SystemExit would stop the caller's loop.
            loop, me = asyncio.get_running_loop(), asyncio.current_task()
            assert me
            timer = self.deadline and loop.call_later(self.deadline - time.monotonic(), me.cancel)
            self.cancel_coroutine = lambda: loop.call_soon_threadsafe(me.cancel)
            try:
                return await awaitable, None
            except BaseException as error:
                return None, error
            finally:
                self.cancel_coroutine = None
                if timer:
                    timer.cancel()

        self.is_coroutine = True
        value, error = (self._owner.awaiter or run_coroutine)(guarded())
        if error:
            raise error
        return value


class Inline(Executor):
    def __init__(
        self,
        home: LocalHome,
        tasks: dict[str, AnyTask],
        size: int,
        queues: list[str] | None,
        awaiter: Awaiter | None,
    ) -> None:
        super().__init__(home.defaults)
        self.home, self.tasks, self.size, self.awaiter = home, tasks, size, awaiter
        self.worker: Worker = home.worker
        self.describe({name: task.describe() for name, task in tasks.items()}, Offer(set(tasks), queues))
        self._active: set[Run] = set()
        self._deadlines: list[tuple[float, int, _Attempt]] = []
        self._inbox: queue.SimpleQueue[_Attempt | None] = queue.SimpleQueue()
        self._threads: set[threading.Thread] = set()
        self._closing = False
        self._pid = os.getpid()

    def free(self) -> list[int]:
        return [] if self._closing else [self._pid] * (self.size - len(self._active))

    def start(self, run: Run) -> None:
        attempt = run.handle = _Attempt(self, run)
        self._active.add(run)
        if attempt.deadline is not None:
            heapq.heappush(self._deadlines, (attempt.deadline, id(attempt), attempt))
        if len(self._threads) < len(self._active):
            thread = threading.Thread(target=self._work, name="runner-inline", daemon=True)
            self._threads.add(thread)
            thread.start()
        self._inbox.put(attempt)

    def kill(self, run: Run) -> None:
        if cancel := run.handle.cancel_coroutine:
            try:
                cancel()
            except RuntimeError:
                self._abandon(run)  # its loop has closed
        elif run.spared:
            self._abandon(run)  # a thread cannot be killed, so it is left to its lease

    def step(self, now: float) -> float | None:
        deadlines = self._deadlines
        if len(deadlines) > 2 * self.size + 64:
            deadlines[:] = sorted(entry for entry in deadlines if not entry[2].run.over)
        while deadlines and (deadlines[0][2].run.over or deadlines[0][0] <= now):
            attempt = heapq.heappop(deadlines)[2]
            if attempt.run.over or attempt.run not in self._active:
                continue
            if attempt.is_coroutine and now < (attempt.deadline or 0) + 1:
                # It has been cancelled, and gets a moment to unwind before its place is given away.
                heapq.heappush(deadlines, (now + 1, id(attempt), attempt))
                continue
            attempt.run.cancelled = True
            self.worker.end(attempt.run, attempt.timed_out())
            self._abandon(attempt.run)
        return deadlines[0][0] if deadlines else None

    def close(self) -> None:
        self._closing = True

    @property
    def closed(self) -> bool:
        if self._closing and not self._active:
            self.abort("")
            return True
        return False

    def abort(self, cause: str) -> None:
        for run in list(self._active):
            run.cancelled = True
            self._abandon(run)
        threads, self._threads = self._threads, set()
        for _ in threads:
            self._inbox.put(None)
        for thread in threads:
            thread.join(1)

    def _abandon(self, run: Run) -> None:
        self._threads.discard(run.handle.thread)
        self._active.discard(run)

    def _work(self) -> None:
        me, loop = threading.current_thread(), self.home.loop
        assert loop
        while me in self._threads and (attempt := self._inbox.get()):
            attempt.thread = me
            if attempt.run in self._active:  # it may have timed out before any thread was free
                try:
                    attempt.perform()
                except BaseException as error:  # from the user's code outside the handler, such as a schema
                    self.worker.end(attempt.run, outcomes.raised(error))
            self._active.discard(attempt.run)
            del attempt
            loop.wake()


class Polled(Inline):
    """Runs each job at once, in the thread that claimed it."""

    claimed: Run | None = None

    def free(self) -> list[int]:
        return [] if any(getattr(each, "claimed", None) for each in self.worker.executors) else [os.getpid()]

    def start(self, run: Run) -> None:
        self.claimed = run

    def perform(self, on_error: Callable[[BaseException], None] | None) -> None:
        def watch(error: BaseException) -> None:
            if isinstance(error, KeyboardInterrupt):
                raise error
            if on_error:
                on_error(error)

        assert self.claimed
        run, self.claimed = self.claimed, None
        try:
            _Attempt(self, run).perform(watch)
        finally:
            self.worker.end(run, outcomes.released())  # only if it was interrupted
