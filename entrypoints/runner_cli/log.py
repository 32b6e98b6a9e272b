"""The log of the long-running commands, which never blocks."""

from __future__ import annotations

import io
import json
import logging
import os
import queue
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

import runner

_MAX_QUEUED_LINES = 20_000  # lines that wait for a slow reader before newer ones are dropped
logger = logging.getLogger("runner")


class _BackgroundStderr(io.TextIOBase):
    """Replaces stderr and writes from a thread, so a stalled reader blocks only that thread."""

    encoding = "utf-8"

    def __init__(self) -> None:
        self._lines: queue.SimpleQueue[str | None] = queue.SimpleQueue()
        self._written = 0
        self._thread = threading.Thread(target=self._write_queued, name="runner-stderr", daemon=True)
        self._thread.start()

    def write(self, text: str) -> int:
        if self._lines.qsize() < _MAX_QUEUED_LINES:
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

    def _write_queued(self) -> None:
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
            time.sleep(0.02)  # lets lines gather, so that a busy worker makes fewer writes


class _LineHandler(logging.Handler):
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
    real, background = sys.stderr, _BackgroundStderr()
    logger.addHandler(handler := _LineHandler(format == "json"))
    logger.setLevel(level)
    sys.stderr = background
    try:
        yield
    finally:
        logger.removeHandler(handler)
        sys.stderr = real
        background.finish()


def note(event: str, message: str, level: int = logging.INFO) -> None:
    logger.log(level, "%s", message, extra={"event": event})
