"""The runtime of an attempt in a pool's process, which asks its supervisor for everything."""

from __future__ import annotations

import time
from typing import Any

from runner.api.jobs import Jobs
from runner.model.catalog import Catalog
from runner.service.backends.remote import RemoteBackend
from runner.service.rpc import client, operations
from runner.store.ops import Store

# How stale `ctx.cancelled` may be, so that an inner loop can read it.
_CANCEL_POLL = 0.05


class PoolRuntime:
    shares_loop = False
    catalog = Catalog({})  # the supervisor applies each task's settings when it claims

    def __init__(self, data: Any) -> None:
        self.store: Store = client.RemoteStore()
        self.data = data
        self._is_cancelled, self._asked_at = False, -_CANCEL_POLL

    def open_client(self) -> Jobs:
        return Jobs(RemoteBackend())

    def is_cancelled(self) -> bool:
        if not self._is_cancelled and time.monotonic() - self._asked_at >= _CANCEL_POLL:
            self._is_cancelled, self._asked_at = client.request(operations.is_cancelled), time.monotonic()
        return self._is_cancelled

    def report_progress(self, text: str) -> None:
        client.request(operations.report_progress, text)
