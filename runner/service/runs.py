"""A claimed job while its worker holds it, and what runs it."""

from __future__ import annotations

import functools
import os
import time
from abc import ABC, abstractmethod

from runner.model import catalog, options
from runner.model.claim_filter import ClaimFilter
from runner.model.logs import HALF
from runner.model.rows import JobRow, LogChunk, lease_of
from runner.model.tasks import TaskDescription

JOB_THREAD = "runner-inline"  # the name of each thread that runs inline jobs


class Output:
    """The part of a run's output that is not yet stored. It never holds more than would be kept."""

    def __init__(self) -> None:
        self._head, self._tail = bytearray(), bytearray()
        self._total = 0

    def add(self, data: bytes) -> None:
        room = max(0, HALF - self._total)
        self._total += len(data)
        self._head += data[:room]
        self._tail += data[room:]
        del self._tail[:-HALF]

    def chunks(self) -> list[LogChunk]:
        starts = min(self._total, HALF) - len(self._head), self._total - len(self._tail)
        return [
            {"start": start, "data": bytes(part)}
            for start, part in zip(starts, (self._head, self._tail), strict=True)
            if part
        ]

    def clear(self) -> None:
        self._head.clear()
        self._tail.clear()


class Run:
    cancelled = False  # what ctx.cancelled says
    refund_attempt = False  # if it is killed, that is not its fault
    has_ended = False
    output: Output | None = None

    def __init__(self, job: JobRow, executor: Executor) -> None:
        self.job, self.executor, self.lease = job, executor, lease_of(job)
        self.started = time.monotonic()
        self.took_ms = 0.0
        # Columns that changed while it ran, such as its progress, and what the store has of them.
        self.notes: JobRow = {}
        self.stored_notes: JobRow = {}


class Executor(ABC):
    """Runs claimed jobs. Its methods are called on the service's thread."""

    claim_filter = ClaimFilter((), None)
    size = 0
    sees_jobs = False  # whether any of its tasks needs the whole row
    no_ready_jobs = False  # the last claim found too few, and no hint has come since
    failures = 0

    def __init__(self, defaults: options.Layer) -> None:
        self._defaults = defaults
        self.id = os.urandom(8).hex()
        self.descriptions: dict[str, TaskDescription] = {}

    def set_tasks(self, descriptions: dict[str, TaskDescription], claim_filter: ClaimFilter) -> None:
        self.descriptions, self.no_ready_jobs = descriptions, False
        self.claim_filter = claim_filter._replace(executor=self.id)
        self.sees_jobs = any(task["sees_job"] for task in descriptions.values())
        self.resolve: catalog.Resolver = functools.lru_cache(256)(
            lambda task, pushed: catalog.resolve(self._defaults, descriptions.get(task), pushed)
        )

    def code_of(self, job: JobRow) -> str | None:
        """The fingerprint of the code that will run the job."""
        task = self.descriptions.get(job["task"])
        return task["code"] if task else None

    @abstractmethod
    def capacity(self) -> int:
        """How many more jobs it could start now."""

    @abstractmethod
    def next_pids(self, count: int) -> list[int]:
        """The processes that will run its next jobs, with 0 for any that is not yet known."""

    @abstractmethod
    def start(self, run: Run) -> None: ...

    @abstractmethod
    def kill(self, run: Run) -> None:
        """Ends the run as far as that can be done."""

    @abstractmethod
    def step(self, now: float) -> float | None:
        """Returns the monotonic time at which it next needs a step."""

    @abstractmethod
    def close(self) -> None:
        """Takes no more jobs."""

    @property
    @abstractmethod
    def is_drained(self) -> bool:
        """Whether it is closed and runs nothing, so that `release` would cut nothing short."""

    @abstractmethod
    def release(self, cause: str) -> None:
        """Lets go of everything, now."""

    def on_failed_for_good(self, job: JobRow) -> None:  # noqa: B027
        """Called inside the turn's transaction, before the claim."""
