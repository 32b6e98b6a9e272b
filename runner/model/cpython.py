"""Every use that this package makes of CPython's private names.

Most stand in for a public module whose import would slow every fork.
"""

import json
import sys
from _imp import source_hash
from _thread import allocate_lock as allocate_lock
from collections.abc import Callable
from json.encoder import c_make_encoder, encode_basestring_ascii  # type: ignore[attr-defined]
from types import FrameType
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from _socket import socket
    from asyncio import AbstractEventLoop
    from threading import Thread

    Socket = socket

quote_json: Callable[[str], str] = encode_basestring_ascii
# Takes the text and an offset, and returns the value and the offset of its end.
scan_json: Callable[[str, int], tuple[Any, int]] = json.JSONDecoder().scan_once  # type: ignore[attr-defined]


def dump_json(value: Any, convert: Callable[[Any], Any]) -> str:
    """Compact ASCII JSON. `json.dumps` takes several times as long over a small value."""
    return "".join(c_make_encoder({}, convert, quote_json, None, ":", ",", False, False, True)(value, 0))


def short_hash(data: bytes) -> str:
    return source_hash(0, data).hex()


def unix_socket() -> "Socket":
    import _socket

    return _socket.socket(_socket.AF_UNIX)


def current_frame(thread: "Thread") -> FrameType | None:
    return sys._current_frames().get(thread.ident or 0)


def default_executor_threads(loop: "AbstractEventLoop") -> "set[Thread]":
    return getattr(getattr(loop, "_default_executor", None), "_threads", set())
