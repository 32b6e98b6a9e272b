"""From due to leased: waking timers, and claiming in order."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from runner.model import states
from runner.model.catalog import Resolver
from runner.model.claim_filter import ClaimFilter
from runner.model.rows import JobRow, Lane
from runner.store.tx import BRIEF, Params, Read, Tx

WAKE_CHUNK = 2000
_LEAN = f"{BRIEF}, priority, run_at, attempts, runs, options, waiting_on, folders, input"
_LANES = """SELECT {lane}, CAST(sum(n) AS BIGINT) AS n FROM tallies WHERE state = 'ready' AND n <> 0
            GROUP BY {lane}
            HAVING sum(n) > 0 AND NOT EXISTS (SELECT 1 FROM paused WHERE paused.queue = tallies.queue)"""
_BY_TASK = Read(_LANES.format(lane="queue, task"), [{}])
_BY_BATCH = Read(_LANES.format(lane="queue, task, batch"), [{}])
# A cancelled job keeps its lease until it has stopped. Its retry, and its key's next holder, wait.
_PICK = """SELECT {columns} FROM jobs j
           WHERE state = 'ready' AND queue = :queue AND {lane} AND claimed_by IS NULL
             AND (key_digest IS NULL OR NOT EXISTS (
                 SELECT 1 FROM jobs o WHERE o.claimed_by > '' AND o.key_digest = j.key_digest))
           ORDER BY priority DESC, run_at, id LIMIT :n FOR UPDATE SKIP LOCKED"""
_ANY, _UNBATCHED, _IN_BATCH = "task = :task", "task = :task AND batch IS NULL", "batch = :batch"
_PICKS = {
    (whole, lane): _PICK.format(columns="*" if whole else _LEAN, lane=lane)
    for whole in (False, True)
    for lane in (_ANY, _UNBATCHED, _IN_BATCH)
}


class Picked(NamedTuple):
    jobs: list[JobRow]
    passed_over: bool  # some ready jobs, which others had locked or which must wait


class Claimant(NamedTuple):
    worker: str
    host: str
    lease_ms: int


def wake(tx: Tx) -> int | None:
    """Makes due jobs ready. Returns when the next falls due, which is the past if some remain."""
    sql = f"""SELECT {BRIEF}, wake_at FROM jobs WHERE wake_at <= :now
              ORDER BY wake_at LIMIT :n FOR UPDATE SKIP LOCKED"""
    due = tx.select(JobRow, sql, now=tx.now, n=WAKE_CHUNK)
    for job in due:
        tx.change(job, state=states.READY, run_at=job["wake_at"] or tx.now, wake_at=None)
    if len(due) == WAKE_CHUNK:
        return tx.now
    at: int | None = tx.value("SELECT wake_at FROM jobs WHERE wake_at IS NOT NULL ORDER BY wake_at LIMIT 1")
    return None if at is None else max(at, tx.now + 1)


def ready_lanes(wanted: ClaimFilter) -> Read:
    """The read with which `pick` begins."""
    return _BY_BATCH if wanted.batch else _BY_TASK


def pick(tx: Tx, wanted: ClaimFilter, n: int, whole_rows: bool) -> Picked:
    """Locks the best `n` ready jobs.

    The tallies say which lanes hold anything, and each lane is one short walk of an index. So jobs
    of other tasks, other queues and paused queues cost nothing.
    """
    ready = [
        lane
        for lane in tx.read(Lane, ready_lanes(wanted))
        if wanted.covers(lane["queue"], lane["task"], lane.get("batch"))
    ]
    lanes: dict[str, list[Params]] = {}
    for lane in ready:
        kind = _ANY if not wanted.batch else _IN_BATCH if lane["batch"] else _UNBATCHED
        lanes.setdefault(kind, []).append({**lane, "n": n})
    found = []
    for kind, params in lanes.items():
        found += tx.select_each(JobRow, _PICKS[whole_rows, kind], params)
    if len(ready) > 1:
        found.sort(key=lambda job: (-job["priority"], job["run_at"], job["id"]))
    return Picked(found[:n], len(found) < n and len(found) < sum(lane["n"] for lane in ready))


def claim(tx: Tx, jobs: list[JobRow], by: Claimant, pids: Sequence[int], resolve: Resolver) -> None:
    """Leases picked jobs. `pids` has the process that will run each, or 0 where that is not yet known."""
    for job, pid in zip(jobs, pids, strict=False):
        settings, durable = resolve(job["task"], job["options"])
        if job["input"] == "":
            tx.fill(job)
        tx.change(
            job,
            state=states.RUNNING,
            attempts=job["attempts"] + (job["waiting_on"] is None),  # resuming spends no attempt
            runs=job["runs"] + 1,
            claimed_by=by.worker,
            claimed_until=tx.now + by.lease_ms,
            settings=settings,
            durable=durable,
            waiting_on=None,
            host=by.host,
            pid=pid or None,
            started_at=tx.now,
        )
