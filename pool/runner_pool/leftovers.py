"""What a call leaves in its process: buffers to flush, and state that would affect the next call."""

import gc
import os
import stat
import sys
from collections.abc import Sequence
from typing import Any

from runner_pool import cpython, procs
from runner_pool.cpython import BUFFERED_FILE_TYPES, raw_signal, weak_ref


def open_files() -> list[Any]:
    """Files whose buffers `os._exit` would lose. A forked child finds only those that it opened."""
    objects = gc.get_objects()
    if BUFFERED_FILE_TYPES.isdisjoint(map(type, objects)):  # the usual case, in C
        return []
    return [each for each in objects if issubclass(type(each), (*BUFFERED_FILE_TYPES,)) and _is_on_disk(each)]


def _is_on_disk(file: Any) -> bool:
    try:
        return stat.S_ISREG(os.fstat(file.fileno()).st_mode)  # flushing a pipe could block for ever
    except Exception:
        return False


def flush(files: Sequence[Any]) -> None:
    logging = sys.modules.get("logging")
    handlers = cpython.logging_handlers(logging) if logging else []
    for stream in (*handlers, *files, sys.stdout, sys.stderr):
        try:
            stream.flush()
        except Exception:
            pass


def tmp_is_empty(path: str) -> bool:
    try:
        return not os.listdir(path)
    except OSError:
        return False


class ReuseChecker:
    """Checks, between calls, that a reused process is still as it started."""

    def __init__(self) -> None:
        self._children, self._siblings = map(procs.child_counter, (os.getpid(), os.getppid()))
        self._tmp, self._initial = os.environ["TMPDIR"], self._state()
        self._descriptors = 0
        self._files: list[weak_ref[Any]] = []

    def is_reusable(self) -> bool:
        """If not, the process ends and the slot cleans up."""
        return self._state() == self._initial and self._siblings() == 1 and tmp_is_empty(self._tmp)

    def files(self) -> list[Any]:
        """Files that calls left open. Searching the heap is slow, so the last result is reused if valid."""
        # From Linux 6.2 the folder's size is the count, which is quicker to get.
        descriptors = (procs.LINUX and os.stat("/proc/self/fd").st_size) or len(os.listdir("/dev/fd"))
        files = [each() for each in self._files]
        if descriptors != self._descriptors or not all(map(_is_on_disk, files)):
            files = open_files()
            self._descriptors, self._files = descriptors, list(map(weak_ref, files))
        return files

    def _state(self) -> tuple[object, ...]:
        here, alarm = os.stat("."), raw_signal.getitimer(raw_signal.ITIMER_REAL)[0] > 0
        out, err = sys.stdout, sys.stderr
        streams = out, err, getattr(out, "closed", None), getattr(err, "closed", None)
        running = cpython.other_thread_count(), cpython.exit_hook_count(), self._children(), alarm
        return running, streams, here.st_dev, here.st_ino
