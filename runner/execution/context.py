"""The `ctx` that a handler is given."""

from __future__ import annotations

import os
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import AbstractContextManager, asynccontextmanager
from contextvars import ContextVar
from datetime import UTC, datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any, Generic, ParamSpec, TypeVar, Unpack, overload

from runner.execution.durable import Journal
from runner.model import units
from runner.model.errors import StopAttempt

if TYPE_CHECKING:
    from pathlib import Path

    from runner.execution.state import AttemptState
    from runner.model.records import JobRecord
    from runner.model.rows import Call
    from runner.model.submissions import MapOptions
    from runner.model.tasks import AnyTask

P = ParamSpec("P")
T = TypeVar("T")
Client = TypeVar("Client")  # `Jobs`, which is in a higher layer; `runner/__init__.py` fills it in
_PARK_POLL = 0.005
_LONGEST_HOLD = 30.0  # a step may be waiting for a lock that the parking branch has
# The async durable calls that the running code is inside.
_enclosing: ContextVar[tuple[object, ...]] = ContextVar("enclosing", default=())


class BaseContext(Generic[Client]):
    def __init__(self, state: AttemptState) -> None:
        self._state = state
        self.attempt = state.row["attempts"]
        self.data = state.runtime.data

    @property
    def job(self) -> JobRecord:
        return self._state.job

    @property
    def scheduled_for(self) -> datetime | None:
        ms = self._state.row["scheduled_for"]
        return None if ms is None else datetime.fromtimestamp(ms / 1000, UTC)

    @cached_property
    def jobs(self) -> Client:
        """A client whose writes are refused once this attempt has lost its lease."""
        client: Client = self._state.runtime.open_client()
        return client

    @property
    def cancelled(self) -> bool:
        """True once the job is cancelled or has timed out."""
        return self._state.runtime.is_cancelled()

    def progress(self, done: float, total: float | None = None) -> None:
        """Reports how far the job has come. Cheap enough for an inner loop."""
        self._state.set_progress(done, total)

    def atomic_path(self, path: str | os.PathLike[str]) -> AbstractContextManager[Path]:
        """Yields a path to write to. The file then appears at `path` whole and synced, or not at all."""
        return self._state.atomic_path(os.path.realpath(path))

    @cached_property
    def _journal(self) -> Journal:
        return Journal(self._state)


class Context(BaseContext[Client]):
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


class AsyncContext(BaseContext[Client]):
    """The `ctx` of an `async def` handler: as `Context`, but the durable calls are awaited."""

    @overload
    def step(
        self, name: str, fn: Callable[P, Awaitable[T]], /, *args: P.args, **kwargs: P.kwargs
    ) -> Awaitable[T]: ...
    @overload
    def step(self, name: str, fn: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> Awaitable[T]: ...
    async def step(self, name: str, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        async with self._call("step", name) as call:
            if not await self._off_loop(self._journal.is_finished, call):
                with self._journal.inside(call):
                    value = fn(*args, **kwargs)
                    if isinstance(value, Awaitable):
                        value = await value
                await self._off_loop(self._journal.save, call, value)
            return self._journal.value(call)

    async def sleep(self, name: str, duration: units.Duration | datetime) -> None:
        async with self._call("sleep", name) as call:
            await self._off_loop(self._journal.sleep, call, duration)

    async def wait_for_signal(self, name: str, *, timeout: units.Duration | datetime | None = None) -> Any:
        async with self._call("signal", name) as call:
            return await self._off_loop(self._journal.wait_for_signal, call, timeout)

    async def map(
        self, name: str, task: str | AnyTask, inputs: Iterable[Any], **options: Unpack[MapOptions]
    ) -> list[JobRecord]:
        async with self._call("map", name) as call:
            return await self._off_loop(self._journal.map, call, task, inputs, options)

    @asynccontextmanager
    async def _call(self, kind: str, name: str) -> AsyncIterator[Call]:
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
        except StopAttempt:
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

    async def _off_loop(self, function: Callable[..., T], *args: Any) -> T:
        if not self._state.runtime.shares_loop:
            return function(*args)
        import asyncio

        return await asyncio.to_thread(function, *args)


def context_for(state: AttemptState) -> BaseContext[Any]:
    return AsyncContext(state) if state.task.is_async else Context(state)
