"""Storing what attempts wrote, as chunks that each know their offset in the stream."""

from __future__ import annotations

from runner.model.logs import HALF, start_of_tail
from runner.model.rows import Lease, LogChunk
from runner.store.tx import Tx


def append(tx: Tx, lease: Lease, chunks: list[LogChunk]) -> None:
    """The caller has checked the lease."""
    key = {"job": lease.job_id, "number": lease.run}
    for chunk in chunks:
        row = {**key, **chunk}
        tx.insert("logs", [row], "ON CONFLICT (job, number, start) DO UPDATE SET data = excluded.data")
    tail = start_of_tail(chunks)
    if tail > HALF:
        sql = """DELETE FROM logs WHERE job = :job AND number = :number
                 AND start >= :head AND start < :tail AND start + length(data) <= :tail"""
        tx.execute(sql, **key, head=HALF, tail=tail)
