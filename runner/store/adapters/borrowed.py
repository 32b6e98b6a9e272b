"""Pushing on a PostgreSQL connection that the caller owns."""

from collections.abc import Callable
from typing import Any

import psycopg
from psycopg.abc import Buffer
from psycopg.adapt import Loader
from psycopg.rows import dict_row

from runner.model.rows import JobRow, NewJob
from runner.store.adapters.postgres import NOTIFY, NOW, SYNCHRONOUS, WHEREABOUTS
from runner.store.adapters.statements import Statements
from runner.store.database import Clock
from runner.store.transitions import pushing
from runner.store.tx import Tx


class _Utf8Loader(Loader):
    def load(self, data: Buffer) -> str:
        return bytes(data).decode()


def push_through(
    connection: Any, job: NewJob, clock: Clock | None, is_store: Callable[[str], bool]
) -> JobRow:
    """Pushes inside the caller's own transaction, and changes none of its settings."""
    if not isinstance(connection, psycopg.Connection):
        raise ValueError(f"connection must be a psycopg.Connection, not {type(connection).__name__}")
    info = connection.info
    if info.parameter_status("server_encoding") == "SQL_ASCII" and info.encoding not in ("ascii", "utf-8"):
        # The server would store its bytes unconverted, and no worker could read them.
        raise ValueError(f"on a SQL_ASCII database, connection must use UTF8, not {info.encoding}")
    is_our_commit = connection.autocommit and info.transaction_status.name == "IDLE"
    with psycopg.RawCursor(connection, row_factory=dict_row) as cursor:
        if info.encoding == "ascii":
            cursor.adapters.register_loader("text", _Utf8Loader)  # psycopg would give bytes
        if not is_our_commit:
            return _push(cursor, job, clock, is_store)
        with connection.transaction():
            cursor.execute(f"SELECT {SYNCHRONOUS}", [True])
            return _push(cursor, job, clock, is_store)


def _push(
    cursor: psycopg.RawCursor[Any], job: NewJob, clock: Clock | None, is_store: Callable[[str], bool]
) -> JobRow:
    (found,) = cursor.execute(f"{NOW}, {WHEREABOUTS}").fetchall()
    if not is_store(found["whereabouts"]):
        raise ValueError("connection leads to another database than the one that holds the store")
    statements = Statements(lambda sql, values: cursor.execute(sql, values).fetchall(), cursor.execute)
    tx = Tx(statements, clock.now_ms() if clock else found["now"], [])  # type: ignore[arg-type]
    row = pushing.push(tx, job)
    tx.flush()
    cursor.execute(NOTIFY, [tx.hints])
    return row
