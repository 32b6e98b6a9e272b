"""What `Reports` returns. Times are epoch milliseconds, and sizes are bytes."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from runner.model.records import QueueStats, Reason

MINUTE_MS = 60_000
# Upper bounds of the run times that `RunTotal` tells apart.
RUN_TIME_BUCKETS_MS = (5, 25, 100, 500, 2500, 10_000, 60_000, 300_000, 1_800_000, 10_800_000)


@dataclass
class QueueSummary:
    name: str
    paused: bool
    stats: QueueStats


@dataclass
class BatchSummary:
    name: str
    task: str
    created_at: int
    stats: QueueStats  # of its jobs and their children
    children: int
    ms_left: int | None  # at the pace of the last hour; None unless it is running


@dataclass
class RunningJob:
    id: str
    task: str
    queue: str
    batch: str | None
    attempt: int
    pid: int | None
    started_at: int
    progress: dict[str, Any] | None  # done, and total or None


@dataclass
class WorkerSummary:
    id: str
    host: str
    pid: int
    started_at: int
    seen_at: int
    size: int
    tasks: list[str]
    queues: list[str] | None  # None for all
    running: list[RunningJob]


@dataclass
class Overview:
    now: int
    store: str
    size: int
    stats: QueueStats
    queues: list[QueueSummary]
    batches: list[BatchSummary]
    batch_count: int
    workers: list[WorkerSummary]
    unserved: dict[str, int]  # pending jobs, by task, that no live worker would claim
    name_clashes: dict[str, list[str]]  # the files, for each task that live workers have from several


@dataclass
class ErrorGroup:
    task: str
    reason: Reason
    type: str
    line: str  # such as "ingest.py:22", or ""
    count: int
    retrying: int  # how many of them have attempts left
    example_id: str
    message: str  # the example's


@dataclass
class Activity:
    at: int
    runs: int = 0
    done: int = 0
    failed: int = 0  # attempts, whether or not they were the last
    run_ms: int = 0  # summed over the runs, as is cpu_ms
    cpu_ms: int = 0
    peak_memory: int = 0


@dataclass
class RunTotal:
    queue: str
    task: str
    outcome: str  # done, failed (and to be retried), dead, error, parked, released or cancelled
    within_ms: int | None  # the least of RUN_TIME_BUCKETS_MS that the runs fit; None above them all
    count: int
    run_ms: int
    cpu_ms: int
