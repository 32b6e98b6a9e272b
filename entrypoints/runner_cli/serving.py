"""What the long-running commands share: the service, its signals, and a log that never blocks."""

from __future__ import annotations

import io
import itertools
import json
import logging
import os
import queue
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, Self, TypeVar

import runner

T = TypeVar("T")
_BACKLOG = 20_000  # lines that wait for a slow reader before newer ones are dropped
logger = logging.getLogger("runner")


class _Spout(io.TextIOBase):
    """Stands in for stderr. If nobody reads the real one, only this thread waits."""

    encoding = "utf-8"

    def __init__(self) -> None:
        self._lines: queue.SimpleQueue[str | None] = queue.SimpleQueue()
        self._written = 0
        self._thread = threading.Thread(target=self._pour, name="runner-stderr", daemon=True)
        self._thread.start()

    def write(self, text: str) -> int:
        if self._lines.qsize() < _BACKLOG:
            self._lines.put(text)
        return len(text)

    def fileno(self) -> int:
        return 2

    def isatty(self) -> bool:
        return os.isatty(2)

    def finish(self) -> None:
        self._lines.put(None)
        before = -1
        while self._thread.is_alive() and self._written > before:
            before = self._written
            self._thread.join(1)

    def _pour(self) -> None:
        while True:
            lines = [self._lines.get(), *(self._lines.get() for _ in range(self._lines.qsize()))]
            data = memoryview("".join(filter(None, lines)).encode(errors="backslashreplace"))
            try:
                while data:
                    data = data[os.write(2, data[: 1 << 15]) :]
                    self._written += 1
            except OSError:
                pass
            if None in lines:
                return
            time.sleep(0.02)  # a busy worker's lines go in groups


class _Lines(logging.Handler):
    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json, self._second, self._stamp = as_json, 0, ""

    def emit(self, record: logging.LogRecord) -> None:
        message = self.format(record) if record.exc_info else record.getMessage()
        if self._as_json:
            event = {
                "time": int(record.created * 1000),
                "level": record.levelname.lower(),
                "message": message,
            }
            line = json.dumps(
                {**event, "event": getattr(record, "event", "log"), **getattr(record, "fields", {})}
            )
        else:
            if int(record.created) != self._second:
                self._second = int(record.created)
                self._stamp = time.strftime("%H:%M:%S", time.localtime(self._second))
            if not message.isprintable():
                message = runner.printable(message, lines=True).replace("\n", "\n    ")
            line = f"{self._stamp} {message}"
        sys.stderr.write(line + "\n")


@contextmanager
def logging_to_stderr(level: int, format: str = "text") -> Iterator[None]:
    real, spout = sys.stderr, _Spout()
    logger.addHandler(handler := _Lines(format == "json"))
    logger.setLevel(level)
    sys.stderr = spout
    try:
        yield
    finally:
        logger.removeHandler(handler)
        sys.stderr = real
        spout.finish()


def note(event: str, message: str, level: int = logging.INFO) -> None:
    logger.log(level, "%s", message, extra={"event": event})


class Service:
    """The first SIGTERM or Ctrl-C drains, the second puts the jobs back, and SIGHUP reloads."""

    def __init__(self, db: str | None, lease: str, grace: str, **options: Any) -> None:
        self.stopping = self.from_terminal = self._forced = False
        self._grace, self._started = grace, time.monotonic()
        self._signals: queue.SimpleQueue[int] = queue.SimpleQueue()
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
        self.jobs = runner.Jobs.open(db, lease_ms=lease, close_timeout=grace, **options)
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, self._stop)
        signal.signal(signal.SIGHUP, self._reload)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.jobs.stop()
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
        try:
            self._signals.get(timeout=min(longest, 0.01 + (time.monotonic() - self._started) / 50))
        except queue.Empty:
            pass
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
        self._signals.put(number)
        if again:
            note("stopping", "stopping now: running jobs are killed and put back", logging.WARNING)
        else:
            message = (
                f"stopping: waiting up to {self._grace} for running jobs; Ctrl-C again puts them back now"
            )
            note("draining", message, logging.WARNING)

    def _reload(self, *_: object) -> None:
        for pool in self.jobs.pools:
            pool.reload()


def reap_orphans() -> None:
    """As PID 1, this process inherits every orphan of its namespace."""
    try:
        while os.getpid() == 1 and os.waitpid(-1, os.WNOHANG)[0]:
            pass
    except ChildProcessError:
        pass
