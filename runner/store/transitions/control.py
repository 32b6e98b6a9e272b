"""What people do to jobs that exist: cancel, retry, redo, signal, pause."""

from __future__ import annotations

from runner.model import options, states, values
from runner.model.errors import Conflict, JobNotFound
from runner.model.rows import BatchRow, JobRow
from runner.store import hints, payloads
from runner.store.ops import syncs
from runner.store.transitions import checkpoints, pruning, pushing, waits
from runner.store.transitions.settling import KILLED, REDONE, clear_error
from runner.store.tx import BRIEF, Tx

_COLUMNS = f"{BRIEF}, claimed_by, key_digest, dedupe_key, options, settings, runs, durable, doomed"
_KEEP_DONE_RUN = """
    INSERT INTO attempts (job, number, outcome, host, pid, started_at, finished_at, cpu_ms, peak_memory)
    SELECT id, runs, 'done', host, pid, started_at, finished_at, cpu_ms, peak_memory
    FROM jobs WHERE id = :id"""


def _lock(tx: Tx, ids: list[int]) -> list[JobRow]:
    sql = f"SELECT {_COLUMNS} FROM jobs WHERE id = :id FOR UPDATE"
    return tx.select_each(JobRow, sql, [{"id": each} for each in sorted(ids)])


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
                    tx.change(job, doomed=job["doomed"] or KILLED)
        # An earlier cancel may have left descendants running.
        cancelled = [job for job in jobs if kill and job["state"] == states.CANCELLED]
        jobs = _children(tx, active, "finished_at IS NULL") + _children(tx, cancelled, "state = 'cancelled'")
    return count


@syncs
def retry(tx: Tx, ids: list[int], limits: options.Layer, strict: bool) -> int:
    """Returns how many of the jobs were put back. One whose key is taken raises, if `strict`."""
    jobs = []
    for job in _not_being_pruned(tx, _lock(tx, ids)):
        if job["state"] in states.UNSUCCESSFUL and _is_key_free(tx, job, strict):
            _put_back(tx, job, limits)
            jobs.append(job)
    count = len(jobs)
    checkpoints.make_optional(tx, _parents(jobs))
    while jobs:
        checkpoints.make_optional(tx, [job["id"] for job in jobs if job["durable"]])
        jobs = _children(tx, jobs, "finished_at IS NOT NULL AND state <> 'done'")
        for job in jobs:
            _put_back(tx, job, limits)
    return count


@syncs
def redo(tx: Tx, ids: list[int], limits: options.Layer, strict: bool) -> int:
    """As `retry`, but for done jobs too, and each starts afresh: no steps, no children, a new key."""
    jobs = [job for job in _not_being_pruned(tx, _lock(tx, ids)) if job["state"] in states.TERMINAL]
    redone = []
    parents = {job["id"] for job in jobs}
    for job in jobs:
        if job["parent_id"] not in parents and _is_key_free(tx, job, strict):
            if job["state"] == states.DONE:
                tx.execute(_KEEP_DONE_RUN, id=job["id"])
            if job["claimed_by"]:
                tx.change(job, doomed=REDONE)
                tx.hint(hints.CANCELS)
            _put_back(tx, job, limits)
            tx.change(job, result=None, files=None, kept_for=None, nonce=pushing.new_nonce())
            redone.append(job)
    ids = [job["id"] for job in redone]
    tx.execute("DELETE FROM payloads WHERE job = ANY(:ids) AND field = 'result'", ids=ids)
    tx.execute("DELETE FROM steps WHERE job = ANY(:ids)", ids=ids)
    checkpoints.make_optional(tx, _parents(redone))
    descendants, level = [], redone
    while level := _children(tx, level, "TRUE"):
        descendants += level
    if any(job["claimed_by"] for job in descendants):
        tx.hint(hints.CANCELS)
    pruning.remove(tx, list({job["id"]: job for job in descendants}.values()))
    return len(redone)


def _parents(jobs: list[JobRow]) -> list[int]:
    return sorted({job["parent_id"] for job in jobs if job["parent_id"]})


def _not_being_pruned(tx: Tx, jobs: list[JobRow]) -> list[JobRow]:
    names = sorted({job["batch"] for job in jobs if job["batch"]})
    sql = "SELECT name, pruning FROM batches WHERE name = :name FOR UPDATE"
    gone = {
        row["name"] for row in tx.select_each(BatchRow, sql, [{"name": n} for n in names]) if row["pruning"]
    }
    return [job for job in jobs if job["batch"] not in gone]


def _is_key_free(tx: Tx, job: JobRow, strict: bool) -> bool:
    sql = "SELECT id FROM jobs WHERE key_digest = :digest AND finished_at IS NULL"
    holder = tx.value(sql, digest=job["key_digest"]) if job["key_digest"] else None
    if holder and strict:
        key = values.decode(job["dedupe_key"])
        raise Conflict(f"job {job['id']} cannot be retried: job {holder} now holds its key {key!r}")
    return not holder


def _put_back(tx: Tx, job: JobRow, limits: options.Layer) -> None:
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


@syncs
def signal(tx: Tx, job_id: int, name: str, payload: values.Encoded) -> None:
    job = tx.first(
        JobRow, f"SELECT {BRIEF}, waiting_on, waits FROM jobs WHERE id = :id FOR UPDATE", id=job_id
    )
    if job is None:
        raise JobNotFound(f"there is no job {job_id}")
    if job["state"] in states.TERMINAL:
        raise Conflict(f"job {job_id} has already finished ({job['state']}), so it cannot take a signal")
    row = {"job": job_id, "name": name, "created_at": tx.now, **payloads.columns(payload, "payload")}
    tx.insert("signals", [row])
    if waits.awaits_signal(job, name):
        tx.change(job, state=states.READY, run_at=tx.now, wake_at=None)


@syncs
def pause(tx: Tx, queue: str) -> None:
    tx.insert("paused", [{"queue": queue}], "ON CONFLICT DO NOTHING")


@syncs
def resume(tx: Tx, queue: str) -> None:
    tx.execute("DELETE FROM paused WHERE queue = :queue", queue=queue)
    tx.hint(hints.WORK)
