"""How other threads wake the loop, and have it make calls."""

import os
import selectors
from collections import deque
from collections.abc import Callable


class Mailbox:
    def __init__(self, selector: selectors.BaseSelector) -> None:
        self._calls: deque[Callable[[], None]] = deque()
        self._is_woken = False
        self._wake_reader, self._wake_writer = os.pipe()
        os.set_blocking(self._wake_writer, False)
        selector.register(self._wake_reader, selectors.EVENT_READ, self._on_wake)

    def wake(self) -> None:
        """Safe from any thread, and from a signal handler."""
        if not self._is_woken and self._wake_writer >= 0:
            self._is_woken = True
            os.write(self._wake_writer, b".")

    def post(self, call: Callable[[], None]) -> None:
        self._calls.append(call)
        self.wake()

    def run_calls(self) -> None:
        while self._calls:
            self._calls.popleft()()

    def close(self) -> None:
        writer, self._wake_writer = self._wake_writer, -1
        if writer >= 0:
            os.close(writer)
            os.close(self._wake_reader)

    def _on_wake(self) -> None:
        os.read(self._wake_reader, 4096)
        self._is_woken = False
        self.run_calls()
