"""The state of the whole store."""

from __future__ import annotations

from typing import TypedDict

from runner.model import states
from runner.model.claim_filter import Offer
from runner.model.rows import ActivityRow, BatchRow, JobRow, Tally, WorkerRow
from runner.model.values import decode
from runner.store.ops import reads
from runner.store.queries import activity, tallies
from runner.store.tx import Tx


class Snapshot(TypedDict):
    now: int
    size: int
    counts: list[Tally]
    batches: list[BatchRow]
    batch_count: int
    pace: list[ActivityRow]
    paused: list[str]
    workers: list[WorkerRow]
    running: list[JobRow]


@reads
def workers(tx: Tx) -> list[WorkerRow]:
    dead = tx.database.presence.dead()
    live = tx.select(
        WorkerRow, "SELECT * FROM workers WHERE expires_at >= :now ORDER BY started_at", now=tx.now
    )
    return [worker for worker in live if worker["name"] not in dead]


@reads
def whereabouts(tx: Tx) -> str:
    return tx.database.whereabouts()


def offers(worker: WorkerRow) -> list[Offer]:
    found: list[Offer] = decode(worker["offers"])
    return found


@reads
def everything(tx: Tx, batch_limit: int) -> Snapshot:
    counts = tallies.count(tx, {})
    unfinished = {row["batch"] for row in counts if row["state"] not in states.TERMINAL and row["batch"]}
    batches = tx.select(BatchRow, "SELECT * FROM batches WHERE pruning IS NULL")
    batches.sort(key=lambda batch: (batch["name"] in unfinished, batch["last_id"]), reverse=True)
    running = """SELECT id, task, queue, batch, claimed_by, attempts, pid, started_at, progress
                 FROM jobs WHERE claimed_by > '' ORDER BY started_at"""
    return {
        "now": tx.now,
        "size": tx.database.size(),
        "counts": counts,
        "batches": batches[:batch_limit],
        "batch_count": len(batches),
        "pace": activity.pace(tx) if unfinished else [],
        "paused": tx.column("SELECT queue FROM paused"),
        "workers": workers(tx),
        "running": tx.select(JobRow, running),
    }
