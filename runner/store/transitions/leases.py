"""Keeping leases, and revoking those of workers that have gone."""

from __future__ import annotations

from collections.abc import Container

from runner.model import outcomes, states
from runner.model.rows import JobRow, Lease, WorkerRow, lease_of
from runner.store.ops import reads
from runner.store.transitions import pins, settling
from runner.store.tx import Tx

_OWN = f"SELECT {settling.LEASED} FROM jobs WHERE claimed_by = :worker"


def lock(tx: Tx, lease: Lease) -> bool:
    """Locks the job's row, if the lease still holds."""
    sql = "SELECT id FROM jobs WHERE id = :id AND claimed_by = :worker AND runs = :run FOR UPDATE"
    return tx.exists(sql, id=lease.job_id, worker=lease.worker, run=lease.run)


def review(tx: Tx, worker: str, held: Container[Lease], until: int | None) -> dict[Lease, JobRow]:
    """The leases that the store says are the worker's, renewed to `until` if that is given."""
    found = {}
    for job in tx.select(JobRow, _OWN if until is None else f"{_OWN} ORDER BY id FOR UPDATE", worker=worker):
        lease = lease_of(job)
        if lease in held:
            found[lease] = job
        elif until is not None:
            # The claim was committed, but the answer never arrived.
            settling.end_run(tx, job, outcomes.Released())
    if until is not None and found:
        tx.execute(
            "UPDATE jobs SET claimed_until = :until WHERE claimed_by = :worker", worker=worker, until=until
        )
    return found


def sweep(tx: Tx, worker: str, dead: list[str], overdue: bool, lease_ms: int) -> list[settling.Settled]:
    """Revokes the leases of `dead` workers and, with `overdue`, any other worker's that have run out."""
    sql = f"""SELECT {settling.LEASED}, started_at FROM jobs
              WHERE claimed_by > '' AND claimed_by <> :worker
                AND (claimed_until < :now OR claimed_by = ANY(:dead))
              FOR UPDATE SKIP LOCKED"""
    jobs = tx.select(JobRow, sql, worker=worker, now=tx.now if overdue else 0, dead=dead)
    if jobs and 0 <= tx.now - (restart := tx.database.started_at()) < lease_ms:
        # Their owners could not renew while the server was down.
        jobs = [job for job in jobs if job["started_at"] >= restart or job["claimed_by"] in dead]
    revoked = []
    for job in jobs:
        what = "died" if job["claimed_by"] in dead else "stopped renewing its lease"
        message = f"worker {job['claimed_by']} {what}"
        failure = outcomes.failed("lease", "LeaseExpired", message, retry_mode=outcomes.AT_ONCE)
        revoked.append(settling.end_run(tx, job, failure))
    for name in dead:
        leave(tx, name)
    return revoked


def heartbeat(tx: Tx, row: WorkerRow) -> None:
    fresh = ", ".join(f"{column} = excluded.{column}" for column in ("offers", "seen_at", "expires_at"))
    tx.insert("workers", [row], f"ON CONFLICT (name) DO UPDATE SET {fresh}")


def leave(tx: Tx, worker: str) -> None:
    tx.execute("DELETE FROM workers WHERE name = :name", name=worker)
    pins.release(tx, "worker", worker)


@reads
def is_wanted(tx: Tx, lease: Lease) -> bool:
    job = tx.first(JobRow, "SELECT id, state, claimed_by, runs FROM jobs WHERE id = :id", id=lease.job_id)
    return job is not None and job["state"] == states.RUNNING and lease_of(job) == lease
