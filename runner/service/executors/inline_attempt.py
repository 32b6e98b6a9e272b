"""One attempt in the service's own process: the runtime of its `ctx`, and the means to interrupt it."""

from __future__ import annotations

import threading
import time
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from runner.execution import tracebacks
from runner.execution.attempt import Awaiter, ErrorHook, run_attempt, run_coroutine
from runner.execution.state import AttemptState
from runner.model import cpython, options, outcomes
from runner.model.catalog import Catalog
from runner.model.rows import is_batch_member
from runner.model.tasks import AnyTask
from runner.model.units import format_duration
from runner.service.runs import Run
from runner.service.worker import Worker
from runner.store.database import Fenced
from runner.store.ops import Store
from runner.store.transitions import checkpoints, leases

if TYPE_CHECKING:
    from runner.service.loop import Loop


class InlineSetup(NamedTuple):
    worker: Worker
    loop: Loop | None  # None under `poll`
    catalog: Catalog
    open_client: Callable[[Store], Any]
    awaiter: Awaiter | None  # runs coroutines on the caller's event loop


class _Runtime:
    data = None

    def __init__(self, setup: InlineSetup, run: Run, is_late: Callable[[], bool]) -> None:
        self._setup, self._run, self._is_late = setup, run, is_late
        self.store: Store = Fenced(setup.worker.database, run.lease)
        self.catalog, self.shares_loop = setup.catalog, setup.awaiter is not None

    def open_client(self) -> Any:
        return self._setup.open_client(self.store)

    def is_cancelled(self) -> bool:
        if self._run.cancelled or self._is_late():
            return True
        return self._setup.loop is None and not self.store.run(leases.is_wanted, self._run.lease)

    def report_progress(self, text: str) -> None:
        self._run.notes["progress"] = text
        if loop := self._setup.loop:
            loop.report_soon()
        else:
            self.store.run(checkpoints.note, self._run.lease.job_id, {"progress": text})


class InlineAttempt:
    is_coroutine = False
    thread: threading.Thread | None = None
    cancel_coroutine: Callable[[], object] | None = None

    def __init__(self, setup: InlineSetup, task: AnyTask, run: Run) -> None:
        self._setup, self._task, self.run = setup, task, run
        self._timeout_ms: int | None = options.settings(run.job["settings"])["timeout_ms"]
        self.deadline = None if self._timeout_ms is None else run.started + self._timeout_ms / 1000

    def perform(self, on_error: ErrorHook | None = None) -> None:
        task, run, cpu = self._task, self.run, time.thread_time()
        state = None
        if task.sees_job:
            state = AttemptState(task, run.job, _Runtime(self._setup, run, self._is_late))
        outcome = run_attempt(task, run.job["input"], state, self._await, on_error, is_batch_member(run.job))
        self.thread = None
        failure = outcome if isinstance(outcome, outcomes.Failed) else None
        if self._is_late():  # a cancelled coroutine's traceback shows where it was
            outcome = self._timed_out(failure.stack, failure.site) if failure else self._timed_out()
        elif failure and run.refund_attempt:
            outcome = outcomes.Released(had_raised=True)
        ran_elsewhere = task.is_async and self._setup.awaiter
        self._setup.worker.end(
            run, outcome, None if ran_elsewhere else int((time.thread_time() - cpu) * 1000)
        )

    def time_out(self) -> None:
        """Ends the run, though its thread may go on."""
        import traceback

        frame = cpython.current_frame(self.thread) if self.thread else None
        stack = traceback.extract_stack(frame) if frame else traceback.StackSummary()
        frames = [each for each in stack if tracebacks.is_users(each.filename)]
        site = tracebacks.site_of([(each.filename, each.lineno or 0) for each in reversed(frames)])
        self.run.cancelled = True
        self._setup.worker.end(self.run, self._timed_out("".join(traceback.format_list(frames)), site))

    def _is_late(self) -> bool:
        return self.deadline is not None and time.monotonic() >= self.deadline

    def _timed_out(self, stack: str = "", site: str = "") -> outcomes.Failed:
        return outcomes.timed_out(format_duration(self._timeout_ms or 0), stack, site)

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
        value, error = (self._setup.awaiter or run_coroutine)(guarded())
        if error:
            raise error
        return value
