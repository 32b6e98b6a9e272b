"""Every use that the pool makes of CPython's private names. Check these for each new Python version.

The private modules stand in for public ones whose imports would slow every fork. What a child calls
is an alias and not a wrapper, because each extra function is more pages for it to touch. The
functions here import no public module: they act on one only if the user's code has loaded it.
"""

import _imp
import _io
import _signal  # type: ignore[import-not-found]
import _thread
import _weakref
import atexit
import sys
from types import ModuleType
from typing import Any

raw_signal: Any = _signal  # `signal` would wrap each result in an enum
siphash = _imp.source_hash  # built in, unlike zlib's checksums
weak_ref = _weakref.ref
BUFFERED_FILE_TYPES = {_io.TextIOWrapper, _io.BufferedWriter, _io.BufferedRandom}

thread_id = _thread.get_ident
other_thread_count = _thread._count
exit_hook_count = atexit._ncallbacks
run_exit_hooks = atexit._run_exitfuncs


def import_raw_socket() -> Any:
    import _socket  # a shared library that only the template needs

    return _socket


def call_libc(name: str, *arguments: int) -> int:
    import _ctypes  # the ctypes package would add much more to every fork

    function = _ctypes.dlsym(_ctypes.dlopen(None), name)  # type: ignore[arg-type]

    class Word(_ctypes._SimpleCData):  # type: ignore[type-arg]
        _type_ = "L"

    return int(_ctypes.call_function(function, tuple(map(Word, arguments))))


def join_threads() -> None:
    """Waits for non-daemon threads, as the interpreter does at exit."""
    if threading := sys.modules.get("threading"):
        threading._shutdown()


def forget_exit_hooks() -> None:
    """Drops inherited exit hooks. Those that are added later still run."""
    atexit._clear()
    if weakref := sys.modules.get("weakref"):
        for finalizer in list(weakref.finalize._registry):
            finalizer.atexit = False
        weakref.finalize._registered_with_atexit = False
    if multiprocessing := sys.modules.get("multiprocessing.util"):
        sys.modules["multiprocessing.process"]._children.clear()
        atexit.register(multiprocessing._exit_function)


def logging_handlers(logging: ModuleType) -> list[Any]:
    """Newest first, with None for any that has been collected."""
    return [reference() for reference in reversed(logging._handlerList)]


def global_generator(random: ModuleType) -> object:
    return random._inst


def tempfile_generators(tempfile: ModuleType, objects: list[Any]) -> list[object]:
    """The random generators of the name sequences among `objects`."""
    return [getattr(each, "_rng", None) for each in objects if type(each) is tempfile._RandomNameSequence]
