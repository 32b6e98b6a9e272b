"""What the API returns. Times are epoch milliseconds."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import Field, dataclass, field
from enum import StrEnum
from typing import TYPE_CHECKING, Any, TypeAlias

from runner.model import options, states
from runner.model.errors import RunnerError
from runner.model.lazy import Lazy
from runner.model.values import decode

if TYPE_CHECKING:
    from datetime import datetime, timedelta
    from os import PathLike

    from runner.model.rows import JobRow, Tally

# Each dataclass costs half a millisecond at import, so the rarer ones live beside their queries.


class Status(StrEnum):
    PENDING = "pending"
    CLAIMED = "claimed"
    RUNNING = "running"
    WAITING = "waiting"
    DONE = "done"
    ERROR = "error"
    DEAD = "dead"
    CANCELLED = "cancelled"

    @property
    def terminal(self) -> bool:
        return self in states.TERMINAL


class Reason(StrEnum):
    EXCEPTION = "exception"
    TIMEOUT = "timeout"
    CRASH = "crash"
    MEMORY = "memory"
    LEASE = "lease"
    INPUT = "input"
    RESULT = "result"
    REPLAY = "replay"
    UNKNOWN_TASK = "unknown_task"


@dataclass(frozen=True)
class RetryPolicy:
    """After attempt n fails, the job waits `min(base_ms * factor ** (n - 1), max_ms)`."""

    max_attempts: int = options.POLICY["max_attempts"]
    base_ms: int = options.POLICY["base_ms"]
    factor: float = options.POLICY["factor"]
    max_ms: int = options.POLICY["max_ms"]
    jitter: bool = options.POLICY["jitter"]

    def __post_init__(self) -> None:
        vars(self).update(options.layer({"retry": self}))


@dataclass(frozen=True)
class Realm:
    """The surroundings of a pool's jobs: folder, extra environment, import path and `ctx.data`."""

    cwd: str | PathLike[str] | None = None
    env: Mapping[str, str] | None = None
    path: Sequence[str | PathLike[str]] = ()
    data: Any = None


@dataclass
class JobError:
    message: str
    stack: str
    type: str
    reason: Reason

    def __str__(self) -> str:
        return f"{self.type}: {self.message}" if self.message else self.type


@dataclass(eq=False, repr=False)
class JobRecord(Lazy):
    id: str
    queue: str
    task: str
    input: Any
    status: Status
    priority: int
    run_at: int
    attempts: int
    max_attempts: int
    backoff: RetryPolicy
    timeout_ms: int | None
    memory: int | None
    dedupe_key: str | None
    claimed_by: str | None
    claimed_until: int | None
    workflow_run_id: str | None
    waiting_on: str | None
    schedule_id: str | None
    scheduled_for: int | None
    batch: str | None
    parent_id: str | None
    progress: dict[str, Any] | None
    result: Any
    error: JobError | None
    created_at: int
    updated_at: int
    finished_at: int | None
    code: str | None
    deduplicated: bool = field(compare=False)


class JobFailed(RunnerError):
    """A job whose result was asked for did not succeed. `job` is its record."""

    def __init__(self, job: JobRecord) -> None:
        super().__init__(job)
        self.job = job

    def __str__(self) -> str:
        cause = f": {self.job.error}" if self.job.error else ""
        return f"job {self.job.id} ({self.job.task}) ended as {self.job.status}{cause}"


class FailedChild(JobRecord):
    """An unsuccessful child of `ctx.map`. A result of None would let its parent pass for a success."""

    @property
    def result(self) -> Any:
        raise JobFailed(self)

    @result.setter
    def result(self, value: Any) -> None:
        vars(self)["result"] = value

    def _fields(self) -> dict[str, Field[Any]]:
        return JobRecord.__dataclass_fields__


# `dataclasses.asdict` reads every field that is listed here.
FailedChild.__dataclass_fields__ = {
    name: each for name, each in JobRecord.__dataclass_fields__.items() if name != "result"
}

Retry: TypeAlias = "RetryPolicy | Mapping[str, Any] | int | str | timedelta"
RetryFunction: TypeAlias = "Callable[[Any, JobRecord, int], int | str | timedelta | datetime]"


@dataclass
class QueueStats:
    pending: int = 0
    scheduled: int = 0
    running: int = 0
    waiting: int = 0
    done: int = 0
    error: int = 0
    dead: int = 0
    cancelled: int = 0
    oldest_pending_at: int | None = None

    @property
    def active(self) -> int:
        return self.pending + self.scheduled + self.running + self.waiting

    @property
    def failed(self) -> int:
        return self.error + self.dead

    @property
    def finished(self) -> int:
        return self.done + self.failed + self.cancelled

    @property
    def total(self) -> int:
        return self.active + self.finished


_STATUS = {state: Status(status) for state, status in states.STATUS.items()}


def job_error(text: str | None) -> JobError | None:
    if text is None:
        return None
    found = decode(text)
    return JobError(found["message"], found["stack"], found["type"], Reason(found["reason"]))


@functools.lru_cache(1000)
def _setting_fields(text: str | None) -> dict[str, Any]:
    settings = options.settings(text)
    policy = RetryPolicy(**{name: settings[name] for name in options.POLICY})
    limits = {name: settings[name] for name in options.LIMITS}
    return {"max_attempts": policy.max_attempts, "backoff": policy, **limits}


def job_record(row: JobRow) -> JobRecord:
    status = _STATUS[row["state"]]
    job = JobRecord(
        id=str(row["id"]),
        queue=row["queue"],
        task=row["task"],
        input=None,
        status=status,
        priority=row["priority"],
        run_at=row["run_at"],
        attempts=row.get("attempts", 0),
        dedupe_key=decode(row.get("dedupe_key")),
        claimed_by=row.get("claimed_by"),
        claimed_until=row.get("claimed_until"),
        workflow_run_id=f"run-{row['id']}" if row.get("durable") else None,
        waiting_on=row.get("waiting_on") if status is Status.WAITING else None,
        schedule_id=row.get("schedule_id"),
        scheduled_for=row.get("scheduled_for"),
        batch=None if row.get("parent_id") else row.get("batch"),  # a child is no member of it
        parent_id=None if row.get("parent_id") is None else str(row["parent_id"]),
        progress=decode(row.get("progress")),
        result=None,
        error=job_error(row.get("error")),
        created_at=row["created_at"],
        updated_at=row["updated_at"],
        finished_at=row.get("finished_at"),
        code=row.get("code"),
        deduplicated=row.get("deduplicated", False),
        **_setting_fields(row.get("settings")),
    )
    job._load("input", row["input"])
    if (result := row.get("result")) is not None:
        job._load("result", result)
    return job


def child_record(row: JobRow) -> JobRecord:
    """As `job_record`, but reading the result of a job that did not succeed raises `JobFailed`."""
    job = job_record(row)
    if job.status is not Status.DONE:
        job.__class__, job.result = FailedChild, None
    return job


def queue_stats(rows: list[Tally]) -> QueueStats:
    stats = QueueStats()
    for row in rows:
        state = row["state"]
        field = "scheduled" if state in (states.DELAYED, states.RETRYING) else states.STATUS[state]
        setattr(stats, field, getattr(stats, field) + row["n"])
    stats.oldest_pending_at = min((at for row in rows if (at := row.get("oldest")) is not None), default=None)
    return stats
