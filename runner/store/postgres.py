"""The PostgreSQL adapter.

It keeps no state in the session, so it works behind a pooler in transaction mode. Every commit is
synchronous: a claim that a server's crash undid would cost a running job its lease.
"""

from __future__ import annotations

import functools
import json
import os
import re
import time
from typing import Any
from urllib.parse import unquote

import psycopg
from psycopg import errors as pg
from psycopg.conninfo import conninfo_to_dict
from psycopg.rows import tuple_row
from psycopg.types.numeric import Int8Dumper

from runner.errors import StoreError, StoreUnavailable
from runner.store import ops, pushing, schema
from runner.store.database import Busy, Clock, Database
from runner.store.location import Location
from runner.store.presence import Presence
from runner.store.tx import Row, Tx
from runner_pool import scratch

_WORDS = {"SERIAL_KEY": "BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY", "BYTES": "BYTEA", "COMPACT": ""}
_INTEGERS = {"id", *re.findall(r"(\w+) BIGINT", "".join(schema.MIGRATIONS))}
_MIGRATION_LOCK = 0x524E5252
_CHANNEL = "runner_hints"
# Seconds of silence after which the server counts as lost.
_SILENCE = 30
_DEFAULTS: dict[str, Any] = {
    "connect_timeout": 5,
    "tcp_user_timeout": 10_000,
    "keepalives_idle": 5,
    "keepalives_interval": 2,
    "keepalives_count": 3,
    "application_name": "runner",
    "client_encoding": "utf8",
}
_NOW = "(extract(epoch FROM clock_timestamp()) * 1000)::bigint"
# A queue's statistics are always out of date, so the planner is held to the indexes. The last
# setting frees the row locks of a worker that is cut off or stopped in mid-transaction.
_SETTINGS = (
    "SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off; SET LOCAL enable_hashjoin = off; "
    "SET LOCAL enable_mergejoin = off; SET LOCAL jit = off; SET LOCAL plan_cache_mode = force_generic_plan; "
    "SET LOCAL lock_timeout = '1s'; SET LOCAL idle_in_transaction_session_timeout = '15s'"
)
_BEGIN_WRITE = f"BEGIN ISOLATION LEVEL READ COMMITTED; {_SETTINGS}; SELECT {_NOW}"
_BEGIN_READ = f"BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; {_SETTINGS}; SELECT {_NOW}"
_PARAMETER = re.compile(r"(?<![:\w]):([a-z_]+)")


@functools.cache
def _respell(sql: str) -> tuple[str, list[str], list[str]]:
    """PostgreSQL's form of a statement, its parameters in order, and those that travel as JSON."""
    lists = re.findall(r"TEXTS\(:(\w+)\)", sql)
    sql = re.sub(r"TEXTS\((:\w+)\)", r"json_array_elements_text(\1::json)", sql)
    sql = re.sub(rf"\b(FROM|INTO|UPDATE|JOIN) ({schema.TABLES})\b", r"\1 runner.\2", sql)
    names = list(dict.fromkeys(_PARAMETER.findall(sql)))
    sql = _PARAMETER.sub(lambda match: f"${names.index(match[1]) + 1}", sql)
    return sql.replace("OWN_SHARD", "pg_backend_pid()"), names, lists


@functools.cache
def _for_each(sql: str) -> str:
    """One statement that does for each element of a JSON array what `sql` does for one."""
    names = dict.fromkeys(_PARAMETER.findall(sql))
    columns = ", ".join(f"_{name}" for name in names)
    values = ", ".join(
        f"(e->>{i})::{'bigint' if name in _INTEGERS else 'text'}" for i, name in enumerate(names)
    )
    source = f"(SELECT {values} FROM jsonb_array_elements(:rows::jsonb) e) v({columns})"
    sql = _PARAMETER.sub(r"v._\1", sql).strip()
    if sql.startswith("SELECT"):
        return f"SELECT r.* FROM {source}, LATERAL ({sql}) r"
    if sql.startswith("UPDATE"):
        return sql.replace(" WHERE ", f" FROM {source} WHERE ", 1)
    return re.sub(
        r"VALUES \((.*?)\)(\s+ON CONFLICT|\s*$)", lambda m: f"SELECT {m[1]} FROM {source}{m[2]}", sql
    )


@functools.cache
def _names(sql: str) -> list[str]:
    return list(dict.fromkeys(_PARAMETER.findall(sql)))


class _Connection(psycopg.Connection[Any]):
    def wait(self, gen: Any, *args: Any, **kwargs: Any) -> Any:
        """A frozen server's kernel still answers, so TCP's time-outs are not enough."""

        def bounded() -> Any:
            heard = time.monotonic()
            try:
                state = next(gen)
                while True:
                    ready = yield state
                    if ready:
                        heard = time.monotonic()
                    elif time.monotonic() - heard > _SILENCE:
                        raise psycopg.OperationalError(f"no answer for {_SILENCE}s")
                    state = gen.send(ready)
            except StopIteration as stop:
                return stop.value

        return super().wait(bounded(), *args, **kwargs)


class _Statements:
    def __init__(self, connection: psycopg.Connection[Any]) -> None:
        self.cursor = psycopg.RawCursor(connection, row_factory=tuple_row)
        # One type for every int, or each size of number would prepare the statement anew.
        self.cursor.adapters.register_dumper(int, Int8Dumper)
        self._columns: dict[str, list[str]] = {}

    def rows(self, sql: str, params: Row) -> list[Row]:
        text, names, lists = _respell(sql)
        values = [json.dumps(params[name]) if name in lists else params[name] for name in names]
        cursor = self.cursor.execute(text, values)
        if not (cursor.pgresult and cursor.pgresult.ntuples):
            return []
        columns = self._columns.get(sql)
        if columns is None:
            columns = self._columns[sql] = [column.name for column in cursor.description or ()]
        return [dict(zip(columns, found, strict=True)) for found in cursor.fetchall()]

    def each(self, sql: str, params: list[Row]) -> list[Row]:
        names = _names(sql)
        return self.rows(
            _for_each(sql), {"rows": json.dumps([[row[name] for name in names] for row in params])}
        )


class _Ear:
    def __init__(self, connection: psycopg.Connection[Any]) -> None:
        self._connection, self._fd = connection, connection.fileno()
        connection.execute(f"LISTEN {_CHANNEL}")

    def fileno(self) -> int:
        return self._fd

    def hear(self) -> str:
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
        self._connection: _Connection | None = None
        self._pooled = self._committing = False
        try:
            given = conninfo_to_dict(location.address)
        except psycopg.Error:
            raise ValueError(f"{location} is not a valid PostgreSQL URL") from None  # libpq would quote it
        if "@" in f"{given.get('host', '')[1:]}{given.get('port', '')}{given.get('dbname', '')}":  # type: ignore[index]
            raise ValueError(f"{location} is not a valid PostgreSQL URL: write @ as %40 and / as %2F")
        self._params = {**_DEFAULTS, **given}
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
        tables = {
            row["name"]
            for row in tx.rows("SELECT tablename AS name FROM pg_tables WHERE schemaname = 'runner'")
        }
        if "store_format" in tables:
            return int(tx.value("SELECT version FROM runner.store_format"))
        if tables:
            raise StoreError(f"the schema 'runner' in {self.location} belongs to another program")
        return 0

    def _migrate(self, tx: Tx) -> None:
        tx.rows(f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})")
        applied = self._format(tx)
        if self.check_format(applied):
            return
        if not tx.rows("SELECT 1 FROM pg_namespace WHERE nspname = 'runner'"):
            tx.rows("CREATE SCHEMA runner")  # an administrator may have made it for us
        script = [
            "SET LOCAL search_path = runner",
            "CREATE TABLE IF NOT EXISTS store_format AS SELECT 0 AS version",
            *schema.statements(applied, _WORDS),
            "ALTER TABLE payloads ALTER body SET STORAGE EXTERNAL",  # compressing costs more than it saves
            f"UPDATE store_format SET version = {len(schema.MIGRATIONS)}",
        ]
        self._statements.cursor.execute(";".join(script))

    def _connect(self) -> _Connection:
        connection = _Connection.connect(autocommit=True, prepare_threshold=None, **self._params)
        try:
            # A pooler gives its clients a made-up process id.
            found = connection.execute("SELECT pg_backend_pid()").fetchall()
        except BaseException:
            connection.close()
            raise
        self._pooled = found[0][0] != connection.info.backend_pid
        connection.prepare_threshold = None if self._pooled else 1
        return connection

    def begin(self, mode: int) -> int:
        self._committing = False
        reused = self._connection is not None
        if self._connection is None:
            self._connection = self._connect()
            self._statements = _Statements(self._connection)
        try:
            cursor = self._statements.cursor.execute(_BEGIN_WRITE if mode else _BEGIN_READ, prepare=False)
        except psycopg.OperationalError:
            if not (reused and self._connection.closed):
                raise
            self.disconnect()  # it broke while it was idle, so nothing is in doubt
            return self.begin(mode)
        while cursor.nextset():
            pass
        return int(cursor.fetchall()[0][0])

    def commit(self, hints: str) -> None:
        self._committing = True
        notify = f"NOTIFY {_CHANNEL}, '{hints}'; " if hints else ""
        self._statements.cursor.execute(notify + "COMMIT", prepare=False)

    def rollback(self) -> None:
        connection = self._connection
        if connection and connection.info.transaction_status.name in ("INTRANS", "INERROR"):
            try:
                connection.rollback()
                return
            except psycopg.Error:
                pass
        self.disconnect()

    def after_commit(self, hints: str, sync: bool) -> None:
        """The commit has synced and notified."""

    def disconnect(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

    def rows(self, sql: str, params: Row) -> list[Row]:
        return self._statements.rows(sql, params)

    def each(self, sql: str, params: list[Row]) -> list[Row]:
        return self._statements.each(sql, params)

    def explain(self, error: Exception) -> Exception:
        if isinstance(
            error, pg.DeadlockDetected | pg.LockNotAvailable | pg.SerializationFailure | pg.UniqueViolation
        ):
            return Busy("another transaction holds a lock")
        cause = str(error).strip().partition("\n")[0].rpartition("failed: ")[2].removeprefix("FATAL:").strip()
        if password := str(self._params.get("password", "")):
            cause = cause.replace(password, "***").replace(unquote(password), "***")
        if self._committing:
            cause += "; the last write may or may not have been stored"
        passing = (
            isinstance(error, psycopg.OperationalError | pg.ReadOnlySqlTransaction)
            or self._connection is None
        )
        return (StoreUnavailable if passing else StoreError)(f"cannot use {self.location}: {cause}")

    def listen(self) -> _Ear | None:
        if self._pooled:
            return None
        try:
            return _Ear(self._connect())
        except psycopg.Error as error:
            raise StoreUnavailable(str(self.explain(error))) from None

    def size(self) -> int:
        sql = """SELECT sum(pg_total_relation_size(oid)) AS n FROM pg_class
                 WHERE relnamespace = 'runner'::regnamespace AND relkind = 'r'"""
        return int(self.rows(sql, {})[0]["n"])

    def started_at(self) -> int:
        return int(self.rows("SELECT extract(epoch FROM pg_postmaster_start_time()) * 1000 AS n", {})[0]["n"])

    def backup(self, path: str) -> None:
        raise ValueError("back up a PostgreSQL store with the server's own tool: pg_dump --schema=runner")


def push_through(connection: Any, job: Row, clock: Clock | None) -> Row:
    """Pushes inside the caller's own transaction, and changes none of its settings."""
    if not isinstance(connection, psycopg.Connection):
        raise ValueError(f"connection must be a psycopg.Connection, not {type(connection).__name__}")
    if connection.autocommit and connection.info.transaction_status.name == "IDLE":
        with connection.transaction():
            return push_through(connection, job, clock)
    statements = _Statements(connection)
    now = statements.rows(f"SELECT {_NOW} AS now", {})[0]["now"]
    tx = Tx(statements, clock.now_ms() if clock else now)  # type: ignore[arg-type]
    row = pushing.push(tx, job)
    tx.flush()
    statements.rows("SELECT pg_notify(:channel, :hints)", {"channel": _CHANNEL, "hints": tx.hints})
    return row
