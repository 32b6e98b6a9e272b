"""Sums of the runs that have ended, for charts, metrics and estimates."""

from typing import TypedDict

from runner.model.rows import ActivityRow
from runner.model.summaries import MINUTE_MS
from runner.store.ops import reads
from runner.store.tx import Tx

_SUMS = ", ".join(f"CAST(sum({column}) AS BIGINT) AS {column}" for column in ("n", "run_ms", "cpu_ms"))


class Recent(TypedDict):
    first_minute: int
    sums: list[ActivityRow]  # by outcome, and by the first minute of each step


@reads
def recent(tx: Tx, minutes: int, step: int) -> Recent:
    first = (tx.now // MINUTE_MS // step + 1) * step - minutes
    sql = f"""SELECT minute / :step * :step AS minute, outcome, {_SUMS}, max(peak_memory) AS peak_memory
              FROM activity WHERE minute >= :first AND minute > 0 GROUP BY 1, 2"""
    return {"first_minute": first, "sums": tx.select(ActivityRow, sql, first=first, step=step)}


@reads
def totals(tx: Tx) -> list[ActivityRow]:
    return tx.select(ActivityRow, "SELECT * FROM activity WHERE minute = 0")


def pace(tx: Tx) -> list[ActivityRow]:
    """The run time that each batch has had in the last hour, from which its time left follows."""
    sql = f"""SELECT batch, {_SUMS} FROM activity
              WHERE minute >= :since AND minute > 0 AND batch <> '' GROUP BY batch"""
    return tx.select(ActivityRow, sql, since=tx.now // MINUTE_MS - 60)
