"""`AsyncJobs`: the calls of `Jobs`, run on threads. Waits sleep on the loop, so any number can overlap."""

from __future__ import annotations

import asyncio
import builtins
import functools
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Generator, Iterable
from subprocess import Popen
from typing import Any, Concatenate, Generic, ParamSpec, Self, TypeVar, Unpack

from runner.api.batch import Batch
from runner.api.jobs import Jobs
from runner.api.pools import Pool
from runner.api.progress import Progress
from runner.api.reports import Reports
from runner.api.waiting import Wait
from runner.api.watch import Watch
from runner.model import units
from runner.model.records import JobRecord, QueueStats
from runner.model.submissions import MapOptions
from runner.model.tasks import AnyTask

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
        loop = asyncio.get_running_loop()
        jobs.sync._awaiter = lambda coroutine: asyncio.run_coroutine_threadsafe(coroutine, loop).result()  # type: ignore[arg-type]
        try:
            if tasks:
                await jobs.process(tasks, concurrency=kwargs.get("concurrency", 1))  # type: ignore[arg-type]
        except BaseException:
            await jobs.stop()
            raise
        return jobs

    return open


class _Ready(Generic[T]):
    """A value that may be awaited, but need not be."""

    def __init__(self, value: T) -> None:
        self._value = value

    def __await__(self) -> Generator[Any, None, T]:
        return asyncio.sleep(0, self._value).__await__()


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

    def __init__(self, wait: Wait[T]) -> None:
        self._wait = wait

    def __aiter__(self) -> AsyncIterator[T]:
        return aiter(self._wait)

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
            (stats,) = await Stream(self.sync._wait(bar, timeout_ms))
        return stats

    def results(self) -> Stream[Any]:
        return Stream(Wait(self.sync._backend, self.sync._results()))

    def records(self, *, wait: bool = True) -> Stream[JobRecord]:
        return Stream(Wait(self.sync._backend, self.sync._records(wait)))

    def as_completed(self) -> Stream[JobRecord]:
        return Stream(Wait(self.sync._backend, self.sync._as_completed()))


class AsyncReports:
    """`Reports`, with awaitable queries. `follow` takes `async for`."""

    def __init__(self, reports: Reports) -> None:
        self.sync = reports

    overview = _threaded(Reports.overview)
    workers = _threaded(Reports.workers)
    listing = _threaded(Reports.listing)
    errors = _threaded(Reports.errors)
    steps = _threaded(Reports.steps)
    activity = _threaded(Reports.activity)
    totals = _threaded(Reports.totals)

    def follow(self, id: str, attempt: int | None = None) -> Stream[str]:
        return Stream(self.sync._follow(id, attempt))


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

    @property
    def location(self) -> str:
        return self.sync.location

    @property
    def pools(self) -> builtins.list[Pool]:
        return self.sync.pools

    @property
    def reports(self) -> AsyncReports:
        return AsyncReports(self.sync.reports)

    def drain(self, grace: units.Duration | None = None) -> Awaitable[None]:
        """Acts at once, so it suits `loop.add_signal_handler`. Awaiting it is optional."""
        self.sync.drain(grace)
        return _Ready(None)

    def check(self) -> Awaitable[None]:
        """Raises at once. Awaiting it is optional."""
        self.sync.check()
        return _Ready(None)

    def launch(self, *arguments: str) -> Awaitable[Popen[bytes]]:
        # Not on a thread of the executor: the app is killed when the thread that started it ends.
        return _Ready(self.sync.launch(*arguments))

    async def wait(self, id: str, *, timeout_ms: units.Milliseconds | None = None) -> JobRecord:
        (job,) = await Stream(self.sync._wait(id, timeout_ms))
        return job

    async def map(
        self,
        task: str | AnyTask,
        inputs: Iterable[Any],
        *,
        batch: str | None = None,
        stale: str | None = None,
        **options: Unpack[MapOptions],
    ) -> AsyncBatch:
        return AsyncBatch(
            await asyncio.to_thread(lambda: self.sync.map(task, inputs, batch=batch, stale=stale, **options))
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
