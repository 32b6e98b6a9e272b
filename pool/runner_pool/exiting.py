"""Ends a process with the effects of an interpreter's exit, and seldom with its cost."""

import gc
import io
import os
import stat
import sys
from collections.abc import Sequence
from typing import Any, NoReturn

from runner_pool import cpython, origins, procs
from runner_pool.cpython import BUFFERED_FILE_TYPES, raw_signal

# How long compiled libraries may take to complete their files.
_LIBRARY_SECONDS = 30


def open_files() -> list[Any]:
    """Files whose buffers `os._exit` would lose. A forked child finds only those that it opened."""
    objects = gc.get_objects()
    if BUFFERED_FILE_TYPES.isdisjoint(map(type, objects)):  # the usual case, in C
        return []
    return [each for each in objects if issubclass(type(each), (*BUFFERED_FILE_TYPES,)) and is_on_disk(each)]


def is_on_disk(file: Any) -> bool:
    try:
        return stat.S_ISREG(os.fstat(file.fileno()).st_mode)  # flushing a pipe could block for ever
    except Exception:
        return False


def flush(files: Sequence[Any], closes_handlers: bool = False) -> None:
    logging = sys.modules.get("logging")
    for handler in cpython.logging_handlers(logging) if logging else ():
        _try(handler, "flush")
        if closes_handlers:
            _try(handler, "close")
    for stream in (*files, sys.stdout, sys.stderr):
        try:
            stream.flush()
        except Exception:
            pass


def complete_files(inherited: Sequence[Any], has_finalizers: bool) -> None:
    """Flushes the files that are the template's, and closes the rest."""
    if has_finalizers:
        for each in gc.get_objects():
            body = getattr(getattr(type(each), "__del__", None), "__code__", None)
            if body and origins.is_users(body.co_filename):
                cpython.finalize(each)
    flush(inherited, closes_handlers=True)
    if files := open_files():
        for each in _outermost_first(files):
            _try(each, "close" if isinstance(each, io.IOBase) else "__del__")


def unfinished_files() -> set[int]:
    return set(filter(procs.is_unfinished_file, map(int, os.listdir("/dev/fd"))))


def leave(code: int, older_fds: set[int]) -> NoReturn:
    """A file that is still open for writing is a compiled library's, which is then let complete it."""
    if unfinished_files() - older_fds:
        raw_signal.signal(raw_signal.SIGALRM, raw_signal.SIG_DFL)
        raw_signal.pthread_sigmask(raw_signal.SIG_UNBLOCK, [raw_signal.SIGALRM])
        raw_signal.alarm(_LIBRARY_SECONDS)
        _drop_users_objects()
        if unfinished_files() - older_fds:
            import ctypes

            libc = ctypes.PyDLL(None)  # keeps the GIL, which a library's destructors may need
            libc.fflush(None)
            libc.exit(code)
    os._exit(code)


def _drop_users_objects() -> None:
    for namespace in origins.users_namespaces():
        for name in reversed([*namespace]):
            if not name.startswith("__"):
                namespace[name] = None
    gc.unfreeze()
    gc.collect()


def _outermost_first(files: list[Any]) -> list[Any]:
    """The files, and whatever wraps one and acts when it is collected, such as a GzipFile or a ZipFile."""
    objects = gc.get_objects()
    kinds = {kind for kind in set(map(type, objects)) if hasattr(kind, "__del__") and hasattr(kind, "close")}
    wrappers = {
        id(each): each for each in objects if type(each) in kinds and not hasattr(type(each), "throw")
    }
    holds: dict[int, set[int]] = {}
    for key, each in wrappers.items():
        held = gc.get_referents(each)
        held += [value for one in held if type(one) is dict for value in one.values()]
        holds[key] = wrappers.keys() & map(id, held)
    below = {key: _reachable(key, holds) for key in wrappers}
    on_disk = set(map(id, files))
    # From Python 3.12 a GzipFile has a buffer that refers back to it. Such a part is its owner's to close.
    parts = {key for key in wrappers if holds[key] and all(key in below[inner] for inner in holds[key])}
    wanted = [key for key in wrappers if key not in parts and not on_disk.isdisjoint(below[key])]
    return [wrappers[key] for key in sorted(wanted, key=lambda key: -len(below[key]))]


def _reachable(start: int, holds: dict[int, set[int]]) -> set[int]:
    found, waiting = {start}, [start]
    for key in waiting:
        waiting += holds[key] - found
        found |= holds[key]
    return found


def _try(target: Any, method: str) -> None:
    try:
        getattr(target, method)()
    except Exception:
        pass
