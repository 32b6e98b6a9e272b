"""Deleting finished jobs, a few at a time so that workers are never kept waiting.

A batch goes whole or not at all. One transaction marks it, after which it counts as gone, and any
later prune finishes the deleting if this one is cut short.
"""

from __future__ import annotations

from typing import TypedDict

from runner.model.rows import BatchRow, JobRow
from runner.store.ops import reads, writes
from runner.store.queries import tallies
from runner.store.tx import BRIEF, Tx

_SPAN = 1000
# A parent that may yet be retried needs its children's records, so they go only after it.
_PRUNABLE = """batch IS NULL AND finished_at <= :cutoff AND claimed_by IS NULL AND (parent_id IS NULL OR
    NOT EXISTS (SELECT 1 FROM jobs p WHERE p.id = j.parent_id AND p.state <> 'done'))"""


class Candidates(TypedDict):
    ids: list[int]
    end: int  # of the span


@reads
def cutoff(tx: Tx, age_ms: int) -> int:
    return tx.now - age_ms


@reads
def candidates(tx: Tx, cutoff: int, after: int) -> Candidates | None:
    """Those in no batch, among the next span of ids. None at the end of the table."""
    first = tx.value("SELECT min(id) FROM jobs WHERE id > :after", after=after)
    if first is None:
        return None
    sql = f"SELECT id FROM jobs j WHERE id >= :first AND id < :first + {_SPAN} AND {_PRUNABLE}"
    return {"ids": tx.column(sql, first=first, cutoff=cutoff), "end": first + _SPAN - 1}


@writes
def delete(tx: Tx, cutoff: int, ids: list[int]) -> int:
    sql = f"SELECT {BRIEF} FROM jobs j WHERE id = ANY(:ids) AND {_PRUNABLE} FOR UPDATE SKIP LOCKED"
    return remove(tx, tx.select(JobRow, sql, ids=ids, cutoff=cutoff))


@reads
def batches_begun_by(tx: Tx, cutoff: int) -> list[str]:
    return tx.column("SELECT name FROM batches WHERE created_at <= :cutoff OR pruning = 1", cutoff=cutoff)


@reads
def finished_batch(tx: Tx, name: str, cutoff: int) -> BatchRow | None:
    """The batch, if all of its jobs and their children had ended by the cutoff."""
    batch = tx.first(BatchRow, "SELECT * FROM batches WHERE name = :name", name=name)
    if batch is None or batch["pruning"]:
        return batch
    sql = """SELECT id FROM jobs WHERE batch = :name AND (finished_at > :cutoff OR claimed_by IS NOT NULL)
             ORDER BY id DESC LIMIT 1"""
    return None if tallies.active_in_batch(tx, name) or tx.exists(sql, name=name, cutoff=cutoff) else batch


@writes
def mark_batch(tx: Tx, seen: BatchRow) -> bool:
    """False if the batch has had jobs added or retried since it was seen."""
    batch = tx.first(BatchRow, "SELECT * FROM batches WHERE name = :name FOR UPDATE", name=seen["name"])
    if batch is None or batch["last_id"] != seen["last_id"] or tallies.active_in_batch(tx, seen["name"]):
        return False
    tx.execute("UPDATE batches SET pruning = 1 WHERE name = :name", name=seen["name"])
    return True


@writes
def delete_marked(tx: Tx, name: str) -> int | None:
    """Deletes some of a marked batch's jobs. None once it is gone."""
    if not tx.exists("SELECT name FROM batches WHERE name = :name AND pruning = 1 FOR UPDATE", name=name):
        return None
    sql = f"SELECT {BRIEF} FROM jobs WHERE batch = :name ORDER BY id LIMIT {_SPAN} FOR UPDATE"
    if jobs := tx.select(JobRow, sql, name=name):
        return remove(tx, jobs)
    tx.execute("DELETE FROM batches WHERE name = :name", name=name)
    return None


def remove(tx: Tx, jobs: list[JobRow]) -> int:
    """Deletes locked jobs, with all that is stored of them."""
    if ids := [job["id"] for job in jobs]:
        for table in ("payloads", "attempts", "logs", "steps", "signals"):
            tx.execute(f"DELETE FROM {table} WHERE job = ANY(:ids)", ids=ids)
        tx.execute("DELETE FROM jobs WHERE id = ANY(:ids)", ids=ids)
        for job in jobs:
            tx.count(job, job["state"], -1)
        tx.changed += ids
    return len(ids)
