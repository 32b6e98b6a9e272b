"""`AsyncJobs`: the calls of `Jobs`, run on threads. Waits sleep on the loop, so any number can overlap."""

from __future__ import annotations

import asyncio
import functools
from collections.abc import AsyncIterator, Callable, Coroutine, Generator, Iterable, Iterator
from typing import Any, Concatenate, Generic, ParamSpec, Self, TypeVar, Unpack

from runner.api.batch import Batch
from runner.api.jobs import Jobs
from runner.api.progress import Progress
from runner.api.watch import Watch
from runner.model import units
from runner.model.options import MapOptions
from runner.model.records import JobRecord, QueueStats
from runner.model.tasks import AnyTask
from runner.service.backends.base import pauses
from runner.service.executors.inline import on_loop

P = ParamSpec("P")
T = TypeVar("T")


def _threaded(
    method: Callable[Concatenate[Any, P], T],
) -> Callable[Concatenate[Any, P], Coroutine[Any, Any, T]]:
    @functools.wraps(method)
    async def call(self: Any, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await asyncio.to_thread(method, self.sync, *args, **kwargs)

    return call


def _opener(open_sync: Callable[P, Jobs]) -> Callable[P, Coroutine[Any, Any, AsyncJobs]]:
    async def open(*args: P.args, **kwargs: P.kwargs) -> AsyncJobs:
        """Takes the arguments of `Jobs.open`. Inline async tasks run on the calling loop."""
        tasks: Any = kwargs.pop("tasks", ())
        jobs = AsyncJobs(await asyncio.to_thread(open_sync, *args, **kwargs))
        jobs.sync._awaiter = on_loop(asyncio.get_running_loop())
        try:
            if tasks:
                await jobs.process(tasks, concurrency=kwargs.get("concurrency", 1))  # type: ignore[arg-type]
        except BaseException:
            await jobs.stop()
            raise
        return jobs

    return open


async def _wait_for(
    jobs: Jobs, look: Callable[[], T | None], timeout_ms: units.Milliseconds | None, what: str
) -> T:
    waits = pauses(timeout_ms, what)
    while (found := await asyncio.to_thread(look)) is None:
        jobs.check()
        await asyncio.sleep(next(waits))
    return found


class AsyncWatch(Generic[T]):
    """`await watch.get()` reads on a thread, where `.value` reads at once. Callbacks run on the loop."""

    def __init__(self, watch: Watch[T]) -> None:
        self.sync = watch

    @property
    def value(self) -> T:
        return self.sync.value

    async def get(self) -> T:
        return await asyncio.to_thread(lambda: self.sync.value)

    def subscribe(self, callback: Callable[[T], object]) -> Callable[[], None]:
        loop, first = asyncio.get_running_loop(), iter([True])
        return self.sync.subscribe(
            lambda value: (
                callback(value) if next(first, False) else loop.call_soon_threadsafe(callback, value)
            )
        )

    def __await__(self) -> Generator[Any, None, Self]:
        return asyncio.sleep(0, self).__await__()


class Stream(Generic[T]):
    """Use it in `async for`, or await it for a list."""

    def __init__(self, jobs: Jobs, pages: Iterator[list[T]]) -> None:
        self._jobs, self._pages = jobs, pages

    async def __aiter__(self) -> AsyncIterator[T]:
        waits = pauses(None, "")
        while (page := await asyncio.to_thread(next, self._pages, None)) is not None:
            if page:
                waits = pauses(None, "")
            else:
                self._jobs.check()
                await asyncio.sleep(next(waits))
            for item in page:
                yield item

    def __await__(self) -> Generator[Any, None, list[T]]:
        async def collect() -> list[T]:
            return [item async for item in self]

        return collect().__await__()


class AsyncBatch:
    def __init__(self, batch: Batch) -> None:
        self.sync, self.name, self.task, self.added = batch, batch.name, batch.task, batch.added

    stats = _threaded(Batch.stats)
    cancel = _threaded(Batch.cancel)
    retry = _threaded(Batch.retry)

    async def wait(
        self, *, timeout_ms: units.Milliseconds | None = None, progress: bool = False
    ) -> QueueStats:
        with Progress(self.name, enabled=progress) as bar:
            return await _wait_for(
                self.sync._jobs, lambda: self.sync._finished(bar), timeout_ms, f"batch {self.name}"
            )

    def results(self) -> Stream[Any]:
        return Stream(self.sync._jobs, self.sync._results())

    def records(self, *, wait: bool = True) -> Stream[JobRecord]:
        return Stream(self.sync._jobs, self.sync._records(wait))

    def as_completed(self) -> Stream[JobRecord]:
        return Stream(self.sync._jobs, self.sync._as_completed())


class AsyncJobs:
    """`async with await AsyncJobs.open(...) as jobs`. `sync` is the `Jobs` underneath."""

    def __init__(self, jobs: Jobs) -> None:
        self.sync = jobs

    open = staticmethod(_opener(Jobs.open))
    push = _threaded(Jobs.push)
    get = _threaded(Jobs.get)
    list = _threaded(Jobs.list)
    cancel = _threaded(Jobs.cancel)
    cancel_all = _threaded(Jobs.cancel_all)
    retry = _threaded(Jobs.retry)
    retry_all = _threaded(Jobs.retry_all)
    signal = _threaded(Jobs.signal)
    attempts = _threaded(Jobs.attempts)
    logs = _threaded(Jobs.logs)
    schedule = _threaded(Jobs.schedule)
    unschedule = _threaded(Jobs.unschedule)
    schedules = _threaded(Jobs.schedules)
    process = _threaded(Jobs.process)
    workers = _threaded(Jobs.workers)
    pause = _threaded(Jobs.pause)
    resume = _threaded(Jobs.resume)
    prune = _threaded(Jobs.prune)
    backup = _threaded(Jobs.backup)
    tick = _threaded(Jobs.tick)
    poll = _threaded(Jobs.poll)

    async def wait(self, id: str, *, timeout_ms: units.Milliseconds | None = None) -> JobRecord:
        return await _wait_for(self.sync, lambda: self.sync._finished(id), timeout_ms, f"job {id}")

    async def map(
        self,
        task: str | AnyTask,
        inputs: Iterable[Any],
        *,
        batch: str | None = None,
        **options: Unpack[MapOptions],
    ) -> AsyncBatch:
        return AsyncBatch(
            await asyncio.to_thread(lambda: self.sync.map(task, inputs, batch=batch, **options))
        )

    async def batch(self, name: str) -> AsyncBatch:
        return AsyncBatch(await asyncio.to_thread(self.sync.batch, name))

    def job(self, id: str) -> AsyncWatch[JobRecord | None]:
        return AsyncWatch(self.sync.job(id))

    def stats(self, queue: str | None = None) -> AsyncWatch[QueueStats]:
        return AsyncWatch(self.sync.stats(queue))

    async def stop(self) -> None:
        try:
            await asyncio.to_thread(self.sync.stop)
        except asyncio.CancelledError:
            self.sync.drain("0s")
            raise

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.stop()
