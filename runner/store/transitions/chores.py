"""Work on the store as a whole."""

from runner.store import schema
from runner.store.ops import reads, writes
from runner.store.queries import activity, tallies
from runner.store.tx import Tx


def tidy(tx: Tx) -> None:
    tallies.fold(tx)
    activity.forget_old(tx)
    tx.rows("DELETE FROM workers WHERE expires_at < :old", old=tx.now - 60 * activity.MINUTE)


@reads
def backup(tx: Tx, path: str) -> None:
    tx.database.backup(path)


@writes
def reset(tx: Tx) -> None:
    """Empties a crash test's own SQLite store, so that each trial's job has the same id."""
    for table in (*schema.TABLES.split("|"), "sqlite_sequence"):
        tx.rows(f"DELETE FROM {table}")
