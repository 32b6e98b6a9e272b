"""Sums of the runs that have ended, for charts, metrics and estimates."""

from runner.store.ops import reads
from runner.store.tx import Row, Tx

MINUTE = 60_000
_KEPT = 2 * 24 * 60
_RECORD = """
    INSERT INTO activity AS a (minute, queue, task, batch, outcome, bucket, n, run_ms, cpu_ms, peak_memory)
    VALUES (:minute, :queue, :task, :batch, :outcome, :bucket, :n, :run_ms, :cpu_ms, :peak_memory)
    ON CONFLICT (minute, queue, task, batch, outcome, bucket) DO UPDATE SET
        n = a.n + excluded.n, run_ms = a.run_ms + excluded.run_ms, cpu_ms = a.cpu_ms + excluded.cpu_ms,
        peak_memory = CASE WHEN a.peak_memory > excluded.peak_memory
                      THEN a.peak_memory ELSE excluded.peak_memory END"""
_SUMS = ", ".join(f"CAST(sum({column}) AS BIGINT) AS {column}" for column in ("n", "run_ms", "cpu_ms"))


def record(tx: Tx, rows: list[Row]) -> None:
    """`rows` are in order of their keys, so that two workers cannot deadlock."""
    tx.each(_RECORD, rows)


def forget_old(tx: Tx) -> None:
    tx.rows("DELETE FROM activity WHERE minute > 0 AND minute < :old", old=tx.now // MINUTE - _KEPT)


@reads
def recent(tx: Tx, minutes: int, step: int) -> tuple[int, list[Row]]:
    """The first minute, and sums for each `step` minutes since and each outcome."""
    first = (tx.now // MINUTE // step + 1) * step - minutes
    sql = f"""SELECT (minute - :first) / :step AS slot, outcome, {_SUMS}, max(peak_memory) AS peak_memory
              FROM activity WHERE minute >= :first AND minute > 0 GROUP BY 1, 2"""
    return first, tx.rows(sql, first=first, step=step)


@reads
def totals(tx: Tx) -> list[Row]:
    return tx.rows("SELECT * FROM activity WHERE minute = 0")


def pace(tx: Tx) -> list[Row]:
    """The slot time that each batch has had lately, from which its time left follows."""
    sql = f"""SELECT batch, {_SUMS} FROM activity
              WHERE minute >= :since AND minute > 0 AND batch <> '' GROUP BY batch"""
    return tx.rows(sql, since=tx.now // MINUTE - 60)
