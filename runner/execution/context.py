"""The `ctx` that a handler is given."""

from __future__ import annotations

import os
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Mapping
from contextlib import AbstractContextManager
from datetime import UTC, datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any, Generic, ParamSpec, TypeVar, Unpack, cast, overload

from runner.execution.durable.journal import Journal, Name, call_site
from runner.model import units

if TYPE_CHECKING:
    from pathlib import Path

    from runner.execution.durable.branches import Branches
    from runner.execution.durable.stored import Invocation
    from runner.execution.state import AttemptState
    from runner.model.records import JobRecord
    from runner.model.submissions import MapOptions
    from runner.model.tasks import AnyTask

P = ParamSpec("P")
T = TypeVar("T")
Client = TypeVar("Client")  # `Jobs`, which is in a higher layer; `runner/__init__.py` fills it in


class BaseContext(Generic[Client]):
    def __init__(self, state: AttemptState) -> None:
        self._state = state
        self.attempt = state.row["attempts"]
        self.data = state.runtime.data
        self._made_journal = Journal(state) if state.task.durable else None

    @property
    def job(self) -> JobRecord:
        return self._state.job

    @property
    def scheduled_for(self) -> datetime | None:
        ms = self._state.row["scheduled_for"]
        return None if ms is None else datetime.fromtimestamp(ms / 1000, UTC)

    @property
    def idempotency_key(self) -> str:
        """The same at every attempt of this job, and different for every other job in any store."""
        return self._state.idempotency_key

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

    @property
    def _journal(self) -> Journal:
        if self._made_journal is None:
            name = self._state.task.name
            raise RuntimeError(f"task {name} makes a durable call, so it needs @task(durable=True)")
        return self._made_journal


class Context(BaseContext[Client]):
    """The `ctx` of a plain handler. The four calls below need `durable=True`."""

    def step(self, name: Name, fn: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Runs `fn`, unless a call with this name and these arguments is stored. Returns the stored value."""
        journal = self._loaded_journal()
        step = journal.begin_step(name, call_site(), fn, args, kwargs)
        self._admit(step)
        if journal.has_outcome(step):
            return cast(T, journal.replay(step))
        try:
            with journal.inside(step):
                value = fn(*args, **kwargs)
        except Exception as error:
            journal.save_error(step, error)
            raise
        return cast(T, journal.save(step, value))

    def sleep(self, name: Name, duration: units.Duration | datetime) -> None:
        """Parks the job until a deadline that the first call fixes."""
        self._wait("sleep", name, units.moment(duration, "sleep"))

    def wait_for_signal(self, name: str, *, timeout: units.Duration | datetime | None = None) -> Any:
        """Parks the job until `Jobs.signal`, and returns the payload."""
        return self._wait("signal", name, None if timeout is None else units.moment(timeout, "timeout"))

    def map(
        self, name: Name, task: str | AnyTask, inputs: Iterable[Any], **options: Unpack[MapOptions]
    ) -> list[JobRecord]:
        """Pushes a child for each input, once, and parks the job until all have ended."""
        journal = self._loaded_journal()
        wait = journal.begin_map(name, call_site(), task, inputs, options)
        self._admit(wait)
        journal.push_children(wait)
        if not journal.try_to_end(wait):
            journal.park([wait])
        return journal.records_of(wait)

    def _wait(self, kind: str, name: Name, moment: units.Moment | None) -> Any:
        journal = self._loaded_journal()
        wait = journal.begin_wait(kind, name, call_site(), moment)
        self._admit(wait)
        if not (journal.is_over(wait) or journal.try_to_end(wait)):
            journal.park([wait])
        return journal.outcome_of(wait)

    def _loaded_journal(self) -> Journal:
        self._journal.load()
        return self._journal

    def _admit(self, invocation: Invocation) -> None:
        self._journal.hold_thread(invocation)
        self._journal.admit(invocation)


class AsyncContext(BaseContext[Client]):
    """The `ctx` of an `async def` handler: as `Context`, but the durable calls are awaited.

    They are plain functions that return coroutines, because a task would not know its caller's line.
    """

    @overload
    def step(
        self, name: Name, fn: Callable[P, Awaitable[T]], /, *args: P.args, **kwargs: P.kwargs
    ) -> Coroutine[Any, Any, T]: ...
    @overload
    def step(
        self, name: Name, fn: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs
    ) -> Coroutine[Any, Any, T]: ...
    def step(self, name: Name, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        return self._step(name, call_site(), fn, args, kwargs)

    def sleep(self, name: Name, duration: units.Duration | datetime) -> Coroutine[Any, Any, None]:
        return self._wait("sleep", name, call_site(), units.moment(duration, "sleep"))

    def wait_for_signal(
        self, name: str, *, timeout: units.Duration | datetime | None = None
    ) -> Coroutine[Any, Any, Any]:
        moment = None if timeout is None else units.moment(timeout, "timeout")
        return self._wait("signal", name, call_site(), moment)

    def map(
        self, name: Name, task: str | AnyTask, inputs: Iterable[Any], **options: Unpack[MapOptions]
    ) -> Coroutine[Any, Any, list[JobRecord]]:
        return self._map(name, call_site(), task, inputs, options)

    async def _step(
        self, name: Name, site: str, fn: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Any:
        journal, branches = self._journal, self._branches
        step = journal.begin_step(name, site, fn, args, kwargs)
        await self._admit(step)
        if journal.has_outcome(step):
            return journal.replay(step)
        with branches.running(step):
            try:
                with journal.inside(step):
                    value = fn(*args, **kwargs)
                    if isinstance(value, Awaitable):
                        value = await value
            except Exception as error:
                await branches.off_loop(journal.save_error, step, error)
                raise
            return await branches.off_loop(journal.save, step, value)

    async def _wait(self, kind: str, name: Name, site: str, moment: units.Moment | None) -> Any:
        journal = self._journal
        wait = journal.begin_wait(kind, name, site, moment)
        await self._admit(wait)
        if not journal.is_over(wait):
            await self._branches.until_ended(wait)
        return journal.outcome_of(wait)

    async def _map(
        self, name: Name, site: str, task: str | AnyTask, inputs: Iterable[Any], options: Mapping[str, Any]
    ) -> list[JobRecord]:
        journal, branches = self._journal, self._branches
        wait = await branches.off_loop(journal.begin_map, name, site, task, inputs, options)
        await self._admit(wait)
        await branches.off_loop(journal.push_children, wait)
        has_ended_before = wait.finish_order is not None or not wait.ids
        if not (has_ended_before and await branches.off_loop(journal.try_to_end, wait)):
            await branches.until_ended(wait)
        return await branches.off_loop(journal.records_of, wait)

    async def _admit(self, invocation: Invocation) -> None:
        await self._branches.take_turn(invocation)
        self._journal.admit(invocation)

    @cached_property
    def _branches(self) -> Branches:
        from runner.execution.durable.branches import Branches  # it needs asyncio

        return Branches(self._journal, self._state.runtime.shares_loop)


def context_for(state: AttemptState) -> BaseContext[Any]:
    return AsyncContext(state) if state.task.is_async else Context(state)


def with_branches(ctx: BaseContext[Any], handler: Awaitable[T]) -> Awaitable[T]:
    """What to await for an async handler. Call it off the event loop, since it reads the store."""
    if not (isinstance(ctx, AsyncContext) and ctx._state.task.durable):
        return handler
    ctx._journal.load()
    return ctx._branches.run(handler)
