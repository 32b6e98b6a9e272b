"""What the API returns. Times are epoch milliseconds."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING, Any

from runner.model import options, states
from runner.model.values import decode

if TYPE_CHECKING:
    from os import PathLike

    from runner.store.tx import Row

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
        vars(self).update(options.layer(self))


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


@dataclass
class JobRecord:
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

    if not TYPE_CHECKING:

        def __getattr__(self, name):
            """A large input is decoded when first read: `push` and `wait` return it, mostly unwanted."""
            if name != "input" or "_input" not in vars(self):
                raise AttributeError(f"'JobRecord' object has no attribute {name!r}")
            return vars(self).setdefault(name, decode(self._input))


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
_LARGE = 100_000
_policies: dict[str | None, RetryPolicy] = {}


def job_error(text: str | None) -> JobError | None:
    if text is None:
        return None
    found = decode(text)
    return JobError(found["message"], found["stack"], found["type"], Reason(found["reason"]))


def job_record(row: Row) -> JobRecord:
    get, status = row.get, _STATUS[row["state"]]
    settings = options.settings(text := get("settings"))
    policy = _policies.get(text)
    if policy is None:
        if len(_policies) > 1000:
            _policies.clear()
        policy = _policies[text] = RetryPolicy(**{field: settings[field] for field in options.POLICY})
    is_large = len(row["input"]) > _LARGE
    job = JobRecord(
        str(row["id"]),
        row["queue"],
        row["task"],
        None if is_large else decode(row["input"]),
        status,
        row["priority"],
        row["run_at"],
        get("attempts", 0),
        policy.max_attempts,
        policy,
        settings["timeout_ms"],
        settings["memory"],
        decode(get("dedupe_key")),
        get("claimed_by"),
        get("claimed_until"),
        f"run-{row['id']}" if get("durable") else None,
        get("waiting_on") if status is Status.WAITING else None,
        get("schedule_id"),
        get("scheduled_for"),
        get("batch"),
        None if get("parent_id") is None else str(row["parent_id"]),
        decode(get("progress")),
        decode(get("result")),
        job_error(get("error")),
        row["created_at"],
        row["updated_at"],
        get("finished_at"),
    )
    if is_large:
        del job.input
        vars(job)["_input"] = row["input"]
    return job


def queue_stats(rows: list[Row]) -> QueueStats:
    """Sums rows of `tallies.count`."""
    stats = QueueStats()
    for row in rows:
        state = row["state"]
        field = "scheduled" if state in (states.DELAYED, states.RETRYING) else states.STATUS[state]
        setattr(stats, field, getattr(stats, field) + row["n"])
    stats.oldest_pending_at = min((r["oldest"] for r in rows if r.get("oldest") is not None), default=None)
    return stats
