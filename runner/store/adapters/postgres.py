"""The PostgreSQL adapter.

Behind a pooler it keeps no state in the session, so transaction mode works. Every commit is
synchronous: a claim that a server's crash undid would cost a running job its lease.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from typing import Any

import psycopg
from psycopg import errors as pg

from runner.model.errors import StoreError, StoreUnavailable
from runner.model.rows import JobRow, NewJob
from runner.store import ops, urls
from runner.store.adapters import layout
from runner.store.adapters.pipeline import Pipeline
from runner.store.adapters.statements import Statements, bound, for_all
from runner.store.adapters.vacuum import Vacuum
from runner.store.database import Begun, Busy, Clock, Database
from runner.store.location import Location
from runner.store.presence import Presence
from runner.store.transitions import pushing
from runner.store.tx import Params, Prefetch, Read, Tx
from runner_pool import scratch

LEAST_SERVER = 12
_OUR_LOCKS = 0x524E5252
_CHANNEL = "runner_hints"
NOTIFY = f"SELECT pg_notify('{_CHANNEL}', $1)"
_DEFAULTS: dict[str, Any] = {
    "connect_timeout": 5,
    "tcp_user_timeout": 10_000,
    "keepalives_idle": 5,
    "keepalives_interval": 2,
    "keepalives_count": 3,
    "application_name": "runner",
}
NOW = "SELECT floor(extract(epoch FROM clock_timestamp()) * 1000)::bigint AS now"
# Tells one database from all others, its copies and replicas included, until its server restarts.
WHEREABOUTS = """(SELECT oid FROM pg_database WHERE datname = current_database()) || ' '
    || (extract(epoch FROM pg_postmaster_start_time()) * 1000000)::bigint AS whereabouts"""
# Every other level syncs the commit, and says what the administrator wants of replicas.
SYNCHRONOUS = """set_config(
    'synchronous_commit', coalesce(nullif(current_setting('synchronous_commit'), 'off'), 'on'), $1)"""
_SETTINGS = {
    # A queue's statistics are always out of date, so the planner is held to the indexes.
    **dict.fromkeys(
        ("enable_seqscan", "enable_bitmapscan", "enable_hashjoin", "enable_mergejoin", "jit"), "off"
    ),
    "plan_cache_mode": "force_generic_plan",
    "lock_timeout": "1s",
    # Frees the row locks of a worker that is cut off or stopped in mid-transaction.
    "idle_in_transaction_session_timeout": "15s",
}
# The parameter says whether they end with the transaction.
_CONFIGURE = f"SELECT {SYNCHRONOUS}, " + ", ".join(
    f"set_config('{name}', '{value}', $1)" for name, value in _SETTINGS.items()
)
_BEGIN_WRITE = "BEGIN ISOLATION LEVEL READ COMMITTED"
_BEGIN_READ = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"


class _Notifications:
    def __init__(self, connection: psycopg.Connection[Any]) -> None:
        self._connection, self._fd = connection, connection.fileno()

    def fileno(self) -> int:
        return self._fd

    def read(self) -> str:
        try:
            self._connection.pgconn.consume_input()
        except psycopg.Error:
            raise EOFError from None
        return "".join(note.extra.decode() for note in iter(self._connection.pgconn.notifies, None))

    def close(self) -> None:
        self._connection.close()


class Postgres(Database):
    errors = (psycopg.Error,)

    def __init__(self, location: Location, clock: Clock | None, create: bool) -> None:
        self._pipeline: Pipeline | None = None
        self._pooled = self._writing = self._committing = False
        self._params = {**_DEFAULTS, **urls.parse(location.address), "client_encoding": "utf8"}
        self._vacuum = Vacuum(lambda: psycopg.connect(autocommit=True, **self._params))
        # The host's name keeps apart the machines that share a temporary folder.
        folder = f"runner.{os.getuid()}.{os.uname().nodename}.{location.identity}"
        self.presence = Presence(os.path.join(scratch.base(), folder))
        super().__init__(location, clock)
        try:
            applied = self.transact(ops.READ, self._format)
            if not self.check_format(applied):
                if not (applied or create):
                    raise StoreError(f"there is no store in {location}")
                self.transact(ops.SYNC, self._migrate)
        except BaseException:
            self.close()
            raise

    def _format(self, tx: Tx) -> int:
        return layout.stored_format(self._connected, self.location)

    def _migrate(self, tx: Tx) -> None:
        tx.execute(f"SELECT pg_advisory_xact_lock({_OUR_LOCKS})")
        applied = self._format(tx)
        if self.check_format(applied):
            return
        if applied:
            layout.lock(self._connected, applied)
            self.refuse_live_workers(tx)
        else:
            layout.create(self._connected, self.location)
        layout.migrate(self._connected, applied)

    @property
    def _connected(self) -> Pipeline:
        assert self._pipeline
        return self._pipeline

    def _connect(self, setup: Callable[[Pipeline], object]) -> Pipeline:
        connection = psycopg.connect(autocommit=True, **self._params)
        try:
            if (version := connection.info.server_version // 10_000) < LEAST_SERVER:
                raise StoreError(
                    f"{self.location} is on PostgreSQL {version}; runner needs {LEAST_SERVER} or later"
                )
            setup(pipeline := Pipeline(connection))
        except BaseException:
            connection.close()
            raise
        return pipeline

    def _configure(self, pipeline: Pipeline) -> None:
        (found,) = pipeline.ask(f"SELECT pg_backend_pid() AS pid, {WHEREABOUTS}")
        self.last_whereabouts = found["whereabouts"]
        # A pooler gives its clients a made-up process id.
        self._pooled = found["pid"] != pipeline.connection.info.backend_pid
        if not self._pooled:
            pipeline.ask(_CONFIGURE, [False])
            pipeline.prepares = True

    def push(self, job: NewJob) -> JobRow:
        # A key may be held by someone's open transaction, and a shared commit would wait with it.
        return self.run(pushing.push, job) if "key_digest" in job else super().push(job)

    def begin(self, mode: int, prefetch: Sequence[Read]) -> Begun:
        self._writing, self._committing = bool(mode), False
        reused = self._pipeline is not None
        if self._pipeline is None:
            self._pipeline = self._connect(self._configure)
            self._statements = Statements(self._pipeline.ask, self._pipeline.defer)
        self._pipeline.defer(_BEGIN_WRITE if mode else _BEGIN_READ)
        if self._pooled:
            self._pipeline.defer(_CONFIGURE, [True])
        reads = [bound(*for_all(sql, params)) for sql, params in prefetch]
        try:
            *answers, clock = self._pipeline.ask_all([*reads, (NOW, ())])
            return Begun(int(clock[0]["now"]), list(map(Prefetch, prefetch, answers)))
        except psycopg.Error:
            if not (reused and self._pipeline.connection.closed):
                raise
        self.disconnect()  # it broke while it was idle, so nothing is in doubt
        return self.begin(mode, prefetch)

    def commit(self, hints: str) -> None:
        if hints:
            self._connected.defer(NOTIFY, [hints])
        self._committing = self._writing
        self._connected.ask("COMMIT")

    def rollback(self) -> None:
        if self._pipeline and not self._pipeline.roll_back():
            self.disconnect()

    def after_commit(self, tx: Tx, sync: bool) -> None:
        with self._lock:
            self._vacuum.count(len(tx.changed))  # the commit itself has synced and notified

    def close(self) -> None:
        super().close()
        self._vacuum.stop()

    def disconnect(self) -> None:
        if self._pipeline:
            self._pipeline.connection.close()
            self._pipeline = None

    def rows(self, sql: str, params: Params) -> list[Any]:
        return self._statements.rows(sql, params)

    def each(self, sql: str, params: Sequence[Params]) -> list[Any]:
        return self._statements.each(sql, params)

    def explain(self, error: Exception) -> Exception:
        if isinstance(
            error, pg.DeadlockDetected | pg.LockNotAvailable | pg.SerializationFailure | pg.UniqueViolation
        ):
            return Busy("another transaction holds a lock")
        cause = str(error).strip().partition("\n")[0].rpartition("failed: ")[2].removeprefix("FATAL:").strip()
        cause = cause.removeprefix("ERROR:").strip()
        # A value that cannot be sent costs the connection too, but waiting would not help.
        lost = self._pipeline is None and not isinstance(error, psycopg.DataError)
        if lost and self._committing:
            cause += "; the last write may or may not have been stored"
        is_transient = lost or isinstance(error, psycopg.OperationalError | pg.ReadOnlySqlTransaction)
        is_transient &= not isinstance(error, pg.ProgramLimitExceeded)
        if isinstance(error, pg.ReadOnlySqlTransaction):
            with self._lock:
                self.disconnect()  # after a failover the name may lead to the new primary
        return (StoreUnavailable if is_transient else StoreError)(f"cannot use {self.location}: {cause}")

    def listen(self) -> _Notifications | None:
        if self._pooled:
            return None
        try:
            return _Notifications(
                self._connect(lambda pipeline: pipeline.ask(f"LISTEN {_CHANNEL}")).connection
            )
        except psycopg.Error:
            return None  # a server with no connection to spare still serves by polling

    def open_another(self) -> Postgres:
        return Postgres(self.location, self.clock, create=False)

    def lock_name(self, name: str) -> None:
        self._connected.defer(f"SELECT pg_advisory_xact_lock({_OUR_LOCKS}, hashtext($1))", [name])

    def size(self) -> int:
        sql = """SELECT sum(pg_total_relation_size(oid)) AS n FROM pg_class
                 WHERE relnamespace = 'runner'::regnamespace AND relkind = 'r'"""
        return int(self.rows(sql, {})[0]["n"])

    def started_at(self) -> int:
        return int(self.rows("SELECT extract(epoch FROM pg_postmaster_start_time()) * 1000 AS n", {})[0]["n"])

    def whereabouts(self) -> str:
        return str(self.rows(f"SELECT {WHEREABOUTS}", {})[0]["whereabouts"])

    def backup(self, path: str) -> None:
        raise ValueError("back up a PostgreSQL store with the server's own tool: pg_dump --schema=runner")
