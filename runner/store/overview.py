"""The state of the whole store, and the record of recent activity."""

from __future__ import annotations

from runner.store import states, tallies
from runner.store.ops import reads
from runner.store.tx import Row, Tx

MINUTE = 60_000
_ACTIVITY_KEPT = 2 * 24 * 60
_RECORD = """
    INSERT INTO activity AS a (minute, queue, task, batch, outcome, bucket, n, run_ms, cpu_ms, peak_memory)
    VALUES (:minute, :queue, :task, :batch, :outcome, :bucket, :n, :run_ms, :cpu_ms, :peak_memory)
    ON CONFLICT (minute, queue, task, batch, outcome, bucket) DO UPDATE SET
        n = a.n + excluded.n, run_ms = a.run_ms + excluded.run_ms, cpu_ms = a.cpu_ms + excluded.cpu_ms,
        peak_memory = CASE WHEN a.peak_memory > excluded.peak_memory
                      THEN a.peak_memory ELSE excluded.peak_memory END"""
_SUMS = ", ".join(f"CAST(sum({column}) AS BIGINT) AS {column}" for column in ("n", "run_ms", "cpu_ms"))


def record_activity(tx: Tx, rows: list[Row]) -> None:
    """`rows` are in order of their keys, so that two workers cannot deadlock."""
    tx.each(_RECORD, rows)


def tidy(tx: Tx) -> None:
    tallies.fold(tx)
    tx.rows("DELETE FROM activity WHERE minute > 0 AND minute < :old", old=tx.now // MINUTE - _ACTIVITY_KEPT)
    tx.rows("DELETE FROM workers WHERE expires_at < :old", old=tx.now - 60 * MINUTE)


@reads
def activity(tx: Tx, minutes: int, step: int) -> tuple[int, list[Row]]:
    """The first minute, and sums for each `step` minutes since and each outcome."""
    first = (tx.now // MINUTE // step + 1) * step - minutes
    sql = f"""SELECT (minute - :first) / :step AS slot, outcome, {_SUMS}, max(peak_memory) AS peak_memory
              FROM activity WHERE minute >= :first AND minute > 0 GROUP BY 1, 2"""
    return first, tx.rows(sql, first=first, step=step)


@reads
def totals(tx: Tx) -> list[Row]:
    return tx.rows("SELECT * FROM activity WHERE minute = 0")


@reads
def workers(tx: Tx) -> list[Row]:
    dead = tx.database.presence.dead()
    live = tx.rows("SELECT * FROM workers WHERE expires_at >= :now ORDER BY started_at", now=tx.now)
    return [worker for worker in live if worker["name"] not in dead]


@reads
def everything(tx: Tx, batch_limit: int) -> Row:
    counts = tallies.count(tx, {})
    unfinished = {row["batch"] for row in counts if row["state"] not in states.TERMINAL and row["batch"]}
    batches = tx.rows("SELECT * FROM batches")
    batches.sort(key=lambda batch: (batch["name"] in unfinished, batch["last_id"]), reverse=True)
    # Slot time spent lately, from which the time left follows.
    sql = f"""SELECT batch, {_SUMS} FROM activity
              WHERE minute >= :since AND minute > 0 AND batch <> '' GROUP BY batch"""
    running = """SELECT id, task, queue, batch, claimed_by, attempts, pid, started_at, progress
                 FROM jobs WHERE claimed_by > '' ORDER BY started_at"""
    return {
        "now": tx.now,
        "size": tx.database.size(),
        "counts": counts,
        "batches": batches[:batch_limit],
        "batch_count": len(batches),
        "pace": tx.rows(sql, since=tx.now // MINUTE - 60) if unfinished else [],
        "paused": [row["queue"] for row in tx.rows("SELECT queue FROM paused")],
        "workers": workers(tx),
        "running": tx.rows(running),
    }


@reads
def backup(tx: Tx, path: str) -> None:
    tx.database.backup(path)
