"""What the two adapters share: one connection, safe across threads and across a fork."""

from __future__ import annotations

import os
import threading
import time
import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

from runner.model.errors import LeaseLost, StoreError, StoreUnavailable
from runner.model.rows import JobRow, Lease, NewJob
from runner.model.units import format_duration
from runner.store import ops, schema
from runner.store.grouping import GroupCommit
from runner.store.location import Location
from runner.store.ops import Operation, P, R
from runner.store.presence import Presence
from runner.store.transitions import leases, pushing
from runner.store.tx import Params, Prefetch, Read, Tx

# How long a call waits for a store that something else has locked.
BUSY_TIMEOUT = 60.0


class Clock(Protocol):
    def now_ms(self) -> int: ...


# By a store's address. Two handles with different clocks would disagree on which jobs are due.
default_clocks: dict[str, Clock | None] = {}


class Busy(Exception):
    """Nothing was written, and the transaction may be tried again."""


class HintSource(Protocol):
    """Where hints from other processes arrive."""

    def fileno(self) -> int: ...
    def read(self) -> str: ...
    def close(self) -> None: ...


class Begun(NamedTuple):
    now: int
    prefetched: list[Prefetch]


class Database(ABC):
    presence: Presence
    errors: tuple[type[Exception], ...]
    last_whereabouts = ""  # as of the latest connection

    def __init__(self, location: Location, clock: Clock | None) -> None:
        self.location, self.clock = location, clock or default_clocks.get(location.address)
        self.listeners: list[ops.Listener] = []
        self.closed = False
        self._open_mode: int | None = None  # of the transaction that is under way
        self._reset_locks()
        with _registry_lock:
            _open.add(self)

    @abstractmethod
    def begin(self, mode: int, prefetch: Sequence[Read]) -> Begun:
        """Connects if need be, and starts a transaction. It may leave `prefetch` unanswered."""

    @abstractmethod
    def open_another(self) -> Database:
        """The same store, on a connection of its own."""

    @abstractmethod
    def commit(self, hints: str) -> None: ...
    @abstractmethod
    def rollback(self) -> None: ...
    @abstractmethod
    def disconnect(self) -> None: ...
    @abstractmethod
    def rows(self, sql: str, params: Params) -> list[Any]: ...
    @abstractmethod
    def each(self, sql: str, params: Sequence[Params]) -> list[Any]: ...
    @abstractmethod
    def explain(self, error: Exception) -> Exception:
        """One of `errors`, as `Busy` or as a `StoreError` that names the cause."""

    @abstractmethod
    def after_commit(self, tx: Tx, sync: bool) -> None: ...
    @abstractmethod
    def listen(self) -> HintSource | None:
        """Starts listening for hints that do not come through `presence`."""

    @abstractmethod
    def lock_name(self, name: str) -> None:
        """Until the transaction ends, keeps out other writers that lock this name."""

    @abstractmethod
    def size(self) -> int: ...
    @abstractmethod
    def started_at(self) -> int:
        """When the server last started."""

    @abstractmethod
    def whereabouts(self) -> str:
        """What tells a server's database from all others. Empty for a file."""

    @abstractmethod
    def backup(self, path: str) -> None: ...

    def run(self, op: Operation[P, R], /, *args: P.args, **kwargs: P.kwargs) -> R:
        return self.transact(op.mode, lambda tx: op.function(tx, *args, **kwargs))

    def push(self, job: NewJob) -> JobRow:
        return self._pushes.push(job)

    def _push_all(self, jobs: list[NewJob]) -> list[JobRow]:
        return self.transact(ops.SYNC, lambda tx: [pushing.push(tx, job) for job in jobs])

    def transact(
        self,
        mode: int,
        work: Callable[[Tx], R],
        busy_timeout: float = BUSY_TIMEOUT,
        prefetch: Sequence[Read] = (),
    ) -> R:
        started, pause = 0.0, 0.00005
        while True:
            try:
                tx, result = self._try_once(mode, work, prefetch)
                break
            except Busy as busy:
                # Polling, since a blocking flock could be held up for ever by a stopped process.
                started = started or time.monotonic()
                if time.monotonic() - started > busy_timeout:
                    waited = format_duration(busy_timeout * 1000)
                    raise StoreUnavailable(f"{self.location} is busy after {waited}: {busy}") from None
                time.sleep(pause)
                pause = min(pause * 1.5, 0.002 if time.monotonic() - started < 1 else 0.05)
        if mode:
            try:
                self.after_commit(tx, mode == ops.SYNC)
            except self.errors as error:
                raise self.explain(error) from None
            if tx.changed or tx.hints:
                for listener in self.listeners[:]:
                    listener(tx.hints, tx.changed)
        return result

    def _try_once(self, mode: int, work: Callable[[Tx], R], prefetch: Sequence[Read]) -> tuple[Tx, R]:
        with self._lock:
            if self.closed:
                raise StoreError("this handle has been stopped")
            if self._open_mode is not None:
                return self._try_nested(mode, work, prefetch)
            try:
                self._open_mode = mode
                now, prefetched = self.begin(mode, prefetch)
                tx = Tx(self, self.clock.now_ms() if self.clock else now, prefetched)
                result = work(tx)
                if mode:
                    tx.flush()
                self.commit(tx.hints)
                return tx, result
            except BaseException as error:
                self.rollback()
                if isinstance(error, self.errors):
                    raise self.explain(error) from None
                raise
            finally:
                self._open_mode = None
                if self.closed:  # by a signal handler
                    self.disconnect()

    def _try_nested(self, mode: int, work: Callable[[Tx], R], prefetch: Sequence[Read]) -> tuple[Tx, R]:
        """For a signal handler that has interrupted this thread's transaction, which it must leave alone."""
        if mode and self._open_mode:
            raise StoreError(
                "a signal handler cannot write to the store while the call that it interrupted is writing; "
                "nothing was changed. Set a flag in the handler, or make the call from a thread"
            )
        spare = self.open_another()
        try:
            return spare._try_once(mode, work, prefetch)
        finally:
            spare.close()

    def check_format(self, applied: int) -> bool:
        """Whether the store is up to date."""
        if applied > len(schema.MIGRATIONS):
            raise StoreError(
                f"{self.location} has format {applied}, from a newer version of runner; "
                f"this one reads up to format {len(schema.MIGRATIONS)}"
            )
        return applied == len(schema.MIGRATIONS)

    def refuse_live_workers(self, tx: Tx) -> None:
        """Before a migration: a worker of an older release would go on writing the older format."""
        sql = """SELECT name FROM workers WHERE expires_at >= :now
                 UNION SELECT claimed_by FROM jobs WHERE claimed_by > '' AND claimed_until >= :now"""
        silent = [name for name in tx.column("SELECT name FROM workers") if self.presence.is_alive(name)]
        if alive := sorted({*tx.column(sql, now=tx.now), *silent} - set(self.presence.dead())):
            raise StoreError(
                f"{self.location} must be migrated to format {len(schema.MIGRATIONS)}, but a worker of an "
                f"older release of runner is alive on it ({', '.join(alive)}); stop it first. "
                "Nothing was changed"
            )

    def close(self) -> None:
        with self._lock:
            self.closed = True
            if self._open_mode is None:
                self.disconnect()

    def _reset_locks(self) -> None:
        self._lock, self._pushes = threading.RLock(), GroupCommit(self._push_all)


class Fenced:
    """The store as one attempt sees it: each write first checks the attempt's lease."""

    def __init__(self, database: Database, lease: Lease) -> None:
        self._database, self._lease = database, lease
        self.listeners = database.listeners

    def run(self, op: Operation[P, R], /, *args: P.args, **kwargs: P.kwargs) -> R:
        def work(tx: Tx) -> R:
            if op.mode and not leases.lock(tx, self._lease):
                raise LeaseLost(f"job {self._lease.job_id} is no longer held by this attempt")
            return op(tx, *args, **kwargs)

        return self._database.transact(op.mode, work)

    def push(self, job: NewJob) -> JobRow:
        return self.run(pushing.push, job)


# No connection may cross a fork. With SQLite even a new one in the child could then lose commits,
# and with PostgreSQL the child would talk on the parent's socket. Both sides reconnect on demand.
_open: weakref.WeakSet[Database] = weakref.WeakSet()
_forking: list[Database] = []
_registry_lock = threading.RLock()


def _before_fork() -> None:
    _registry_lock.acquire()
    for database in list(_open):
        database._lock.acquire()
        _forking.append(database)
        database.disconnect()


def _after_fork(in_child: bool) -> None:
    global _registry_lock
    while _forking:
        database = _forking.pop()
        if in_child:
            database._reset_locks()
        else:
            database._lock.release()
    if in_child:
        _registry_lock = threading.RLock()
    else:
        _registry_lock.release()


os.register_at_fork(
    before=_before_fork, after_in_parent=lambda: _after_fork(False), after_in_child=lambda: _after_fork(True)
)
