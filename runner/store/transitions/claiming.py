"""From due to leased: waking timers, and claiming in order."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

from runner.model import states
from runner.store.tx import BRIEF, Row, Tx

WAKE_CHUNK = 2000
_LEAN = f"{BRIEF}, priority, run_at, attempts, runs, options, waiting_on, folders, input"
_LANES = """SELECT {lane}, CAST(sum(n) AS BIGINT) AS n FROM tallies WHERE state = 'ready' AND n <> 0
            GROUP BY {lane}
            HAVING sum(n) > 0 AND NOT EXISTS (SELECT 1 FROM paused WHERE paused.queue = tallies.queue)"""
_BY_TASK, _BY_BATCH = _LANES.format(lane="queue, task"), _LANES.format(lane="queue, task, batch")
# A cancelled job keeps its lease until it has stopped. Its retry, and its key's next holder, wait.
_PICK = """SELECT {columns} FROM jobs j
           WHERE state = 'ready' AND queue = :queue AND {lane} AND claimed_by IS NULL
             AND (key_digest IS NULL OR NOT EXISTS (
                 SELECT 1 FROM jobs o WHERE o.claimed_by > '' AND o.key_digest = j.key_digest))
           ORDER BY priority DESC, run_at, id LIMIT :n FOR UPDATE SKIP LOCKED"""
_ANY, _UNBATCHED, _IN_BATCH = "task = :task", "task = :task AND batch IS NULL", "batch = :batch"
PICKS = {
    (whole, lane): _PICK.format(columns="*" if whole else _LEAN, lane=lane)
    for whole in (False, True)
    for lane in (_ANY, _UNBATCHED, _IN_BATCH)
}


class Offer(NamedTuple):
    """The jobs that one executor can run."""

    tasks: Collection[str] | None  # None for all
    queues: Collection[str] | None
    batch: str | None = None  # if set, the jobs of other batches are left alone

    def plain(self) -> tuple[list[str] | None, list[str] | None, str | None]:
        tasks, queues = (None if names is None else sorted(names) for names in (self.tasks, self.queues))
        return tasks, queues, self.batch

    @property
    def lanes(self) -> str:
        """The query for where jobs are ready."""
        return _BY_BATCH if self.batch else _BY_TASK

    def covers(self, lane: Row) -> bool:
        return (
            (self.tasks is None or lane["task"] in self.tasks)
            and (self.queues is None or lane["queue"] in self.queues)
            and (self.batch is None or not lane["batch"] or lane["batch"] == self.batch)
        )


def wake(tx: Tx) -> int | None:
    """Makes due jobs ready. Returns when the next falls due, which is the past if some remain."""
    sql = f"""SELECT {BRIEF}, wake_at FROM jobs WHERE wake_at <= :now
              ORDER BY wake_at LIMIT :n FOR UPDATE SKIP LOCKED"""
    due = tx.rows(sql, now=tx.now, n=WAKE_CHUNK)
    for job in due:
        tx.change(job, state=states.READY, run_at=job["wake_at"], wake_at=None)
    if len(due) == WAKE_CHUNK:
        return tx.now
    at: int | None = tx.value("SELECT wake_at FROM jobs WHERE wake_at IS NOT NULL ORDER BY wake_at LIMIT 1")
    return None if at is None else max(at, tx.now + 1)


def pick(tx: Tx, offer: Offer, n: int, whole_rows: bool) -> tuple[list[Row], bool]:
    """Locks the best `n` ready jobs. Also says whether it had to pass over some that it could use.

    The tallies say which lanes hold anything, and each lane is one short walk of an index. So jobs
    of other tasks, other queues and paused queues cost nothing.
    """
    ready = list(filter(offer.covers, tx.each(offer.lanes, [{}])))
    lanes: dict[str, list[Row]] = {}
    for lane in ready:
        kind = _ANY if not offer.batch else _IN_BATCH if lane["batch"] else _UNBATCHED
        lanes.setdefault(kind, []).append({**lane, "n": n})
    found = []
    for kind, params in lanes.items():
        found += tx.each(PICKS[whole_rows, kind], params)
    if len(ready) > 1:
        found.sort(key=lambda job: (-job["priority"], job["run_at"], job["id"]))
    return found[:n], len(found) < n and len(found) < sum(lane["n"] for lane in ready)


def claim(
    tx: Tx,
    jobs: list[Row],
    worker: str,
    host: str,
    pids: Sequence[int],
    lease_ms: int,
    resolve: Callable[[str, str | None], tuple[str | None, int | None]],
) -> None:
    """Leases picked jobs. `resolve` gives a task's settings, under a push's options, and `durable`."""
    for job, pid in zip(jobs, pids, strict=False):
        settings, durable = resolve(job["task"], job["options"])
        if job["input"] == "":
            tx.fill(job)
        tx.change(
            job,
            state=states.RUNNING,
            attempts=job["attempts"] + (job["waiting_on"] is None),
            runs=job["runs"] + 1,
            claimed_by=worker,
            claimed_until=tx.now + lease_ms,
            settings=settings,
            durable=durable,
            waiting_on=None,
            host=host,
            pid=pid or None,
            started_at=tx.now,
        )
