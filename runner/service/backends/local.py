"""The backend of a handle that has its own connection to the store.

Its jobs are run by a `Service`, or else by a `Poller`. Each is imported only when it is needed, so
that a command which only pushes or reads starts quickly.
"""

from __future__ import annotations

import atexit
import itertools
import os
import threading
import time
import weakref
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any

from runner.model.catalog import Catalog
from runner.model.tasks import register
from runner.model.wakeup import Wakeup
from runner.service import interrupted
from runner.service.backends.base import Backend, InlineOptions
from runner.store import ops
from runner.store.adapters.connect import connect

if TYPE_CHECKING:
    from subprocess import Popen

    from runner.execution.attempt import ErrorHook
    from runner.model.rows import JobRow, NewJob
    from runner.model.tasks import AnyTask
    from runner.service.executors.in_process import InProcess
    from runner.service.executors.polled import Poller
    from runner.service.pool_control import PoolControl
    from runner.service.service import Service
    from runner.service.settings import PoolSettings, ServiceSettings
    from runner.service.worker import Worker
    from runner.store.database import Clock
    from runner.store.location import Location
    from runner.store.ops import Store

_PROMPT_LOOKS = 20
_backends: weakref.WeakSet[LocalBackend] = weakref.WeakSet()


class LocalBackend(Backend):
    def __init__(
        self, location: Location, settings: ServiceSettings, clock: Clock | None = None, create: bool = True
    ) -> None:
        self.database = connect(location, clock, create)
        super().__init__(self.database, str(location), Catalog(settings.defaults))
        self._settings = settings
        # Asking later could wait for a pooler's last connection, which the caller may hold.
        self._whereabouts = self.database.last_whereabouts
        self.service: Service | None = None
        self._in_process: list[InProcess] = []
        _backends.add(self)

    def start_service(self) -> None:
        from runner.service.service import Service

        self.service = Service(self.database, self._settings, self.catalog)
        atexit.register(self.stop)

    @property
    def has_service(self) -> bool:
        return self.service is not None

    @property
    def is_drained(self) -> bool:
        return self.service is not None and self.service.loop.has_ended

    @property
    def pools(self) -> list[PoolControl]:
        return [*self.service.pool_group.pools] if self.service else []

    @property
    def worker(self) -> Worker:
        return self.service.loop.worker if self.service else self._poller.worker

    @contextmanager
    def sleeper(self) -> Iterator[Callable[[float], object]]:
        """A commit here ends a pause, but only at first: a long wait must not tax a busy worker."""
        committed, looks = Wakeup(), itertools.count()

        def on_commit(hints: str, changed: list[int] | None) -> None:
            committed.set()

        def sleep(seconds: float) -> None:
            if next(looks) < _PROMPT_LOOKS:
                committed.wait(seconds)
            else:
                time.sleep(seconds)

        self.database.listeners.append(on_commit)
        try:
            yield sleep
        finally:
            if on_commit in self.database.listeners:  # a fork clears them
                self.database.listeners.remove(on_commit)

    def process(self, tasks: Iterable[AnyTask], options: InlineOptions) -> None:
        from runner.execution.entries import origin
        from runner.service.clashes import refuse_clashes
        from runner.service.executors.inline import Inline
        from runner.service.executors.inline_attempt import InlineSetup
        from runner.service.notices import say_at_start
        from runner.store.transitions import scheduling

        def open_client(store: Store) -> Any:
            return options.make_handle(Backend(store, self.name, self.catalog))

        found = register(tasks)
        refuse_clashes(
            self.catalog, self.worker.executors, {name: origin(task) for name, task in found.items()}
        )
        self.catalog.register(found.values())
        schedules = {name: task.schedules for name, task in found.items()}
        self.store.run(scheduling.declare_for_tasks, schedules, self.worker.name)
        loop = self.service.loop if self.service else None
        setup = InlineSetup(self.worker, loop, self.catalog, open_client, options.awaiter)
        if loop:
            executor = Inline(setup, found, options.concurrency, options.queues)
            self.database.transact(ops.READ, lambda tx: say_at_start(tx, executor, loop.worker.name))
            loop.soon(lambda: loop.add(executor))
            self._in_process.append(executor)
        elif (polled := self._poller.add(setup, found, options.queues)) not in self._in_process:
            self._in_process.append(polled)

    def in_process(self) -> list[InProcess]:
        if self._in_process and not self.service:
            self._poller.show_alive()
        return self._in_process

    def workers(self, settings: PoolSettings) -> PoolControl:
        return self._service_for("workers").start_pool(settings)

    def launch(self, arguments: list[str]) -> Popen[bytes]:
        return self._service_for("launch").launch(arguments)

    def tick(self, now: int | None) -> list[JobRow]:
        pushed: list[JobRow] = []
        while True:
            fired = self.worker.fire_schedules(self.catalog.resolve, now)
            pushed += fired.pushed
            if fired.wait_ms != 0:
                return pushed

    def poll(self, on_error: ErrorHook | None = None) -> int:
        if self.service:
            raise ValueError("poll() is for a handle opened with service=False; this one runs jobs by itself")
        return self._poller.poll(on_error)

    def push_through(self, connection: Any, job: NewJob) -> JobRow:
        if not self.database.location.is_postgres:
            raise ValueError("connection= needs a PostgreSQL store")
        from runner.store.adapters.borrowed import push_through

        return push_through(connection, job, self.database.clock, self._is_store)

    def check(self) -> None:
        if self.service:
            self.service.check()

    def drain(self, grace_ms: int | None) -> None:
        if self.service:
            self.service.drain(grace_ms)

    def stop(self) -> None:
        service = self.service
        if service and service.is_own_job():
            service.drain(None)  # a job cannot wait for its own end; the owner's stop() closes
            return
        if service and interrupted.may_block_service():
            service.drain(None)
            threading.Thread(target=self.stop, name="runner-stop", daemon=False).start()
            return
        try:
            if service:
                service.stop()
        finally:
            super().stop()
            if "_poller" in vars(self):
                self._poller.close()
            self.database.close()
            if service:
                service.close()
            atexit.unregister(self.stop)

    def after_fork(self) -> None:
        """In the child the service's threads are gone. The handle goes on without a service."""
        if self.service:
            self.service.loop.disown()
            self.service, self._in_process = None, []
        elif "_poller" in vars(self):
            self._poller.start_afresh()
        self.database.listeners.clear()
        self.database.presence.own.clear()
        vars(self).pop("watcher", None)
        atexit.unregister(self.stop)

    @cached_property
    def _poller(self) -> Poller:
        from runner.service.executors.polled import Poller
        from runner.service.worker import Worker

        return Poller(Worker(self.database, self._settings.lease_ms))

    def _service_for(self, call: str) -> Service:
        if self.service is None:
            raise ValueError(
                f"{call}() needs the service, and this handle has none (service=False, or a fork)"
            )
        return self.service


def _after_fork() -> None:
    for backend in list(_backends):
        backend.after_fork()


os.register_at_fork(after_in_child=_after_fork)
