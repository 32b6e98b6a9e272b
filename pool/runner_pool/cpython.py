"""Every use that the pool makes of CPython's private names. Check these for each new Python version.

The private modules stand in for public ones whose imports would slow every fork. What a child calls
is an alias and not a wrapper, because each extra function is more pages for it to touch. The
functions here import no public module: they act on one only if the user's code has loaded it.
"""

import _frozen_importlib
import _imp
import _io
import _signal  # type: ignore[import-not-found]
import _thread
import _weakref
import atexit
import os
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

raw_signal: Any = _signal  # `signal` would wrap each result in an enum
siphash = _imp.source_hash  # built in, unlike zlib's checksums
weak_ref = _weakref.ref
BUFFERED_FILE_TYPES = {_io.TextIOWrapper, _io.BufferedWriter, _io.BufferedRandom}

frame = sys._getframe
thread_frames = sys._current_frames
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
    if multiprocessing := sys.modules.get("multiprocessing.process"):
        multiprocessing._children.clear()


def exit_finalizers() -> dict[Any, Any]:
    """Each `weakref.finalize` that is due at exit, with its function."""
    registry = sys.modules["weakref"].finalize._registry if "weakref" in sys.modules else {}
    return {finalizer: info.func for finalizer, info in list(registry.items()) if info.atexit}


def run_finalizers_at_exit(finalizers: list[Any]) -> None:
    kind = type(finalizers[0])
    for finalizer in finalizers:
        finalizer.atexit = True
    atexit.register(kind._exitfunc)
    kind._registered_with_atexit = True


def finalize(target: object) -> None:
    """Calls its `__del__`, which the interpreter then never calls again."""
    import ctypes

    ctypes.pythonapi.PyObject_CallFinalizer(ctypes.py_object(target))


def raw_environment() -> dict[bytes, bytes]:
    data: dict[bytes, bytes] = os.environb._data  # type: ignore[attr-defined]
    return data


def wrap_importlib(name: str, before: Callable[..., Callable[[bool], None] | None]) -> Callable[[], None]:
    """Calls `before` ahead of one of importlib's steps, and what it returns after. Returns the undoing.

    A finder on `sys.meta_path` would not do: it sees neither where an import ends, nor every import.
    """
    original = getattr(_frozen_importlib, name)

    def wrapper(*args: Any) -> Any:
        after, has_loaded = before(*args), False
        try:
            result, has_loaded = original(*args), True
            return result
        finally:
            if after:
                after(has_loaded)

    # Warnings and tracebacks skip the frames of that file.
    wrapper.__code__ = wrapper.__code__.replace(co_filename=original.__code__.co_filename)
    setattr(_frozen_importlib, name, wrapper)
    return lambda: setattr(_frozen_importlib, name, original)


def logging_handlers(logging: ModuleType) -> list[Any]:
    """Newest first, with None for any that has been collected."""
    return [reference() for reference in reversed(logging._handlerList)]


def seed_sequence(bit_generator: Any) -> Any:
    return bit_generator._seed_seq


def bits_of(random_state: Any) -> Any:
    return random_state._bit_generator
