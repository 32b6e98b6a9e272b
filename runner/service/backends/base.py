"""Where a handle's work is done: in this process (`service/local.py`) or a supervisor's (`client.py`).

This base is the home of an inline job's `ctx.jobs`, which can use the store and nothing else.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from runner.model import options, tasks, units
from runner.model.errors import PoolError

if TYPE_CHECKING:
    from subprocess import Popen

    from runner.api.pools import PoolOptions
    from runner.api.watch import Watcher
    from runner.model.tasks import AnyTask
    from runner.service.executors.inline import Awaiter
    from runner.store.ops import Store
    from runner.store.tx import Row

T = TypeVar("T")


class PoolBackend(Protocol):
    def ask(self, question: str) -> Any: ...


def pauses(timeout_ms: units.Milliseconds | None, what: str) -> Iterator[float]:
    """Seconds to wait between looks at something: briefly at first, and never past the time-out."""
    limit = None if timeout_ms is None else units.duration_ms(timeout_ms, "timeout_ms", bare=True)

    def each(started: float) -> Iterator[float]:
        while True:
            waited = time.monotonic() - started
            left = 1 if limit is None else limit / 1000 - waited
            if left <= 0:
                raise TimeoutError(f"{what} did not finish within {units.format_duration(limit or 0)}")
            yield min(max(waited / 10, 0.001), 0.2, left)

    return each(time.monotonic())


class Home:
    def __init__(self, store: Store, name: str, defaults: options.Layer) -> None:
        self.store, self.name, self.defaults = store, name, defaults
        self.tasks: dict[str, AnyTask] = {}
        self.described: dict[str, dict[str, Any]] = {}  # those of its pools too
        self.pools: list[PoolBackend] = []
        self.has_thread = False

    def register(self, given: Iterable[AnyTask]) -> dict[str, AnyTask]:
        found = tasks.register(given, self.tasks)
        self.tasks.update(found)
        self.described.update({name: task.describe() for name, task in found.items()})
        return found

    def resolve(self, task: str, pushed: str | None) -> tuple[str | None, int | None]:
        return options.resolve(self.defaults, self.described.get(task), pushed)

    @cached_property
    def watcher(self) -> Watcher:
        from runner.api.watch import Watcher

        return Watcher(self.store, self.has_thread)

    def wait_for(self, look: Callable[[], T | None], timeout_ms: units.Milliseconds | None, what: str) -> T:
        waits = pauses(timeout_ms, what)
        while (found := look()) is None:
            time.sleep(next(waits))
        return found

    def process(
        self, tasks: Iterable[AnyTask], concurrency: int, queues: list[str] | None, awaiter: Awaiter | None
    ) -> None:
        raise self._refusal("process")

    def workers(self, options: PoolOptions) -> PoolBackend:
        raise self._refusal("workers")

    def launch(self, arguments: list[str]) -> Popen[bytes]:
        raise self._refusal("launch")

    def tick(self, now: int | None) -> list[Row]:
        raise self._refusal("tick")

    def poll(self) -> int:
        raise self._refusal("poll")

    def push_through(self, connection: Any, job: Row) -> Row:
        from runner.store.adapters.postgres import push_through

        return push_through(connection, job, None)

    def check(self) -> None:
        """Raises if the service, or a pool, has failed."""

    def drain(self, grace_ms: int | None) -> None:
        pass

    def stop(self) -> None:
        if "watcher" in vars(self):
            self.watcher.close()

    def _refusal(self, call: str) -> PoolError:
        return PoolError(f"{call}() needs a handle that hosts its own service, and this one is a client")
