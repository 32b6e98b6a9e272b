"""Deleting finished jobs, a few at a time so that workers are never kept waiting."""

from __future__ import annotations

from typing import TypedDict

from runner.model import states
from runner.model.rows import JobRow
from runner.store.ops import reads, writes
from runner.store.tx import BRIEF, Tx

_SPAN = 1000
# A parent that may yet be retried needs its children's records, so they go only after it.
_PRUNABLE = """finished_at <= :cutoff AND claimed_by IS NULL AND (parent_id IS NULL OR NOT EXISTS (
    SELECT 1 FROM jobs p WHERE p.id = j.parent_id AND p.state <> 'done'))"""


class Candidates(TypedDict):
    ids: list[int]
    end: int  # of the span


def _unfinished_batches(tx: Tx) -> set[str]:
    sql = "SELECT batch FROM tallies WHERE state = ANY(:active) GROUP BY batch HAVING sum(n) > 0"
    return set(tx.column(sql, active=states.ACTIVE))


@reads
def cutoff(tx: Tx, age_ms: int) -> int:
    return tx.now - age_ms


@reads
def candidates(tx: Tx, cutoff: int, after: int) -> Candidates | None:
    """Those among the next span of ids. None at the end of the table."""
    first = tx.value("SELECT min(id) FROM jobs WHERE id > :after", after=after)
    if first is None:
        return None
    unfinished = _unfinished_batches(tx)
    sql = f"SELECT id, batch FROM jobs j WHERE id >= :first AND id < :first + {_SPAN} AND {_PRUNABLE}"
    rows = tx.select(JobRow, sql, first=first, cutoff=cutoff)
    return {"ids": [row["id"] for row in rows if row["batch"] not in unfinished], "end": first + _SPAN - 1}


@writes
def delete(tx: Tx, cutoff: int, ids: list[int]) -> int:
    unfinished = _unfinished_batches(tx)
    sql = f"SELECT {BRIEF} FROM jobs j WHERE id = ANY(:ids) AND {_PRUNABLE} FOR UPDATE SKIP LOCKED"
    jobs = [job for job in tx.select(JobRow, sql, ids=ids, cutoff=cutoff) if job["batch"] not in unfinished]
    ids = [job["id"] for job in jobs]
    if not ids:
        return 0
    for table in ("payloads", "attempts", "logs", "steps", "signals"):
        tx.execute(f"DELETE FROM {table} WHERE job = ANY(:ids)", ids=ids)
    tx.execute("DELETE FROM jobs WHERE id = ANY(:ids)", ids=ids)
    for job in jobs:
        tx.count(job, job["state"], -1)
    tx.changed += ids
    for name in sorted({job["batch"] for job in jobs if job["batch"]}):
        tx.execute("SELECT name FROM batches WHERE name = :name FOR UPDATE", name=name)
        if not tx.exists("SELECT id FROM jobs WHERE batch = :name LIMIT 1", name=name):
            tx.execute("DELETE FROM batches WHERE name = :name", name=name)
    return len(ids)
