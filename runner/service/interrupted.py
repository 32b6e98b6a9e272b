"""Telling whether a signal handler has interrupted code that the service may be waiting for."""

import inspect
import threading

# These hold locks that the service's threads take, or are already waiting for those threads.
_LOCKING = {"runner.store.database", "runner.service.watcher", "runner.service.service", "logging"}


def may_block_service() -> bool:
    """It reads the stack, so that the calls which it looks for pay nothing."""
    frame = inspect.currentframe() if threading.current_thread() is threading.main_thread() else None
    while frame and frame.f_globals.get("__name__") not in _LOCKING:
        frame = frame.f_back
    return frame is not None
