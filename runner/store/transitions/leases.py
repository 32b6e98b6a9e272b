"""Keeping leases, and revoking those of workers that have gone."""

from __future__ import annotations

from collections.abc import Container

from runner.model import outcomes, states
from runner.store.ops import Lease, reads
from runner.store.transitions import settling
from runner.store.tx import Row, Tx

_OWN = f"SELECT {settling.LEASED}, doomed FROM jobs WHERE claimed_by = :worker"


def lock(tx: Tx, lease: Lease) -> bool:
    """Locks the job's row, if the lease still holds."""
    sql = "SELECT id FROM jobs WHERE id = :id AND claimed_by = :worker AND runs = :run FOR UPDATE"
    return bool(tx.rows(sql, id=lease[0], worker=lease[1], run=lease[2]))


def review(tx: Tx, worker: str, held: Container[Lease], until: int | None) -> dict[Lease, Row]:
    """The leases that the store says are the worker's, renewed to `until` if that is given."""
    found = {}
    for job in tx.rows(_OWN if until is None else f"{_OWN} ORDER BY id FOR UPDATE", worker=worker):
        lease = (job["id"], worker, job["runs"])
        if lease in held:
            found[lease] = job
        elif until is not None:
            # The claim was committed, but the answer never arrived.
            settling.end_run(tx, job, outcomes.released())
    if until is not None and found:
        tx.rows(
            "UPDATE jobs SET claimed_until = :until WHERE claimed_by = :worker", worker=worker, until=until
        )
    return found


def sweep(tx: Tx, worker: str, dead: list[str], overdue: bool, lease_ms: int) -> list[Row]:
    """Revokes the leases of `dead` workers and, with `overdue`, any other worker's that have run out."""
    sql = f"""SELECT {settling.LEASED}, started_at FROM jobs
              WHERE claimed_by > '' AND claimed_by <> :worker
                AND (claimed_until < :now OR claimed_by = ANY(:dead))
              FOR UPDATE SKIP LOCKED"""
    jobs = tx.rows(sql, worker=worker, now=tx.now if overdue else 0, dead=dead)
    if jobs and 0 <= tx.now - (restart := tx.database.started_at()) < lease_ms:
        # Their owners could not renew while the server was down.
        jobs = [job for job in jobs if job["started_at"] >= restart or job["claimed_by"] in dead]
    for job in jobs:
        fate = "died" if job["claimed_by"] in dead else "stopped renewing its lease"
        message = f"worker {job['claimed_by']} {fate}"
        settling.end_run(tx, job, outcomes.failed("lease", "LeaseExpired", message, fate=outcomes.AT_ONCE))
    for name in dead:
        leave(tx, name)
    return jobs


def heartbeat(tx: Tx, worker: Row, lease_ms: int) -> None:
    row = {**worker, "started_at": tx.now, "seen_at": tx.now, "expires_at": tx.now + lease_ms}
    fresh = ", ".join(f"{column} = excluded.{column}" for column in ("offers", "seen_at", "expires_at"))
    tx.insert("workers", [row], f"ON CONFLICT (name) DO UPDATE SET {fresh}")


def leave(tx: Tx, worker: str) -> None:
    tx.rows("DELETE FROM workers WHERE name = :name", name=worker)


@reads
def is_wanted(tx: Tx, lease: Lease) -> bool:
    job = tx.row("SELECT state, claimed_by, runs FROM jobs WHERE id = :id", id=lease[0])
    return job == {"state": states.RUNNING, "claimed_by": lease[1], "runs": lease[2]}
