"""Every use that this package makes of CPython's private names.

Most stand in for a public module whose import would slow every fork.
"""

import json
import sys
from _imp import source_hash
from _thread import RLock as RLock
from _thread import allocate_lock as allocate_lock
from _thread import get_ident
from collections.abc import Callable
from json.encoder import c_make_encoder, encode_basestring_ascii  # type: ignore[attr-defined]
from types import FrameType
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from _socket import socket
    from asyncio import AbstractEventLoop, Future, Task
    from contextvars import Context
    from threading import Thread

    Socket = socket

thread_id = get_ident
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


def stable_hash(data: bytes | memoryview) -> str:
    """Unlike `short_hash`, the same in every version of Python. `hashlib` would load OpenSSL."""
    from _blake2 import blake2b

    return blake2b(data, digest_size=16).hexdigest()


def caller_frame() -> FrameType:
    return sys._getframe(1)


def awaited_futures(task: "Task[Any]") -> "list[Future[Any]]":
    """What a task is suspended on, with gathers opened up. Empty if it is about to run."""
    found, futures = [], [task._fut_waiter]  # type: ignore[attr-defined]
    for future in futures:
        if hasattr(future, "_children"):
            futures += future._children
        elif future is not None and not future.done():
            found.append(future)
    return found


def task_context(task: "Task[Any]") -> "Context":
    if sys.version_info >= (3, 12):
        return task.get_context()
    else:
        import gc
        from contextvars import Context

        found = (each for each in gc.get_referents(task) if isinstance(each, Context))
        return next(found, None) or getattr(task, "_context", Context())
