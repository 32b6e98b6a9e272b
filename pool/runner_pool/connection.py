"""The supervisor's end of a connection to one of the pool's processes. It never blocks."""

import selectors
import socket
from collections.abc import Callable

from runner_pool import frames, messages

_READ, _BOTH = selectors.EVENT_READ, selectors.EVENT_READ | selectors.EVENT_WRITE


class Connection:
    def __init__(
        self,
        selector: selectors.BaseSelector,
        on_message: Callable[[messages.Message], None],
        on_close: Callable[[], None],
    ) -> None:
        self.socket, self.peer = socket.socketpair()
        self.socket.setblocking(False)
        self.peer.setblocking(True)  # whatever socket.setdefaulttimeout says
        self.is_open = True
        self._selector, self._on_message, self._on_close = selector, on_message, on_close
        self._channel = frames.Channel(self.socket.fileno())
        self._unsent = memoryview(b"")
        selector.register(self.socket, _READ, self._ready)

    def send(self, message: messages.Message) -> None:
        if not self.is_open:
            return
        data = frames.pack(messages.encode(message))
        if self._unsent:
            self._unsent = memoryview(bytes(self._unsent) + data)
        elif (sent := self._write(data)) < len(data):
            self._unsent = memoryview(data)[sent:]
            self._selector.modify(self.socket, _BOTH, self._ready)

    def _write(self, data: bytes | memoryview) -> int:
        try:
            return self.socket.send(data)
        except BlockingIOError:
            return 0
        except ConnectionError:
            return len(data)  # the reading side reports it

    def _ready(self) -> None:
        if self._unsent and self.is_open:
            self._unsent = self._unsent[self._write(self._unsent) :]
            if not self._unsent:
                self._unsent = memoryview(b"")
                self._selector.modify(self.socket, _READ, self._ready)
        self.read()

    def read(self) -> bool:
        """Delivers what one read brings. False if there was nothing."""
        if not self.is_open:
            return False
        try:
            received = self._channel.read()
        except BlockingIOError:
            return False
        except (EOFError, frames.Garbled):
            self.close()
            self._on_close()
            return False
        for bare in received:
            if self.is_open:
                self._on_message(messages.decode(bare))
        return True

    def close(self) -> None:
        if self.is_open:
            self.is_open = False
            self._selector.unregister(self.socket)
            self.socket.close()
            self.peer.close()
