"""Counting jobs without visiting them. `Tx.count` writes what these read."""

from __future__ import annotations

from runner.model import states
from runner.store.ops import reads, writes
from runner.store.transitions.claiming import Offer
from runner.store.tx import Row, Tx

_LANE = ("queue", "task", "batch")
_FOLD = 1000
_FEW_PRIORITIES = 20
_UNFINISHED = [states.READY, states.RUNNING, states.RETRYING, states.SLEEPING, states.JOINING]


def _where(filters: Row, suffix: str = "") -> str:
    return "".join(f" AND {column}{suffix} = :{column}" for column in _LANE if column in filters)


def _stored(tx: Tx, filters: Row, wanted: list[str]) -> list[Row]:
    sql = f"""SELECT state, queue, task, batch, CAST(sum(n) AS BIGINT) AS n FROM tallies
              WHERE state = ANY(:wanted) {_where(filters)}
              GROUP BY state, queue, task, batch HAVING sum(n) <> 0"""
    return tx.rows(sql, **filters, wanted=wanted)


def by_state(tx: Tx, filters: Row) -> dict[str, int]:
    totals: dict[str, int] = {}
    for row in _stored(tx, filters, list(states.STATUS)):
        totals[row["state"]] = totals.get(row["state"], 0) + row["n"]
    return totals


@reads
def count(tx: Tx, filters: Row) -> list[Row]:
    """A count for each state, queue, task and batch. Those of due jobs have the `oldest` run_at."""
    rows = _stored(tx, filters, list(states.STATUS))
    for row in rows:
        if row["state"] == states.READY:
            row["oldest"] = _oldest(tx, row)
    # Jobs that are due, though no worker has yet moved them. "|| ''" holds a planner to the timers' index.
    lane = _where(filters, " || ''")
    sql = f"""SELECT state, queue, task, coalesce(batch, '') AS batch, count(*) AS n, min(wake_at) AS oldest
              FROM jobs WHERE wake_at <= :now AND state || '' <> 'sleeping' {lane} GROUP BY 1, 2, 3, 4"""
    for due in tx.rows(sql, **filters, now=tx.now):
        rows += [{**due, "state": states.READY}, {**due, "n": -due["n"], "oldest": None}]
    return rows


def _oldest(tx: Tx, lane: Row) -> int | None:
    # The index is in order of priority first, so this steps from each priority to the next.
    which = "batch = :batch" if lane["batch"] else "task = :task"
    rest = f"FROM jobs WHERE state = 'ready' AND queue = :queue AND {which} AND priority < :below"
    sql = f"SELECT priority, run_at {rest} ORDER BY priority DESC, run_at LIMIT 1"
    heads: list[int] = []
    below = 1 << 62
    while head := tx.row(sql, **lane, below=below):
        if len(heads) == _FEW_PRIORITIES:  # with so many, one scan is quicker
            return int(min(*heads, tx.value(f"SELECT min(run_at) {rest}", **lane, below=below)))
        heads.append(head["run_at"])
        below = head["priority"]
    return min(heads, default=None)


@reads
def unfinished(
    tx: Tx, tasks: list[str] | None, queues: list[str] | None, batch: str | None
) -> tuple[int, int]:
    """How many jobs of an offer will run without anyone's help, and how many have finished."""
    offer = Offer(tasks, queues, batch)
    paused = {row["queue"] for row in tx.rows("SELECT queue FROM paused")}
    rows = [row for row in _stored(tx, {}, [*_UNFINISHED, *states.TERMINAL]) if offer.covers(row)]
    finished = sum(row["n"] for row in rows if row["state"] in states.TERMINAL)
    rows = [row for row in rows if row["state"] not in states.TERMINAL]
    left = sum(row["n"] for row in rows if row["queue"] not in paused or row["state"] == states.RUNNING)
    if not left:
        due = tx.rows("SELECT DISTINCT queue, task, batch FROM jobs WHERE wake_at <= :now", now=tx.now)
        left = sum(offer.covers(row) and row["queue"] not in paused for row in due)
    return left, finished


@writes
def fold(tx: Tx) -> bool:
    """Merges the shards of each count, and drops counts of zero. True if it may have left some.

    It writes only rows that it locked without waiting, so two workers that fold at once cannot deadlock.
    """
    sql = """SELECT * FROM tallies t WHERE n = 0 OR EXISTS (
                 SELECT 1 FROM tallies o WHERE o.state = t.state AND o.queue = t.queue AND o.task = t.task
                 AND o.batch = t.batch AND o.shard <> t.shard)
             LIMIT :n FOR UPDATE SKIP LOCKED"""
    counts: dict[tuple[str, ...], list[Row]] = {}
    for row in (found := tx.rows(sql, n=_FOLD)):
        counts.setdefault(tuple(row[column] for column in ("state", *_LANE)), []).append(row)
    for shards in counts.values():
        which = f"WHERE state = :state AND shard = :shard {_where(shards[0])}"
        if total := sum(row["n"] for row in shards):
            tx.rows(f"UPDATE tallies SET n = :total {which}", **shards.pop(), total=total)
        for row in shards:
            tx.rows(f"DELETE FROM tallies {which}", **row)
    return len(found) == _FOLD
