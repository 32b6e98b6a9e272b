"""What the executors that run tasks in the service's own process share: those tasks, and their versions."""

from __future__ import annotations

import os
from abc import ABC
from typing import NamedTuple

from runner.execution.descriptions import describe
from runner.model.claim_filter import ClaimFilter
from runner.model.rows import JobRow
from runner.model.tasks import AnyTask, TaskDescription
from runner.service.executors.inline_attempt import InlineAttempt, InlineSetup
from runner.service.runs import Executor, Run
from runner.service.supplier import PinRequest, Supply
from runner.store import ops
from runner.store.transitions import pins


class _Version(NamedTuple):
    tasks: dict[str, AnyTask]
    descriptions: dict[str, TaskDescription]


class InProcess(Executor, ABC):
    """Its tasks read live globals, so it cannot vouch for them, and never helps with another's batch."""

    def __init__(self, setup: InlineSetup, tasks: dict[str, AnyTask], queues: list[str] | None) -> None:
        super().__init__(setup.catalog.defaults)
        self._setup, self._queues = setup, queues
        self._current = _Version({}, {})
        self._older: dict[str, _Version] = {}  # by the batch that was mapped with it
        self.update(tasks)

    @property
    def tasks(self) -> dict[str, AnyTask]:
        return self._current.tasks

    def update(self, tasks: dict[str, AnyTask]) -> None:
        """Adds or replaces tasks, and takes their fingerprints anew. Batches under way keep theirs."""
        old, worker = self._current, self._setup.worker
        if any(old.tasks.get(name, task) is not task for name, task in tasks.items()):
            batches = worker.database.transact(ops.READ, lambda tx: pins.active_batches(tx, self.id))
            self._older = {batch: self._older.get(batch, old) for batch in batches}
        self._current = _Version({**old.tasks, **tasks}, {**old.descriptions, **describe(tasks)})
        self._setup.catalog.tasks.update(tasks)
        self._setup.catalog.descriptions.update(self._current.descriptions)
        self.set_tasks(self._current.descriptions, ClaimFilter(set(self.tasks), self._queues))

    def code_of(self, job: JobRow) -> str | None:
        return self._version_for(job).descriptions[job["task"]]["code"]

    def next_pids(self, count: int) -> list[int]:
        return [os.getpid()] * count

    def supply(self, task: str, queue: str, batch: str) -> Supply | None:
        if self._setup.worker.draining or not self.claim_filter.covers(queue, task, batch):
            return None
        return {"code": self.descriptions[task]["code"], "cwd": os.getcwd()}

    def pin(self, request: PinRequest) -> None:
        self._setup.worker.pin(self, request)
        self._older.pop(request["batch"], None)

    def unpin(self, batch: str) -> None:
        self._setup.worker.unpin(self, batch)

    def begin(self, batch: str) -> None:
        pass

    def _attempt_for(self, run: Run) -> InlineAttempt:
        return InlineAttempt(self._setup, self._version_for(run.job).tasks[run.job["task"]], run)

    def _version_for(self, job: JobRow) -> _Version:
        older = self._older.get(job["batch"] or "") if self._older else None
        return older if older and job["task"] in older.tasks else self._current
