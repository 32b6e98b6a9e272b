"""Sums over the runs that ended, gathered until the next report. Charts and metrics read them."""

from __future__ import annotations

from bisect import bisect_left
from collections import defaultdict

from runner.model.rows import ActivityRow, JobRow
from runner.model.summaries import MINUTE_MS, RUN_TIME_BUCKETS_MS
from runner.store.transitions import activity
from runner.store.tx import Tx

_BOUNDS = (*RUN_TIME_BUCKETS_MS, 0)


class _Sum:
    n = cpu_ms = peak_memory = 0
    run_ms = 0.0

    def add(self, n: int, run_ms: float, cpu_ms: int, peak_memory: int) -> None:
        self.n += n
        self.run_ms += run_ms
        self.cpu_ms += cpu_ms
        self.peak_memory = max(self.peak_memory, peak_memory)


class RunSums:
    def __init__(self) -> None:
        self._sums: defaultdict[tuple[str, str, str, str, int], _Sum] = defaultdict(_Sum)

    def __bool__(self) -> bool:
        return bool(self._sums)

    def add(self, job: JobRow, outcome: str, run_ms: float, cpu_ms: int | None, peak: int | None) -> None:
        bucket = _BOUNDS[bisect_left(RUN_TIME_BUCKETS_MS, run_ms)]
        key = job["queue"], job["task"], job["batch"] or "", outcome, bucket
        self._sums[key].add(1, run_ms, cpu_ms or 0, peak or 0)

    def store(self, tx: Tx) -> None:
        """Each sum goes to the row of this minute, and to that of all time, which is minute 0."""
        merged: defaultdict[tuple[int, str, str, str, str, int], _Sum] = defaultdict(_Sum)
        now = max(1, tx.now // MINUTE_MS)
        for (queue, task, batch, outcome, bucket), each in self._sums.items():
            for key in ((0, queue, task, "", outcome, bucket), (now, queue, task, batch, outcome, 0)):
                merged[key].add(each.n, each.run_ms, each.cpu_ms, each.peak_memory)
        rows = [
            ActivityRow(
                minute=minute,
                queue=queue,
                task=task,
                batch=batch,
                outcome=outcome,
                bucket=bucket,
                n=each.n,
                run_ms=round(each.run_ms),
                cpu_ms=each.cpu_ms,
                peak_memory=each.peak_memory,
            )
            for (minute, queue, task, batch, outcome, bucket), each in sorted(merged.items())
        ]
        activity.record(tx, rows)
