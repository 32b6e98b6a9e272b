"""Where a handle's work is done: in this process (`local.py`) or a supervisor's (`remote.py`).

This base is the backend of an inline job's `ctx.jobs`, which can use the store and nothing else.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from runner.model.errors import PoolError

if TYPE_CHECKING:
    from subprocess import Popen

    from runner.execution.attempt import Awaiter
    from runner.model.catalog import Catalog
    from runner.model.rows import JobRow, NewJob
    from runner.model.tasks import AnyTask
    from runner.service.executors.in_process import InProcess
    from runner.service.pool_control import PoolControl
    from runner.service.settings import PoolSettings
    from runner.service.watcher import Watcher
    from runner.store.ops import Store


class InlineOptions(NamedTuple):
    concurrency: int
    queues: list[str] | None
    awaiter: Awaiter | None
    make_handle: Callable[[Backend], Any]  # for `ctx.jobs`


class Backend:
    def __init__(self, store: Store, name: str, catalog: Catalog) -> None:
        self.store, self.name, self.catalog = store, name, catalog
        self._whereabouts = ""

    @property
    def has_service(self) -> bool:
        return False

    @property
    def is_drained(self) -> bool:
        """Whether it had a service, which has ended."""
        return False

    @property
    def pools(self) -> list[PoolControl]:
        return []

    def in_process(self) -> list[InProcess]:
        """The executors of this handle's inline tasks, ready for `map` to pin a batch to them."""
        return []

    @cached_property
    def watcher(self) -> Watcher:
        from runner.service.watcher import Watcher  # it needs threading and logging

        return Watcher(self.store, self.has_service)

    @contextmanager
    def sleeper(self) -> Iterator[Callable[[float], object]]:
        """Yields the function with which to pause between looks at the store."""
        yield time.sleep

    def process(self, tasks: Iterable[AnyTask], options: InlineOptions) -> None:
        raise _needs_service("process")

    def workers(self, settings: PoolSettings) -> PoolControl:
        raise _needs_service("workers")

    def launch(self, arguments: list[str]) -> Popen[bytes]:
        raise _needs_service("launch")

    def tick(self, now: int | None) -> list[JobRow]:
        raise _needs_service("tick")

    def poll(self) -> int:
        raise _needs_service("poll")

    def push_through(self, connection: Any, job: NewJob) -> JobRow:
        from runner.store.adapters.borrowed import push_through

        return push_through(connection, job, None, self._is_store)

    def _is_store(self, whereabouts: str) -> bool:
        from runner.store.queries import overview

        if whereabouts != self._whereabouts:  # it is not yet known, or the server has restarted
            self._whereabouts = self.store.run(overview.whereabouts)
        return whereabouts == self._whereabouts

    def check(self) -> None:
        """Raises if the service, or a pool, has failed."""

    def drain(self, grace_ms: int | None) -> None:
        pass

    def stop(self) -> None:
        if "watcher" in vars(self):
            self.watcher.close()


def _needs_service(call: str) -> PoolError:
    return PoolError(f"{call}() needs a handle that hosts its own service, and this one is a client")
