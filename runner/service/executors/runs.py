"""A claimed job while its worker holds it, and what runs it."""

from __future__ import annotations

import functools
import time
from abc import ABC, abstractmethod
from typing import Any

from runner.model import options
from runner.store.ops import Lease
from runner.store.transitions.claiming import Offer
from runner.store.transitions.logs import HALF
from runner.store.tx import Row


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

    def chunks(self) -> list[tuple[int, bytes]]:
        starts = min(self._total, HALF) - len(self._head), self._total - len(self._tail)
        return [
            (start, bytes(part)) for start, part in zip(starts, (self._head, self._tail), strict=True) if part
        ]

    def stored(self) -> None:
        self._head.clear()
        self._tail.clear()


class Run:
    cancelled = False  # what ctx.cancelled says
    spared = False  # if it is killed, that is not its fault
    over = False
    output: Output | None = None
    handle: Any = None  # the executor's own

    def __init__(self, job: Row, executor: Executor) -> None:
        self.job, self.executor = job, executor
        self.lease: Lease = (job["id"], job["claimed_by"], job["runs"])
        self.started = time.monotonic()
        self.took_ms = 0.0
        # Columns that changed while it ran, such as its progress, and what the store has of them.
        self.notes: Row = {}
        self.stored_notes: Row = {}


class Executor(ABC):
    """Its methods run on the service's thread."""

    offer = Offer((), None)
    size = 0
    sees_jobs = False  # whether any of its tasks needs the whole row
    dry = False  # the last claim found too little, and no hint has come since
    failures = 0

    def __init__(self, defaults: options.Layer) -> None:
        self._defaults = defaults
        self.described: dict[str, dict[str, Any]] = {}

    def describe(self, described: dict[str, dict[str, Any]], offer: Offer) -> None:
        self.described, self.offer, self.dry = described, offer, False
        self.sees_jobs = any(task["sees_job"] for task in described.values())
        self.resolve = functools.lru_cache(256)(
            lambda task, pushed: options.resolve(self._defaults, described.get(task), pushed)
        )

    @abstractmethod
    def free(self) -> list[int]:
        """The pid of each process that could take a job now. A claim records one in each job."""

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
    def closed(self) -> bool: ...

    @abstractmethod
    def abort(self, cause: str) -> None:
        """Lets go of everything, now."""

    def settled(self, job: Row) -> None:  # noqa: B027
        """Called inside the turn's transaction, before the claim, for a job that failed for good."""
