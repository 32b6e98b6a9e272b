"""What the pool knows of particular libraries. Nothing here imports one."""

import sys
from collections.abc import Callable
from typing import Any

from runner_pool import procs

HARMLESS_THREADS = (
    b"jemalloc_bg_thd",  # returns freed memory to the system; jemalloc handles forks
    # Deletes the files that polars spills to disk. Without it they stay until the job has ended and
    # polars is next imported. Its exit hook waits for it, and being compiled does not run in a fork.
    b"polars-ooc-clea",
)
# Exit hooks that only free memory or log statistics, at a cost in every job.
IDLE_HOOK_PACKAGES = ("llvmlite", "matplotlib", "numba", "torch", "tqdm")
# These patch the standard library, and must do so before other packages import from it.
PATCHERS = ("gevent.monkey", "eventlet")
_OMP_PAUSE_SOFT = 1


def stop_idle_threads() -> None:
    """Each of these starts its threads again when it needs them."""
    maps = procs.read("/proc/self/maps").splitlines()
    for path in {line.split(None, 5)[-1] for line in maps if b"/libgomp" in line}:
        import ctypes

        if pause := getattr(ctypes.CDLL(path.decode()), "omp_pause_resource_all", None):
            pause(_OMP_PAUSE_SOFT)


def release_progress_bars(objects: list[Any]) -> None:
    """tqdm keeps a thread and a semaphore after its last bar, and makes them again for the next."""
    if not (tqdm := sys.modules.get("tqdm.std")):
        return
    for monitor in _instances(objects, "tqdm._monitor", "TMonitor"):
        monitor.exit()
    for lock in _instances(objects, "tqdm.std", "TqdmDefaultWriteLock"):
        lock.locks = [lock.th_lock]
    if "mp_lock" in vars(tqdm.TqdmDefaultWriteLock):
        del tqdm.TqdmDefaultWriteLock.mp_lock


def drop_idle_connections(objects: list[Any], has_session_state: bool) -> None:
    """Each of these pools connects again when it needs to."""
    for module, name, drop, is_database in _POOLS:
        if not (is_database and has_session_state):
            for each in _instances(objects, module, name):
                try:
                    drop(each)
                except Exception:
                    pass  # a connection that stays open is found as a hazard


def _instances(objects: list[Any], module: str, name: str) -> list[Any]:
    kind = getattr(sys.modules.get(module), name, None)
    return [each for each in objects if issubclass(type(each), kind)] if isinstance(kind, type) else []


def _sqlalchemy(engine: Any) -> None:
    is_in_memory = engine.name in ("sqlite", "duckdb") and "memory" in (engine.url.database or "memory")
    if not (is_in_memory or engine.url.query.get("mode") == "memory" or engine.pool.checkedout()):
        engine.pool.dispose()


def _django(connection: Any) -> None:
    if not connection.in_atomic_block and connection.autocommit:
        connection.close()  # which leaves a database in memory open


def _urllib3(pool: Any) -> None:
    for connection in filter(None, pool.pool.queue):
        connection.close()


def _httpcore(pool: Any) -> None:
    if all(connection.is_idle() for connection in pool.connections):
        pool.close()


_POOLS: list[tuple[str, str, Callable[[Any], None], bool]] = [
    ("sqlalchemy.engine.base", "Engine", _sqlalchemy, True),
    ("django.db.backends.base.base", "BaseDatabaseWrapper", _django, True),
    ("urllib3.connectionpool", "HTTPConnectionPool", _urllib3, False),
    ("httpcore", "ConnectionPool", _httpcore, False),
    ("httpcore2", "ConnectionPool", _httpcore, False),
    ("redis.connection", "ConnectionPool", lambda pool: pool.disconnect(inuse_connections=False), False),
]
