"""What attempts wrote, as chunks that each know their place in the stream."""

from __future__ import annotations

from runner.store.ops import Lease, reads
from runner.store.tx import Row, Tx

# The head and the tail that are kept. With the note of what was left out, they stay under 1 MB.
HALF = 499_000


def append(tx: Tx, lease: Lease, chunks: list[tuple[int, bytes]]) -> None:
    """The caller has checked the lease."""
    key = {"job": lease[0], "number": lease[2]}
    for start, data in chunks:
        row = {**key, "start": start, "data": data}
        tx.insert("logs", [row], "ON CONFLICT (job, number, start) DO UPDATE SET data = excluded.data")
    tail = chunks[-1][0] + len(chunks[-1][1]) - HALF
    if tail > HALF:
        sql = """DELETE FROM logs WHERE job = :job AND number = :number
                 AND start >= :head AND start < :tail AND start + length(data) <= :tail"""
        tx.rows(sql, **key, head=HALF, tail=tail)


@reads
def read(tx: Tx, job_id: int, number: int | None, start: int) -> tuple[Row | None, list[tuple[int, bytes]]]:
    """The job's state and runs, and the chunks from `start` on. The default run is the last that wrote."""
    job = tx.row("SELECT state, runs, claimed_by FROM jobs WHERE id = :id", id=job_id)
    number = number or tx.value("SELECT max(number) FROM logs WHERE job = :job", job=job_id) or 0
    sql = """SELECT start, data FROM logs WHERE job = :job AND number = :number
             AND start + length(data) > :start ORDER BY start"""
    rows = tx.rows(sql, job=job_id, number=number, start=start)
    tail = rows[-1]["start"] + len(rows[-1]["data"]) - HALF if rows else 0
    chunks = []
    for row in rows:
        first = max(row["start"], start, tail if row["start"] >= HALF else 0)
        chunks.append((first, row["data"][first - row["start"] :]))
    return job, chunks
