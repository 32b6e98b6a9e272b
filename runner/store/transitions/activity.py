"""Adding to the sums of the runs that have ended."""

from runner.model.rows import ActivityRow
from runner.model.summaries import MINUTE_MS
from runner.store.tx import Tx

_MINUTES_KEPT = 2 * 24 * 60
_RECORD = """
    INSERT INTO activity AS a (minute, queue, task, batch, outcome, bucket, n, run_ms, cpu_ms, peak_memory)
    VALUES (:minute, :queue, :task, :batch, :outcome, :bucket, :n, :run_ms, :cpu_ms, :peak_memory)
    ON CONFLICT (minute, queue, task, batch, outcome, bucket) DO UPDATE SET
        n = a.n + excluded.n, run_ms = a.run_ms + excluded.run_ms, cpu_ms = a.cpu_ms + excluded.cpu_ms,
        peak_memory = CASE WHEN a.peak_memory > excluded.peak_memory
                      THEN a.peak_memory ELSE excluded.peak_memory END"""


def record(tx: Tx, rows: list[ActivityRow]) -> None:
    """`rows` are in order of their keys, so that two workers cannot deadlock."""
    tx.execute_each(_RECORD, rows)


def forget_old(tx: Tx) -> None:
    sql = "DELETE FROM activity WHERE minute > 0 AND minute < :old"
    tx.execute(sql, old=tx.now // MINUTE_MS - _MINUTES_KEPT)
