"""Sends tuples of plain values over a stream, each in a frame.

`marshal` carries a tuple, because it runs no code when it reads. A checksum keeps stray bytes away
from the decoder.
"""

import marshal
import os
from typing import Any

from runner_pool.cpython import siphash

Message = tuple[Any, ...]

# A frame is these four bytes, four of length, eight of checksum, and the body.
_MAGIC = b"RNR1"
_HEADER = 16
_CHUNK = 1 << 16
SMALL = 448  # most messages fit, and so small a buffer does not disturb malloc's pages


class Garbled(Exception):
    """The stream holds something other than frames. Nothing after it can be trusted."""


def pack(message: Message) -> bytes:
    body = marshal.dumps(message)
    return b"".join((_MAGIC, len(body).to_bytes(4), siphash(0, body), body))


class Reader:
    """Turns bytes, cut anywhere, back into messages."""

    def __init__(self) -> None:
        self._parts: list[bytes] = []
        self._missing = 0

    def feed(self, data: bytes) -> list[Message]:
        if self._parts:
            self._parts.append(data)
            self._missing -= len(data)
            if self._missing > 0:
                return []
            data = b"".join(self._parts)
            self._parts = []
        messages = []
        start, size = 0, len(data)
        while start < size:
            end = body = start + _HEADER
            if end <= size:
                if data[start : start + 4] != _MAGIC:
                    raise Garbled("not the start of a frame")
                end += int.from_bytes(data[start + 4 : start + 8])
            if end > size:
                self._parts, self._missing = [data[start:]], end - size
                break
            view = data[body:end] if size < _CHUNK else memoryview(data)[body:end]
            if siphash(0, view) != data[start + 8 : body]:
                raise Garbled("a frame fails its checksum")
            messages.append(marshal.loads(view))
            start = end
        return messages


class Channel:
    """Messages over a descriptor that blocks."""

    def __init__(self, fd: int) -> None:
        self.fd = fd
        self._reader = Reader()
        self._inbox: list[Message] = []

    def send(self, message: Message) -> None:
        self.write(pack(message))

    def write(self, data: bytes) -> None:
        sent = os.write(self.fd, data)
        while sent < len(data):
            sent += os.write(self.fd, memoryview(data)[sent:])

    def read(self, most: int = _CHUNK) -> list[Message]:
        """The messages that one read completes. Raises EOFError once the peer has gone."""
        try:
            data = os.read(self.fd, most)
        except ConnectionError:
            data = b""
        if not data:
            raise EOFError
        return self._reader.feed(data)

    def receive(self) -> Message:
        self._inbox = self._inbox or self.read(SMALL)
        while not self._inbox:
            self._inbox = self.read()
        return self._inbox.pop(0)
