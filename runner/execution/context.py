"""The `ctx` that a handler is given."""

from __future__ import annotations

import os
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import AbstractContextManager, asynccontextmanager
from contextvars import ContextVar
from datetime import UTC, datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any, ParamSpec, Protocol, TypeVar, Unpack, overload

from runner.execution import atomic
from runner.execution.durable import Journal
from runner.model import units, values
from runner.model.errors import Parked, StoreUnavailable
from runner.model.options import MapOptions
from runner.model.records import JobRecord, job_record
from runner.store.transitions import checkpoints

if TYPE_CHECKING:
    from pathlib import Path

    from runner.api.jobs import Jobs
    from runner.model.outcomes import Outcome
    from runner.model.tasks import AnyTask
    from runner.store.ops import Store
    from runner.store.tx import Row

P = ParamSpec("P")
T = TypeVar("T")
# Progress reports that may be sent in a burst, and in each second after it.
_PROGRESS_RATE = 20
_PARK_POLL = 0.005
_LONGEST_HOLD = 30.0  # a step may be waiting for a lock that the parking branch has
# The async durable calls that the running code is inside.
_enclosing: ContextVar[tuple[object, ...]] = ContextVar("enclosing", default=())


class Link(Protocol):
    """What an attempt needs from wherever it runs."""

    store: Store  # fenced by the attempt's lease
    data: Any
    shares_loop: bool  # with its caller, who must not be blocked

    def jobs(self) -> Jobs: ...
    def cancelled(self) -> bool: ...
    def progress(self, text: str) -> None: ...


class BaseContext:
    def __init__(self, task: AnyTask, row: Row, link: Link) -> None:
        self._task, self._row, self._link = task, row, link
        self.attempt: int = row["attempts"]
        self.data = link.data
        self._verdict: Outcome | None = None  # stands whatever the handler does next
        self._unsent: tuple[float, float | None] | None = None
        self._allowance, self._sent_at = float(_PROGRESS_RATE), 0.0
        self._mark = f"runner-{row['id']}-{row['created_at']:x}"
        self._folders: list[str] = values.decode(row["folders"]) or []
        for folder in self._folders:
            atomic.remove_leftovers(folder, self._mark)

    @cached_property
    def job(self) -> JobRecord:
        return job_record(self._row)

    @property
    def scheduled_for(self) -> datetime | None:
        ms = self._row["scheduled_for"]
        return None if ms is None else datetime.fromtimestamp(ms / 1000, UTC)

    @cached_property
    def jobs(self) -> Jobs:
        """A client whose writes are refused once this attempt has lost its lease."""
        return self._link.jobs()

    @property
    def cancelled(self) -> bool:
        """True once the job is cancelled or has timed out."""
        return self._link.cancelled()

    def progress(self, done: float, total: float | None = None) -> None:
        """Reports how far the job has come. Cheap enough for an inner loop."""
        self._unsent = (done, total)
        now = time.monotonic()
        allowance = self._allowance + (now - self._sent_at) * _PROGRESS_RATE
        if allowance >= 1:
            self._allowance, self._sent_at = min(allowance, _PROGRESS_RATE) - 1, now
            self._send_progress()

    def atomic_path(self, path: str | os.PathLike[str]) -> AbstractContextManager[Path]:
        """Yields a path to write to. The file then appears at `path` whole and synced, or not at all."""
        target = os.path.realpath(path)
        if (folder := os.path.dirname(target)) not in self._folders:
            self._folders.append(folder)
            try:
                self._link.store.run(
                    checkpoints.note, self._row["id"], {"folders": values.encode(self._folders)}
                )
            except StoreUnavailable:
                pass  # an outage must not fail the job for the sake of tidiness
        return atomic.replace(target, self._mark)

    def _send_progress(self) -> None:
        if self._unsent:
            (done, total), self._unsent = self._unsent, None
            if not (hasattr(done, "__float__") and (total is None or hasattr(total, "__float__"))):
                raise ValueError(f"progress takes numbers, not {units.shown((done, total))}")
            self._link.progress(values.encode({"done": done, "total": total}, "progress"))

    @cached_property
    def _journal(self) -> Journal:
        return Journal(self)


class Context(BaseContext):
    """The `ctx` of a plain handler. The four calls below need `durable=True`."""

    def step(self, name: str, fn: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Runs `fn` unless a value is stored, and returns the stored value: its JSON form."""
        call = self._journal.call("step", name)
        if not self._journal.is_finished(call):
            with self._journal.inside(call):
                value = fn(*args, **kwargs)
            self._journal.save(call, value)
        return self._journal.value(call)  # type: ignore[no-any-return]

    def sleep(self, name: str, duration: units.Duration | datetime) -> None:
        """Parks the job until a deadline that the first call fixes."""
        self._journal.sleep(self._journal.call("sleep", name), duration)

    def wait_for_signal(self, name: str, *, timeout: units.Duration | datetime | None = None) -> Any:
        """Parks the job until `Jobs.signal`, and returns the payload."""
        return self._journal.wait_for_signal(self._journal.call("signal", name), timeout)

    def map(
        self, name: str, task: str | AnyTask, inputs: Iterable[Any], **options: Unpack[MapOptions]
    ) -> list[JobRecord]:
        """Pushes a child for each input, once, and parks the job until all have ended."""
        return self._journal.map(self._journal.call("map", name), task, inputs, options)


class AsyncContext(BaseContext):
    """The `ctx` of an `async def` handler: as `Context`, but the durable calls are awaited."""

    @overload
    def step(
        self, name: str, fn: Callable[P, Awaitable[T]], /, *args: P.args, **kwargs: P.kwargs
    ) -> Awaitable[T]: ...
    @overload
    def step(self, name: str, fn: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> Awaitable[T]: ...
    async def step(self, name: str, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        async with self._call("step", name) as call:
            if not await self._aside(self._journal.is_finished, call):
                with self._journal.inside(call):
                    value = fn(*args, **kwargs)
                    if isinstance(value, Awaitable):
                        value = await value
                await self._aside(self._journal.save, call, value)
            return self._journal.value(call)

    async def sleep(self, name: str, duration: units.Duration | datetime) -> None:
        async with self._call("sleep", name) as call:
            await self._aside(self._journal.sleep, call, duration)

    async def wait_for_signal(self, name: str, *, timeout: units.Duration | datetime | None = None) -> Any:
        async with self._call("signal", name) as call:
            return await self._aside(self._journal.wait_for_signal, call, timeout)

    async def map(
        self, name: str, task: str | AnyTask, inputs: Iterable[Any], **options: Unpack[MapOptions]
    ) -> list[JobRecord]:
        async with self._call("map", name) as call:
            return await self._aside(self._journal.map, call, task, inputs, options)

    @asynccontextmanager
    async def _call(self, kind: str, name: str) -> AsyncIterator[Row]:
        """Holds a park back until the calls beside it have ended, or their steps would run twice."""
        import asyncio

        me = object()
        self._open.add(me)
        token = _enclosing.set((*_enclosing.get(), me))
        try:
            call = self._journal.call(kind, name)
            if kind != "step":
                await asyncio.sleep(0)  # so that steps gathered with it start first
            yield call
        except Parked:
            self._open.difference_update(_enclosing.get())
            deadline = time.monotonic() + _LONGEST_HOLD
            while self._open and time.monotonic() < deadline:
                await asyncio.sleep(_PARK_POLL)
            raise
        finally:
            self._open.discard(me)
            _enclosing.reset(token)

    @cached_property
    def _open(self) -> set[object]:
        return set()

    async def _aside(self, function: Callable[..., T], *args: Any) -> T:
        if not self._link.shares_loop:
            return function(*args)
        import asyncio

        return await asyncio.to_thread(function, *args)


def context_for(task: AnyTask, row: Row, link: Link) -> BaseContext:
    return (AsyncContext if task.is_async else Context)(task, row, link)
