"""Which jobs an executor can run."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any, NamedTuple, TypedDict


class ClaimFilter(NamedTuple):
    tasks: Collection[str] | None  # None for all, as for queues
    queues: Collection[str] | None
    batch: str | None = None  # if set, the jobs of other batches are left alone

    def covers(self, queue: str, task: str, batch: str | None) -> bool:
        return (
            (self.tasks is None or task in self.tasks)
            and (self.queues is None or queue in self.queues)
            and (self.batch is None or not batch or batch == self.batch)
        )

    def to_wire(self) -> list[Any]:
        tasks, queues = (None if names is None else sorted(names) for names in (self.tasks, self.queues))
        return [tasks, queues, self.batch]


class Offer(TypedDict):
    """What a worker's row in the store says of one of its executors."""

    offer: list[Any]  # the fields of a `ClaimFilter`
    tasks: list[str]
    size: int


class Backlog(NamedTuple):
    """Counts of the jobs that a `ClaimFilter` covers."""

    left: int  # running, due, awaiting a retry, or parked on a timer or on children
    finished: int
