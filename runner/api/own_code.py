"""The code that a handle runs itself: its inline tasks and its pools.

A `map` of such a task is pinned to that code as it is at the call. In a notebook it may have been
edited since the pool started, and then a new pool takes over.
"""

from __future__ import annotations

import dataclasses
import os
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING

from runner.model import tasks
from runner.model.claim_filter import Backlog
from runner.model.cpython import allocate_lock, stable_hash
from runner.model.tasks import AnyTask, Task

if TYPE_CHECKING:
    from runner.service.backends.base import Backend
    from runner.service.pool_control import PoolControl, PoolStatus
    from runner.service.settings import PoolSettings
    from runner.service.supplier import Supplier, Supply


class OwnPool:
    """A pool that this handle started, with those that have taken over from it."""

    def __init__(self, backend: Backend, settings: PoolSettings, shipped: dict[str, AnyTask]) -> None:
        self._backend, self._settings, self._shipped = backend, settings, shipped
        self._version = self._pack(shipped)
        self._pools = [backend.workers(settings)]
        self._lock, self.pid = allocate_lock(), os.getpid()

    @property
    def current(self) -> PoolControl:
        return self._pools[-1]

    def update(self, task: str | AnyTask) -> None:
        if tasks.name_of(task) not in self._shipped:
            return
        with self._lock:
            shipped = newest(self._shipped.values(), task)
            if (version := self._pack(shipped)) != self._version:
                self._pools.append(self._backend.workers(dataclasses.replace(self._settings, replaces=True)))
                self._pools[-2].supersede()
                self._shipped, self._version = shipped, version

    def status(self) -> PoolStatus:
        return {**self.current.status(), "failures": sum(pool.status()["failures"] for pool in self._pools)}

    def backlog(self) -> Backlog:
        *older, current = [pool.backlog() for pool in self._pools]
        return Backlog(current.left + sum(each.left for each in older), current.finished)

    def reload(self) -> None:
        self.current.reload()

    def stop(self) -> None:
        for pool in self._pools:
            pool.stop()

    def _pack(self, shipped: dict[str, AnyTask]) -> object:
        """Puts the tasks in the settings, and returns what changes with them or with what they read."""
        if not shipped:
            return None
        from runner.execution.fingerprint.digests import fingerprints  # these two are slow to import
        from runner.execution.shipping import ship

        self._settings.shipped = ship(list(shipped.values()))
        return stable_hash(self._settings.shipped), [each.code for each in fingerprints(shipped).values()]


class Pins:
    """The executors that one call of `map` has chosen for its batch."""

    def __init__(self, suppliers: list[Supplier], supply: Supply, task: str, queue: str, batch: str) -> None:
        self._suppliers, self._task, self._queue, self._batch = suppliers, task, queue, batch
        self.code, self.cwd = supply["code"], supply["cwd"]

    def pin(self, *, unnamed: bool) -> None:
        for number, supplier in enumerate(self._suppliers):
            supplier.pin(
                {"batch": self._batch, "task": self._task, "unnamed": unnamed, "replaces": number == 0}
            )

    def unpin(self) -> None:
        for supplier in self._suppliers:
            supplier.unpin(self._batch)

    def begin(self) -> None:
        for supplier in self._suppliers:
            supplier.begin(self._batch)


class OwnCode:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self.pools: list[OwnPool] = []

    def pins_for(self, task: str | AnyTask, queue: str, batch: str) -> Pins | None:
        """None if this handle would not run such jobs."""
        name = tasks.name_of(task)
        suppliers: list[Supplier] = []
        for pool in reversed(self.pools):
            if pool.pid == os.getpid() and pool.current.supply(name, queue, batch):
                pool.update(task)
                suppliers.append(pool.current)
        for executor in self._backend.in_process():
            if executor.supply(name, queue, batch):
                executor.update(newest(executor.tasks.values(), task))
                suppliers.append(executor)
        supply = suppliers[0].supply(name, queue, batch) if suppliers else None
        return Pins(suppliers, supply, name, queue, batch) if supply else None

    def may_have_run(self, task: str, queue: str, batch: str, code: str) -> bool:
        """False if this handle runs the task, and with other code than this."""
        suppliers: list[Supplier] = [
            *(pool.current for pool in self.pools if pool.pid == os.getpid()),
            *self._backend.in_process(),
        ]
        codes = [supply["code"] for each in suppliers if (supply := each.supply(task, queue, batch))]
        return not codes or code in codes


def newest(known: Iterable[AnyTask], given: str | AnyTask) -> dict[str, AnyTask]:
    """The tasks by name, each as its module now defines it, and `given` as it is."""
    found = {**tasks.register([given])} if isinstance(given, Task) else {}
    latest = {}
    for name, task in {**{each.name: each for each in known}, **found}.items():
        defined = getattr(sys.modules.get(task.__module__), getattr(task, "__name__", ""), None)
        is_redefined = isinstance(defined, Task) and defined.name == name and task is not given
        latest[name] = defined if is_redefined and defined else task
    return latest
