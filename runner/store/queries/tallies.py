"""Counting jobs without visiting them. `Tx.count` writes what these read."""

from __future__ import annotations

from runner.model import states
from runner.model.claim_filter import Backlog, ClaimFilter
from runner.model.rows import JobFilter, JobRow, PinRow, Tally
from runner.store.ops import reads
from runner.store.tx import Tx

_LANE = ("queue", "task", "batch")
_FEW_PRIORITIES = 20
_UNFINISHED = [states.READY, states.RUNNING, states.RETRYING, states.SLEEPING, states.JOINING]


def _where(filters: JobFilter, suffix: str = "") -> str:
    return "".join(f" AND {column}{suffix} = :{column}" for column in _LANE if column in filters)


def _wanted(rows: list[Tally], filters: JobFilter) -> list[Tally]:
    return [row for row in rows if not row["child"]] if filters.get("members_only") else rows


def _stored(tx: Tx, filters: JobFilter, wanted: list[str]) -> list[Tally]:
    sql = f"""SELECT state, queue, task, batch, child, CAST(sum(n) AS BIGINT) AS n FROM tallies
              WHERE state = ANY(:wanted) {_where(filters)}
              GROUP BY state, queue, task, batch, child HAVING sum(n) <> 0"""
    return _wanted(tx.select(Tally, sql, **filters, wanted=wanted), filters)


def by_state(tx: Tx, filters: JobFilter) -> dict[str, int]:
    totals: dict[str, int] = {}
    for row in _stored(tx, filters, list(states.STATUS)):
        totals[row["state"]] = totals.get(row["state"], 0) + row["n"]
    return totals


@reads
def count(tx: Tx, filters: JobFilter) -> list[Tally]:
    """A count for each state, queue, task and batch. Those of due jobs have the `oldest` run_at."""
    rows = _stored(tx, filters, list(states.STATUS))
    for row in rows:
        if row["state"] == states.READY:
            row["oldest"] = _oldest(tx, row)
    # Jobs that are due, though no worker has yet moved them. "|| ''" holds a planner to the timers' index.
    lane = _where(filters, " || ''")
    sql = f"""SELECT state, queue, task, coalesce(batch, '') AS batch,
                  CASE WHEN parent_id IS NULL THEN 0 ELSE 1 END AS child,
                  count(*) AS n, min(wake_at) AS oldest
              FROM jobs WHERE wake_at <= :now AND state || '' <> 'sleeping' {lane} GROUP BY 1, 2, 3, 4, 5"""
    for due in _wanted(tx.select(Tally, sql, **filters, now=tx.now), filters):
        rows += [{**due, "state": states.READY}, {**due, "n": -due["n"], "oldest": None}]
    return rows


def _oldest(tx: Tx, lane: Tally) -> int | None:
    # The index is in order of priority first, so this steps from each priority to the next.
    which = "task = :task AND batch = :batch" if lane["batch"] else "task = :task"
    rest = f"FROM jobs WHERE state = 'ready' AND queue = :queue AND {which} AND priority < :below"
    sql = f"SELECT priority, run_at {rest} ORDER BY priority DESC, run_at LIMIT 1"
    heads: list[int] = []
    below = 1 << 62
    while head := tx.first(JobRow, sql, **lane, below=below):
        if len(heads) == _FEW_PRIORITIES:  # with so many, one scan is quicker
            return int(min(*heads, tx.value(f"SELECT min(run_at) {rest}", **lane, below=below)))
        heads.append(head["run_at"])
        below = head["priority"]
    return min(heads, default=None)


def active_in_batch(tx: Tx, name: str) -> int:
    return sum(row["n"] for row in _stored(tx, {"batch": name}, states.ACTIVE))


def pins_by_batch(tx: Tx, batches: list[str]) -> dict[str, list[PinRow]]:
    found: dict[str, list[PinRow]] = {}
    if names := sorted(set(filter(None, batches))):
        for pin in tx.select(PinRow, "SELECT * FROM pins WHERE batch = ANY(:names)", names=names):
            found.setdefault(pin["batch"], []).append(pin)
    return found


def backlog(tx: Tx, wanted: ClaimFilter) -> Backlog:
    paused = set(tx.column("SELECT queue FROM paused"))

    def covered(rows: list[Tally]) -> list[Tally]:
        rows = [row for row in rows if wanted.covers(row["queue"], row["task"], row["batch"])]
        pins = pins_by_batch(tx, [row["batch"] for row in rows if row["state"] not in states.TERMINAL])
        return [
            row
            for row in rows
            if row["state"] in states.TERMINAL
            or wanted.may_run(row["queue"], row["task"], pins.get(row["batch"], ()))
        ]

    rows = covered(_stored(tx, {}, [*_UNFINISHED, *states.TERMINAL]))
    finished = sum(row["n"] for row in rows if row["state"] in states.TERMINAL)
    rows = [row for row in rows if row["state"] not in states.TERMINAL]
    left = sum(row["n"] for row in rows if row["queue"] not in paused or row["state"] == states.RUNNING)
    if not left:
        sql = "SELECT DISTINCT state, queue, task, batch FROM jobs WHERE wake_at <= :now"
        left = sum(row["queue"] not in paused for row in covered(tx.select(Tally, sql, now=tx.now)))
    return Backlog(left, finished)
