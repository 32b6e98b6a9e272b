"""The home of a handle that hosts its own service. Its parts load as they are first needed."""

from __future__ import annotations

import atexit
import os
import sys
import threading
import weakref
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

from runner.model import options, units
from runner.model.errors import PoolError, StoreError
from runner.model.tasks import register
from runner.service.backends.base import Home, pauses
from runner.service.rpc import supervised
from runner.store.database import Clock, connect
from runner.store.location import Location

if TYPE_CHECKING:
    from subprocess import Popen

    from runner.api.pools import PoolOptions
    from runner.model.tasks import AnyTask
    from runner.service.executors.inline import Awaiter
    from runner.service.executors.pooled import Pooled
    from runner.service.loop import Loop
    from runner.service.rpc.server import Server
    from runner.service.worker import Worker
    from runner.store.tx import Row

T = TypeVar("T")
_homes: weakref.WeakSet[LocalHome] = weakref.WeakSet()


@dataclass
class Settings:
    lease_ms: int
    poll_ms: int
    grace_ms: int
    defaults: options.Layer
    scheduler: bool
    retain_ms: int | None


class LocalHome(Home):
    def __init__(
        self, location: Location, settings: Settings, clock: Clock | None = None, create: bool = True
    ) -> None:
        self.database = connect(location, clock, create)
        super().__init__(self.database, str(location), settings.defaults)
        self.settings = settings
        self.loop: Loop | None = None
        self._server: Server | None = None
        self._pruner: threading.Thread | None = None
        self._stopping = threading.Event()
        self._lock = threading.RLock()
        _homes.add(self)

    @cached_property
    def worker(self) -> Worker:
        from runner.service.worker import Worker

        return self.loop.worker if self.loop else Worker(self.database, self.settings.lease_ms)

    def start(self) -> None:
        from runner.service.loop import Loop

        self.has_thread, self.loop = True, Loop(self, self.database)
        atexit.register(self.stop)
        if self.settings.retain_ms is not None:
            self._pruner = threading.Thread(target=self._prune, name="runner-retain", daemon=True)
            self._pruner.start()

    def wait_for(self, look: Callable[[], T | None], timeout_ms: units.Milliseconds | None, what: str) -> T:
        waits, changed = pauses(timeout_ms, what), threading.Event()
        listener = lambda *_: changed.set()  # noqa: E731
        self.database.listeners.append(listener)
        try:
            # A commit here ends the pause, but only at first: a long wait must not tax a busy worker.
            for looks in range(sys.maxsize):
                changed.clear()
                if (found := look()) is not None:
                    break
                self.check()
                (changed if looks < 20 else self._stopping).wait(next(waits))
            return found  # type: ignore[return-value]
        finally:
            self.database.listeners.remove(listener)

    def process(
        self, tasks: Iterable[AnyTask], concurrency: int, queues: list[str] | None, awaiter: Awaiter | None
    ) -> None:
        from runner.execution.entries import origin
        from runner.service.executors.inline import Inline, Polled
        from runner.store.transitions import scheduling

        found = register(tasks)
        self.refuse_clashes({name: origin(task) for name, task in found.items()})
        self.register(found.values())
        self.store.run(scheduling.declare_for_tasks, {name: task.rules for name, task in found.items()})
        if loop := self.loop:
            executor = Inline(self, found, concurrency, queues, awaiter)
            loop.soon(loop.join_workers)
            loop.soon(lambda: loop.add(executor))
        else:
            executors = self.worker.executors
            # One executor for the same queues, so that `poll` keeps to the order among all its tasks.
            for old in [each for each in executors if each.offer.queues == queues]:
                found = {name: self.tasks[name] for name in (*old.described, *found)}
                executors.remove(old)
            executors.append(Polled(self, found, 1, queues, awaiter))

    def workers(self, options: PoolOptions) -> Pooled:
        from runner.service.executors.pooled import Pooled

        env = self._client_env("workers")
        assert self.loop
        pool = Pooled(self, self.loop, options, env)
        self.loop.soon(pool.open)
        self.pools.append(pool)  # now, so that a reload asked for during the import is not lost
        try:
            while not pool.ready.wait(1) and self.loop.thread.is_alive():
                pass
            if pool.error or not pool.ready.is_set():
                raise pool.error or PoolError("the service has stopped")
        except BaseException:
            self.pools.remove(pool)
            self.loop.soon(pool.close)
            raise
        for old in self._failed_pools():
            if old.described.keys() <= pool.described.keys():
                old.ask("stop")  # it has been replaced
        return pool

    def _failed_pools(self) -> list[Any]:
        # A pool that fails to start raises in `workers`, for whoever asked for it.
        pools: list[Any] = self.pools
        return [pool for pool in pools if isinstance(pool.error, PoolError) and not pool.dismissed]

    def refuse_clashes(self, origins: dict[str, str | None]) -> None:
        """Raises if this service, inline or in a pool, has another task under one of these names."""
        from runner.execution.entries import origin

        known: list[tuple[str, str | None]] = [
            (name, origin(task)) for name, task in list(self.tasks.items())
        ]
        for executor in self.loop.worker.executors[:] if self.loop else ():
            known += [(name, task.get("origin")) for name, task in executor.described.items()]
        for name, old in known:
            if old and (new := origins.get(name)) and new != old:
                advice = "to replace a pool's, stop that pool first"
                raise ValueError(f"two different tasks are named {name!r}: {old}, and {new}; {advice}")

    def launch(self, arguments: list[str]) -> Popen[bytes]:
        import subprocess

        from runner_pool import die_with_parent

        env = {**os.environ, **self._client_env("launch")}
        env.pop(supervised.IN_POOL, None)
        return subprocess.Popen(die_with_parent.command([sys.executable, *arguments]), env=env)

    def tick(self, now: int | None) -> list[Row]:
        pushed: list[Row] = []
        wait: int | None = 0
        while wait == 0:
            jobs, wait = self.worker.fire(self.resolve, now)
            pushed += jobs
        return pushed

    def poll(self, on_error: Callable[[BaseException], None] | None = None) -> int:
        if self.loop:
            raise ValueError("poll() is for a handle opened with service=False; this one runs jobs by itself")
        with self._lock:
            worker, count = self.worker, 0
            worker.release_strays()
            worker.sweep(lambda now: True)
            try:
                while True:
                    if worker.ended:
                        worker.turn(claim=False)
                    while worker.wake() == 0:
                        pass
                    worker.turn(claim=True)
                    busy: Any = next(
                        (each for each in worker.executors if getattr(each, "claimed", None)), None
                    )
                    if busy is None:
                        return count
                    busy.perform(on_error)
                    count += 1
            finally:
                worker.turn(claim=False)
                worker.report()

    def push_through(self, connection: Any, job: Row) -> Row:
        if not self.database.location.is_postgres:
            raise ValueError("connection= needs a PostgreSQL store")
        from runner.store.adapters.postgres import push_through

        return push_through(connection, job, self.database.clock)

    def check(self) -> None:
        if self.loop and self.loop.failure:
            raise PoolError(f"the service stopped: {self.loop.failure!r}")
        if failed := self._failed_pools():
            raise failed[0].error

    def drain(self, grace_ms: int | None) -> None:
        if self.loop:
            self.loop.drain(self.settings.grace_ms if grace_ms is None else grace_ms)

    def stop(self) -> None:
        try:
            self.drain(None)
            if self.loop and threading.current_thread().name != "runner-inline":
                self.loop.join()
        except BaseException:
            self.drain(0)
            raise
        finally:
            self._close()

    def _close(self) -> None:
        if self.loop and threading.current_thread().name == "runner-inline":
            return  # a job cannot wait for its own end; the owner's stop() closes
        if self.loop:
            self.loop.join()
        self._stopping.set()
        super().stop()
        with self._lock:
            self.database.close()
            if self._pruner:
                self._pruner.join()
            if self._server:
                self._server.close()
                self._server = None
            if self.loop:
                self.loop.close()
        atexit.unregister(self.stop)

    def _client_env(self, call: str) -> dict[str, str]:
        from runner.service.rpc.server import Server

        if self.loop is None:
            raise ValueError(
                f"{call}() needs the service, and this handle has none (service=False, or a fork)"
            )
        with self._lock:
            if self.loop.worker.draining:
                raise PoolError("the service has stopped")
            self._server = self._server or Server(self)
        return {supervised.SOCKET: self._server.path, supervised.STORE: self.database.location.identity}

    def _prune(self) -> None:
        from runner.service.upkeep import prune

        age_ms = self.settings.retain_ms or 0
        while not self._stopping.wait(min(max(age_ms / 10_000, 0.5), 600)):
            try:
                for _ in prune(self.store, age_ms):
                    pass
            except StoreError:
                pass  # the loop reports an outage

    def _disown(self) -> None:
        """In a forked child the service's threads are gone. The handle goes on as a plain client."""
        if self.loop:
            self.loop.disown()
            vars(self).pop("worker", None)
        elif "worker" in vars(self):
            self.worker.start_afresh()
        self.database.listeners.clear()
        self.database.presence.own.clear()
        self.loop = self._server = self._pruner = None
        self.has_thread, self.pools, self._lock = False, [], threading.RLock()
        vars(self).pop("watcher", None)
        atexit.unregister(self.stop)


def _after_fork() -> None:
    for home in list(_homes):
        home._disown()


os.register_at_fork(after_in_child=_after_fork)
