"""A running service: its loop, its pools, its server for thin clients, and its pruning."""

from __future__ import annotations

import os
import sys
import threading
from typing import TYPE_CHECKING

from runner.execution import supervised
from runner.model.catalog import Catalog
from runner.model.errors import PoolError
from runner.service.duties.retention import Retention
from runner.service.loop import Loop
from runner.service.pool_control import PoolControl
from runner.service.pool_group import PoolGroup
from runner.service.runs import JOB_THREAD
from runner.service.settings import PoolSettings, ServiceSettings
from runner.store.database import Database

if TYPE_CHECKING:
    from subprocess import Popen

    from runner.service.rpc.server import Server


class Service:
    def __init__(self, database: Database, settings: ServiceSettings, catalog: Catalog) -> None:
        self._settings, self._catalog = settings, catalog
        self.loop = Loop(database, settings, catalog.resolve)
        self.pool_group = PoolGroup(self.loop, catalog)
        self._retention = None if settings.retain_ms is None else Retention(database, settings.retain_ms)
        self._server: Server | None = None
        self._lock = threading.RLock()

    def start_pool(self, settings: PoolSettings) -> PoolControl:
        return self.pool_group.start(settings, self._client_env())

    def launch(self, arguments: list[str]) -> Popen[bytes]:
        import subprocess

        from runner_pool import die_with_parent

        env = {**os.environ, **self._client_env()}
        env.pop(supervised.IN_POOL, None)
        return subprocess.Popen(die_with_parent.command([sys.executable, *arguments]), env=env)

    def check(self) -> None:
        if self.loop.failure:
            raise PoolError(f"the service stopped: {self.loop.failure!r}")
        self.pool_group.check()

    def drain(self, grace_ms: int | None) -> None:
        self.loop.drain(self._settings.grace_ms if grace_ms is None else grace_ms)

    def is_own_job(self) -> bool:
        """Whether the calling thread runs an inline job."""
        return threading.current_thread().name == JOB_THREAD

    def stop(self) -> None:
        """Drains, and waits for the loop to end. Ctrl-C cuts the grace period short."""
        try:
            self.drain(None)
            self.loop.join()
        except BaseException:
            self.drain(0)
            self.loop.join()
            raise

    def close(self) -> None:
        """Once the loop has ended and the store is closed, so that no thread is left waiting for it."""
        with self._lock:
            if self._retention:
                self._retention.stop()
            if self._server:
                self._server.close()
                self._server = None
            self.loop.close()

    def _client_env(self) -> dict[str, str]:
        from runner.service.rpc.operations import Supervisor
        from runner.service.rpc.server import Server  # a service with no clients starts sooner

        with self._lock:
            if self.loop.worker.draining:
                raise PoolError("the service has stopped")
            if self._server is None:
                self._server = Server(Supervisor(self.loop, self._catalog, self._settings, self.pool_group))
            return self._server.client_env
