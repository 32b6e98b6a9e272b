"""Empties a crash test's own SQLite store, so that each trial's job has the same id."""

from runner.store import schema
from runner.store.ops import writes
from runner.store.tx import Tx


@writes
def reset(tx: Tx) -> None:
    for table in (*schema.TABLES.split("|"), "sqlite_sequence"):
        tx.rows(f"DELETE FROM {table}")
