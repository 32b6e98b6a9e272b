"""Deleting finished jobs, a few at a time so that workers are never kept waiting."""

from __future__ import annotations

from runner.model import states
from runner.store.ops import reads, writes
from runner.store.tx import BRIEF, Tx

_SPAN = 1000
# A parent that may yet be retried needs its children's records, so they go only after it.
_PRUNABLE = """finished_at <= :cutoff AND claimed_by IS NULL AND (parent_id IS NULL OR NOT EXISTS (
    SELECT 1 FROM jobs p WHERE p.id = j.parent_id AND p.state <> 'done'))"""


def _unfinished_batches(tx: Tx) -> set[str]:
    sql = "SELECT batch FROM tallies WHERE state = ANY(:active) GROUP BY batch HAVING sum(n) > 0"
    return {row["batch"] for row in tx.rows(sql, active=states.ACTIVE)}


@reads
def cutoff(tx: Tx, age_ms: int) -> int:
    return tx.now - age_ms


@reads
def candidates(tx: Tx, cutoff: int, after: int) -> tuple[list[int], int | None]:
    """Those among the next span of ids, and where the span ends; None at the end of the table."""
    first = tx.value("SELECT min(id) FROM jobs WHERE id > :after", after=after)
    if first is None:
        return [], None
    spared = _unfinished_batches(tx)
    sql = f"SELECT id, batch FROM jobs j WHERE id >= :first AND id < :first + {_SPAN} AND {_PRUNABLE}"
    rows = tx.rows(sql, first=first, cutoff=cutoff)
    return [row["id"] for row in rows if row["batch"] not in spared], first + _SPAN - 1


@writes
def delete(tx: Tx, cutoff: int, ids: list[int]) -> int:
    spared = _unfinished_batches(tx)
    sql = f"SELECT {BRIEF} FROM jobs j WHERE id = ANY(:ids) AND {_PRUNABLE} FOR UPDATE SKIP LOCKED"
    jobs = [job for job in tx.rows(sql, ids=ids, cutoff=cutoff) if job["batch"] not in spared]
    ids = [job["id"] for job in jobs]
    if not ids:
        return 0
    for table in ("payloads", "attempts", "logs", "steps", "signals"):
        tx.rows(f"DELETE FROM {table} WHERE job = ANY(:ids)", ids=ids)
    tx.rows("DELETE FROM jobs WHERE id = ANY(:ids)", ids=ids)
    for job in jobs:
        tx.count(job, job["state"], -1)
    tx.changed += ids
    for name in sorted({job["batch"] for job in jobs} - {None}):
        tx.rows("SELECT name FROM batches WHERE name = :name FOR UPDATE", name=name)
        if not tx.rows("SELECT id FROM jobs WHERE batch = :name LIMIT 1", name=name):
            tx.rows("DELETE FROM batches WHERE name = :name", name=name)
    return len(ids)
