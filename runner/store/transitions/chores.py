"""Work on the store as a whole."""

from runner.model.rows import Tally
from runner.model.summaries import MINUTE_MS
from runner.store import schema
from runner.store.ops import reads, writes
from runner.store.transitions import activity, pins, scheduling
from runner.store.tx import Tx

_FOLD = 1000


class _Shard(Tally):
    shard: int


def tidy(tx: Tx) -> None:
    fold_tallies(tx)
    activity.forget_old(tx)
    pins.forget_finished(tx)
    scheduling.remove_disowned(tx)
    tx.execute("DELETE FROM workers WHERE expires_at < :old", old=tx.now - 60 * MINUTE_MS)


@writes
def fold_tallies(tx: Tx) -> bool:
    """Merges the shards of each count, and drops counts of zero. True if it may have left some.

    It writes only rows that it locked without waiting, so two workers that fold at once cannot deadlock.
    """
    sql = """SELECT * FROM tallies t WHERE n = 0 OR EXISTS (
                 SELECT 1 FROM tallies o WHERE o.state = t.state AND o.queue = t.queue AND o.task = t.task
                 AND o.batch = t.batch AND o.child = t.child AND o.shard <> t.shard)
             LIMIT :n FOR UPDATE SKIP LOCKED"""
    which = " AND ".join(f"{key} = :{key}" for key in ("state", "queue", "task", "batch", "child", "shard"))
    counts: dict[tuple[object, ...], list[_Shard]] = {}
    for row in (found := tx.select(_Shard, sql, n=_FOLD)):
        counts.setdefault((row["state"], row["queue"], row["task"], row["batch"], row["child"]), []).append(
            row
        )
    for shards in counts.values():
        if total := sum(row["n"] for row in shards):
            tx.execute(f"UPDATE tallies SET n = :total WHERE {which}", **shards.pop(), total=total)
        for row in shards:
            tx.execute(f"DELETE FROM tallies WHERE {which}", **row)
    return len(found) == _FOLD


@reads
def backup(tx: Tx, path: str) -> None:
    tx.database.backup(path)


@writes
def reset(tx: Tx) -> None:
    """Empties a crash test's own SQLite store, so that each trial's job has the same id."""
    for table in (*schema.TABLES, "sqlite_sequence"):
        tx.execute(f"DELETE FROM {table}")
