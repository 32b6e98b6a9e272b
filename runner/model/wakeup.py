"""Waking a thread from code that a signal may interrupt.

An interrupt can leave a `threading.Event` locked, and a signal can make `SimpleQueue.get` outlast
its time-out for ever. Each operation here is one call on a plain lock.
"""

from runner.model import cpython


class Wakeup:
    """For one waiter. A `set` ends its current or next wait."""

    def __init__(self) -> None:
        self._lock = cpython.allocate_lock()
        self._lock.acquire()

    def set(self) -> None:
        try:
            self._lock.release()
        except RuntimeError:
            pass  # it is already set

    def wait(self, seconds: float) -> bool:
        return self._lock.acquire(True, seconds)
