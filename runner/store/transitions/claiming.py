"""From due to leased: waking timers, and claiming in order."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from runner.model import states
from runner.model.catalog import Resolver
from runner.model.claim_filter import ClaimFilter
from runner.model.rows import JobRow, Lane
from runner.store.queries import tallies
from runner.store.tx import BRIEF, Params, Read, Tx

WAKE_CHUNK = 2000
_LEAN = f"{BRIEF}, priority, run_at, attempts, runs, options, waiting_on, folders, input"
_PINNED_ELSEWHERE = "EXISTS (SELECT 1 FROM pins p WHERE p.batch = j.batch AND p.executor <> :executor)"
_LANES = """SELECT {lane}, CAST(sum(n) AS BIGINT) AS n,
                max(CASE WHEN batch <> '' AND {pinned} THEN 1 ELSE 0 END) AS is_pinned
            FROM tallies j WHERE state = 'ready' AND n <> 0 GROUP BY {lane}
            HAVING sum(n) > 0 AND NOT EXISTS (SELECT 1 FROM paused WHERE paused.queue = j.queue)"""
_BY_TASK = _LANES.format(lane="queue, task", pinned=_PINNED_ELSEWHERE)
_BY_BATCH = _LANES.format(lane="queue, task, batch", pinned=_PINNED_ELSEWHERE)
# A cancelled job keeps its lease until it has stopped. Its retry, and its key's next holder, wait.
_PICK = """SELECT {columns} FROM jobs j
           WHERE state = 'ready' AND queue = :queue AND task = :task AND {lane} AND claimed_by IS NULL
             AND (key_digest IS NULL OR NOT EXISTS (
                 SELECT 1 FROM jobs o WHERE o.claimed_by > '' AND o.key_digest = j.key_digest))
           ORDER BY priority DESC, run_at, id LIMIT :n FOR UPDATE SKIP LOCKED"""
# A batch may have been pinned since its lane was read.
_ANY = f"(batch IS NULL OR NOT {_PINNED_ELSEWHERE})"
_UNBATCHED, _IN_BATCH = "batch IS NULL", "batch = :batch"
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


def ready_lanes(wanted: ClaimFilter, *, by_batch: bool = False) -> Read:
    """The read with which `pick` begins."""
    by_batch = by_batch or wanted.own_pins_only or wanted.batch is not None
    return Read(_BY_BATCH if by_batch else _BY_TASK, [{"executor": wanted.executor}])


def _lanes(tx: Tx, wanted: ClaimFilter, *, by_batch: bool = False) -> list[Lane]:
    """Where it may claim. Lanes are split by batch only if some batch may be closed to it."""
    lanes = [
        lane
        for lane in tx.read(Lane, ready_lanes(wanted, by_batch=by_batch))
        if wanted.covers(lane["queue"], lane["task"], lane.get("batch"))
    ]
    if not (lanes and (wanted.own_pins_only or any(lane["is_pinned"] for lane in lanes))):
        return lanes
    if "batch" not in lanes[0]:
        return _lanes(tx, wanted, by_batch=True)
    pins = tallies.pins_by_batch(tx, [lane["batch"] for lane in lanes])
    return [
        lane for lane in lanes if wanted.may_run(lane["queue"], lane["task"], pins.get(lane["batch"], ()))
    ]


def pick(tx: Tx, wanted: ClaimFilter, n: int, whole_rows: bool) -> Picked:
    """Locks the best `n` ready jobs.

    The tallies say which lanes hold anything, and each lane is one short walk of an index. So jobs
    of other tasks, other queues and paused queues cost nothing.
    """
    ready = _lanes(tx, wanted)
    lanes: dict[str, list[Params]] = {}
    for lane in ready:
        kind = _ANY if "batch" not in lane else _IN_BATCH if lane["batch"] else _UNBATCHED
        lanes.setdefault(kind, []).append({**lane, "n": n, "executor": wanted.executor})
    found = []
    for kind, params in lanes.items():
        found += tx.select_each(JobRow, _PICKS[whole_rows, kind], params)
    if len(ready) > 1:
        found.sort(key=lambda job: (-job["priority"], job["run_at"], job["id"]))
    return Picked(found[:n], len(found) < n and len(found) < sum(lane["n"] for lane in ready))


def claim(
    tx: Tx,
    jobs: list[JobRow],
    by: Claimant,
    pids: Sequence[int],
    resolve: Resolver,
    code_of: Callable[[JobRow], str | None],
) -> None:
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
            code=code_of(job),
            waiting_on=None,
            host=by.host,
            pid=pid or None,
            started_at=tx.now,
        )
