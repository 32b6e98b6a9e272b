"""The pools of one service."""

from __future__ import annotations

from typing import TYPE_CHECKING

from runner.model.catalog import Catalog
from runner.model.errors import PoolError
from runner.service.loop import Loop
from runner.service.settings import PoolSettings

if TYPE_CHECKING:
    from runner.service.executors.pooled import Pooled


class PoolGroup:
    def __init__(self, loop: Loop, catalog: Catalog) -> None:
        self._loop, self._catalog = loop, catalog
        self.pools: list[Pooled] = []

    def start(self, settings: PoolSettings, client_env: dict[str, str]) -> Pooled:
        """Returns once the pool is ready."""
        from runner.service.executors.pooled import Pooled  # a service with no pool starts sooner

        loop = self._loop
        pool = Pooled(loop, self._catalog, settings, client_env)
        loop.soon(pool.open)
        self.pools.append(pool)  # now, so that a reload asked for during the import is not lost
        try:
            while not pool.ready.wait(1) and loop.thread.is_alive():
                pass
            if pool.error or not pool.ready.is_set():
                raise pool.error or PoolError("the service has stopped")
        except BaseException:
            self.pools.remove(pool)
            loop.soon(pool.close)
            raise
        for old in self._failed():
            if old.descriptions.keys() <= pool.descriptions.keys():
                old.stop()  # it has been replaced
        return pool

    def check(self) -> None:
        for pool in self._failed():
            assert pool.error
            raise pool.error

    def _failed(self) -> list[Pooled]:
        # A pool that fails to start raises in `start`, for whoever asked for it.
        return [
            pool for pool in self.pools if isinstance(pool.error, PoolError) and not pool.stopped_by_owner
        ]
