"""What people do to jobs that exist: cancel, retry, signal, pause."""

from __future__ import annotations

from runner.model import options, states, values
from runner.model.errors import Conflict, JobNotFound
from runner.model.rows import JobRow
from runner.store import hints
from runner.store.ops import syncs
from runner.store.transitions.settling import clear_error
from runner.store.tx import BRIEF, Tx

_COLUMNS = f"{BRIEF}, claimed_by, key_digest, dedupe_key, options, settings, runs, durable"


def _lock(tx: Tx, ids: list[int]) -> list[JobRow]:
    return tx.select_each(
        JobRow,
        f"SELECT {_COLUMNS} FROM jobs WHERE id = :id FOR UPDATE",
        [{"id": each} for each in sorted(ids)],
    )


def _children(tx: Tx, parents: list[JobRow], condition: str) -> list[JobRow]:
    sql = f"SELECT {_COLUMNS} FROM jobs WHERE parent_id = :id AND {condition} ORDER BY id FOR UPDATE"
    return tx.select_each(JobRow, sql, [{"id": job["id"]} for job in parents if job["durable"]])


@syncs
def cancel(tx: Tx, ids: list[int], kill: bool) -> int:
    """Returns how many of the jobs were active. Their descendants are cancelled with them."""
    jobs = _lock(tx, ids)
    count = sum(job["state"] not in states.TERMINAL for job in jobs)
    while jobs:
        active = [job for job in jobs if job["state"] not in states.TERMINAL]
        for job in active:
            tx.change(job, state=states.CANCELLED, finished_at=tx.now, wake_at=None, reason=None)
        for job in jobs:
            if job["claimed_by"]:
                tx.hint(hints.CANCELS)
                if kill:
                    tx.change(job, doomed=1)
        # An earlier cancel may have left descendants running.
        cancelled = [job for job in jobs if kill and job["state"] == states.CANCELLED]
        jobs = _children(tx, active, "finished_at IS NULL") + _children(tx, cancelled, "state = 'cancelled'")
    return count


@syncs
def retry(tx: Tx, ids: list[int], limits: options.Layer, strict: bool) -> int:
    """Returns how many of the jobs were put back. One whose key is taken raises, if `strict`."""
    jobs = [job for job in _lock(tx, ids) if job["state"] in states.UNSUCCESSFUL]
    jobs = [job for job in jobs if _put_back(tx, job, limits, strict)]
    count = len(jobs)
    while jobs := _children(tx, jobs, "finished_at IS NOT NULL AND state <> 'done'"):
        for job in jobs:
            _put_back(tx, job, limits, strict)
    return count


def _put_back(tx: Tx, job: JobRow, limits: options.Layer, strict: bool) -> bool:
    sql = "SELECT id FROM jobs WHERE key_digest = :digest AND finished_at IS NULL"
    if job["key_digest"] and (holder := tx.value(sql, digest=job["key_digest"])):
        if strict:
            key = values.decode(job["dedupe_key"])
            raise Conflict(f"job {job['id']} cannot be retried: job {holder} now holds its key {key!r}")
        return False
    tx.change(
        job,
        state=states.READY,
        run_at=tx.now,
        attempts=0,
        finished_at=None,
        waiting_on=None,
        progress=None,
        options=options.dump({**options.load(job["options"]), **limits}),
        settings=options.combine(options.settings(job["settings"]), limits),
    )
    clear_error(tx, job)
    return True


@syncs
def signal(tx: Tx, job_id: int, name: str, payload: str) -> None:
    job = tx.first(JobRow, f"SELECT {BRIEF}, waiting_on FROM jobs WHERE id = :id FOR UPDATE", id=job_id)
    if job is None:
        raise JobNotFound(f"there is no job {job_id}")
    if job["state"] in states.TERMINAL:
        raise Conflict(f"job {job_id} has already finished ({job['state']}), so it cannot take a signal")
    tx.insert("signals", [{"job": job_id, "name": name, "created_at": tx.now, "payload": payload}])
    if job["state"] in (states.LISTENING, states.SLEEPING) and job["waiting_on"] == f"signal:{name}":
        tx.change(job, state=states.READY, run_at=tx.now, wake_at=None)


@syncs
def pause(tx: Tx, queue: str) -> None:
    tx.insert("paused", [{"queue": queue}], "ON CONFLICT DO NOTHING")


@syncs
def resume(tx: Tx, queue: str) -> None:
    tx.execute("DELETE FROM paused WHERE queue = :queue", queue=queue)
    tx.hint(hints.WORK)
