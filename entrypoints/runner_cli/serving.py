"""The service of a long-running command, and its signals."""

from __future__ import annotations

import contextlib
import itertools
import logging
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Self, TypeVar

import runner
from runner_cli.log import note

T = TypeVar("T")


class Service:
    """The first SIGTERM or Ctrl-C drains, the second puts the jobs back, and SIGHUP reloads."""

    def __init__(self, db: str | None, lease: str, grace: str, **options: Any) -> None:
        self.stopping = self.from_terminal = self._forced = False
        self._grace, self._started = grace, time.monotonic()
        # Held until a stop. Not a SimpleQueue, whose `get` a signal can make outlast its time-out for ever.
        self._running = threading.Lock()
        self._running.acquire()
        self._terminals = list(filter(_is_own_terminal, (1, 2)))
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
        self.jobs = runner.Jobs.open(db, lease_ms=lease, close_timeout=grace, **options)
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, self._stop)
        signal.signal(signal.SIGHUP, self._hang_up)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.jobs.stop()
        self.release_signals()

    def release_signals(self) -> None:
        if not self.stopping:
            signal.signal(signal.SIGINT, signal.default_int_handler)
            signal.signal(signal.SIGTERM, signal.SIG_DFL)

    def workers(self, entries: Iterable[str], **options: Any) -> runner.Pool | None:
        """None if a signal came first."""
        try:
            return self.jobs.workers(list(entries), **options)
        except runner.RunnerError:
            if self.stopping:
                return None
            raise

    def until_stopped(self, items: Iterable[T]) -> Iterator[T]:
        return itertools.takewhile(lambda _: not self.stopping, items)

    def pause(self, longest: float = 0.1) -> bool:
        """Waits a little. False once it is time to stop."""
        self._running.acquire(timeout=min(longest, 0.01 + (time.monotonic() - self._started) / 50))
        if not self.stopping:
            self.jobs.check()
        return not self.stopping

    def wait_until(self, condition: Callable[[], bool], seconds: float) -> bool:
        """Gives up early at a second signal."""
        deadline = time.monotonic() + seconds
        while not (condition() or self._forced) and time.monotonic() < deadline:
            time.sleep(0.01)
        return condition()

    def _stop(self, number: int, _: object) -> None:
        again = self._forced = self.stopping
        self.stopping, self.from_terminal = True, number == signal.SIGINT and os.isatty(0)
        self.jobs.drain("0s" if again else None)
        with contextlib.suppress(RuntimeError):  # an earlier signal has released it
            self._running.release()
        if again:
            note("stopping", "stopping now: running jobs are killed and put back", logging.WARNING)
        else:
            message = (
                f"stopping: waiting up to {self._grace} for running jobs; Ctrl-C again puts them back now"
            )
            note("draining", message, logging.WARNING)

    def _hang_up(self, number: int, frame: object) -> None:
        if all(map(os.isatty, self._terminals)):
            for pool in self.jobs.pools:
                pool.reload()
        elif not self.stopping:  # its terminal has been closed
            self._stop(number, frame)


def _is_own_terminal(fd: int) -> bool:
    try:
        return os.tcgetpgrp(fd) >= 0
    except OSError:  # as under nohup or setsid
        return False


def reap_orphans() -> None:
    """As PID 1, this process inherits every orphan of its namespace."""
    try:
        while os.getpid() == 1 and os.waitpid(-1, os.WNOHANG)[0]:
            pass
    except ChildProcessError:
        pass
