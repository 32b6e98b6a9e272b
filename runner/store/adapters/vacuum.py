"""Vacuums the jobs table when this process changes it faster than autovacuum looks.

Each claim steps over the index entries of jobs claimed since the last vacuum. Autovacuum wakes once
a minute, and by then a fast worker has left a million of them.
"""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from typing import Any

import psycopg

from runner.store.adapters.statements import PREFIX

CHANGES = 100_000
_AUTOVACUUM_NAP = 60.0
_REST = 4  # times as long as the last vacuum took, so that a large table is not scanned without pause


class Vacuum:
    def __init__(self, connect: Callable[[], psycopg.Connection[Any]]) -> None:
        self._connect = connect
        self._changes, self._since, self._not_before = 0, time.monotonic(), 0.0
        self._thread: threading.Thread | None = None
        self._connection: psycopg.Connection[Any] | None = None

    def count(self, changes: int) -> None:
        self._changes += changes
        if self._changes < CHANGES or (now := time.monotonic()) < self._not_before:
            return
        is_fast, self._changes, self._since = now - self._since < _AUTOVACUUM_NAP, 0, now
        if is_fast:
            self._not_before = float("inf")
            self._thread = threading.Thread(target=self._run, name="runner-vacuum", daemon=True)
            self._thread.start()

    def stop(self) -> None:
        while self._thread and self._thread.is_alive():
            try:
                if connection := self._connection:
                    connection.cancel_safe(timeout=1)
            except psycopg.Error:
                pass
            self._thread.join(0.1)

    def _run(self) -> None:
        started = time.monotonic()
        try:
            with self._connect() as self._connection:
                self._connection.execute(f"VACUUM (SKIP_LOCKED, TRUNCATE false) runner.{PREFIX}jobs")
        except psycopg.Error:
            pass  # autovacuum still comes
        finally:
            self._connection, now = None, time.monotonic()
            self._not_before = now + _REST * (now - started)
