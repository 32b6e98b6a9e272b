"""Which jobs an executor can run."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, NotRequired, TypedDict

if TYPE_CHECKING:
    from runner.model.rows import PinRow


class ClaimFilter(NamedTuple):
    tasks: Collection[str] | None  # None for all, as for queues
    queues: Collection[str] | None
    batch: str | None = None  # if set, the jobs of other batches are left alone
    # These say which pinned batches it may run. Its row in the store leaves them out.
    executor: str = ""
    states: Mapping[str, str] = {}  # the fingerprints with which it may help others, by task
    skips_abandoned: bool = False
    own_pins_only: bool = False

    def may_run(self, queue: str, task: str, pins: Iterable[PinRow]) -> bool:
        """`pins` are those of the job's batch."""
        pins = [pin for pin in pins if pin["task"] == task and pin["queue"] in ("", queue)]
        if any(pin["executor"] == self.executor for pin in pins if pin["worker"]):
            return True
        return not self.own_pins_only and all(
            pin["shareable"] and pin["state"] == self.states.get(task)
            if pin["worker"]
            else not self.skips_abandoned
            for pin in pins
        )

    def covers(self, queue: str, task: str, batch: str | None) -> bool:
        return (
            (self.tasks is None or task in self.tasks)
            and (self.queues is None or queue in self.queues)
            and (self.batch is None or not batch or batch == self.batch)
        )

    def to_wire(self) -> list[Any]:
        tasks, queues = (None if names is None else sorted(names) for names in (self.tasks, self.queues))
        return [tasks, queues, self.batch]


class Source(TypedDict):
    file: str
    code: str


class Offer(TypedDict):
    """What a worker's row in the store says of one of its executors."""

    offer: list[Any]  # the fields of a `ClaimFilter`
    tasks: list[str]
    size: int
    schedules: NotRequired[list[str]]  # the names of those that its tasks declare
    sources: NotRequired[dict[str, Source]]  # by task


class Backlog(NamedTuple):
    """Counts of the jobs that a `ClaimFilter` covers."""

    left: int  # running, due, awaiting a retry, or parked on a timer or on children
    finished: int
