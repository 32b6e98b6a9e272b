"""The backend of a thin client: a handle in a process that a supervisor started."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING

from runner.execution import supervised
from runner.model import cpython
from runner.model.catalog import Catalog
from runner.model.errors import PoolError
from runner.service.backends.base import Backend, InlineOptions
from runner.service.rpc import client, operations
from runner.service.settings import PoolSettings, ServiceSettings
from runner.store.location import Location

if TYPE_CHECKING:
    from runner.model.tasks import AnyTask
    from runner.service.backends.local import LocalBackend
    from runner.service.executors.in_process import InProcess


class RemoteBackend(Backend):
    def __init__(self) -> None:
        super().__init__(client.RemoteStore(), "the supervisor's store", Catalog({}))
        self._inline: LocalBackend | None = None  # runs an app's inline tasks
        self._lock = cpython.allocate_lock()

    def process(self, tasks: Iterable[AnyTask], options: InlineOptions) -> None:
        found = self.catalog.register(tasks)
        if os.environ.get(supervised.IN_POOL):
            return  # an entry that is also an app: its tasks run in the pool
        from runner.service.backends.local import LocalBackend  # a pool's processes must not hold the store

        with self._lock:
            if self._inline is None:
                access = client.request(operations.inline_access)
                self._inline = LocalBackend(
                    Location(access["address"]), ServiceSettings(**access["settings"])
                )
                self._inline.store.listeners = self.store.listeners
                self._inline.start_service()
        self._inline.process(found.values(), options)

    def workers(self, settings: PoolSettings) -> client.RemotePool:
        if os.environ.get(supervised.IN_POOL):
            raise PoolError(
                "a pool's own processes cannot start workers; put the call under `if __name__ == '__main__':`"
            )
        return client.RemotePool(client.request(operations.start_pool, vars(settings)))

    def in_process(self) -> list[InProcess]:
        return self._inline.in_process() if self._inline else []

    def drain(self, grace_ms: int | None) -> None:
        if self._inline:
            self._inline.drain(grace_ms)

    def stop(self) -> None:
        if self._inline:
            self._inline.stop()
        super().stop()
        client.disconnect()
