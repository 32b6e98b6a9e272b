"""Reading a job's runs, and what they wrote."""

from __future__ import annotations

from typing import TypedDict

from runner.model import states
from runner.model.logs import HALF, start_of_tail
from runner.model.rows import AttemptRow, JobRow, LogChunk
from runner.store.ops import reads
from runner.store.tx import Tx


class Log(TypedDict):
    job: JobRow  # its state, runs and claimed_by
    chunks: list[LogChunk]


@reads
def attempts(tx: Tx, job_id: int) -> list[AttemptRow] | None:
    job = tx.first(JobRow, "SELECT * FROM jobs WHERE id = :id", id=job_id)
    if job is None:
        return None
    history = tx.select(AttemptRow, "SELECT * FROM attempts WHERE job = :id ORDER BY number", id=job_id)
    is_done = job["state"] == states.DONE
    if is_done or job["claimed_by"]:  # such a run is on the job's own row
        history.append(
            {
                "number": job["runs"],
                "outcome": "done" if is_done else "running",
                "error": None,
                "host": job["host"],
                "pid": job["pid"],
                "started_at": job["started_at"],
                "finished_at": job["finished_at"] if is_done else None,
                "cpu_ms": job["cpu_ms"],
                "peak_memory": job["peak_memory"],
            }
        )
    return history


@reads
def log(tx: Tx, job_id: int, number: int | None, start: int) -> Log | None:
    """A run's output from `start` on. The default run is the last that wrote."""
    job = tx.first(JobRow, "SELECT state, runs, claimed_by FROM jobs WHERE id = :id", id=job_id)
    number = number or tx.value("SELECT max(number) FROM logs WHERE job = :job", job=job_id) or 0
    sql = """SELECT start, data FROM logs WHERE job = :job AND number = :number
             AND start + length(data) > :start ORDER BY start"""
    stored = tx.select(LogChunk, sql, job=job_id, number=number, start=start)
    tail = start_of_tail(stored)
    chunks: list[LogChunk] = []
    for chunk in stored:
        first = max(chunk["start"], start, tail if chunk["start"] >= HALF else 0)
        chunks.append({"start": first, "data": chunk["data"][first - chunk["start"] :]})
    return None if job is None else {"job": job, "chunks": chunks}
