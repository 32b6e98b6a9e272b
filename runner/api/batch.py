"""Batches: many jobs of one task, submitted, awaited and read back in constant memory."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import Any, Protocol

from runner.api import selection
from runner.api.ids import Ids
from runner.api.progress import Progress
from runner.api.waiting import Wait, first_answer
from runner.model import states, units, values
from runner.model.errors import BatchNotFound, JobNotFound
from runner.model.records import JobFailed, JobRecord, QueueStats, job_record, queue_stats
from runner.model.rows import JobFilter, JobRow
from runner.service.backends.base import Backend
from runner.store.queries import batches, lookups, tallies

_CHUNK = 5000
_PAGE = 1000


class Origin(Protocol):
    """The code that the caller of `map` supplied."""

    def pin_again(self) -> None: ...
    def check(self, jobs: list[JobRow]) -> None:
        """Raises `Conflict` if other code made one of these results."""


class Batch:
    """From `Jobs.map` or `Jobs.batch`.

    `results` and `records` of the batch that `map` returns follow that call's inputs, so they line
    up with them. Everything else is about the whole batch. `cancel` and `retry` reach children too.
    """

    def __init__(
        self, backend: Backend, name: str, task: str, ids: Ids | None = None, origin: Origin | None = None
    ) -> None:
        self._backend, self._store, self._ids = backend, backend.store, ids
        self.name, self.task = name, task
        self._origin, self._members_filter = origin, JobFilter(batch=name, members_only=True)
        self.added = 0  # jobs that the call to `map` pushed

    def __repr__(self) -> str:
        return f"<batch {self.name} of {self.task}>"

    def stats(self) -> QueueStats:
        return queue_stats(self._store.run(tallies.count, self._members_filter))

    def wait(self, *, timeout_ms: units.Milliseconds | None = None, progress: bool = False) -> QueueStats:
        """Returns once every job is terminal. `progress` shows a bar on stderr."""
        with Progress(self.name, enabled=progress) as bar:
            (stats,) = self._wait(bar, timeout_ms)
        return stats

    def results(self) -> Iterator[Any]:
        """The values in input order, waiting for each. Raises `JobFailed` at a job that did not succeed."""
        return iter(Wait(self._backend, self._results()))

    def records(self, *, wait: bool = True) -> Iterator[JobRecord]:
        """The jobs in input order, each once it is terminal or, without `wait`, as it is now."""
        return iter(Wait(self._backend, self._records(wait)))

    def as_completed(self) -> Iterator[JobRecord]:
        """Every job, as it becomes terminal."""
        return iter(Wait(self._backend, self._as_completed()))

    def cancel(self, *, kill: bool = False) -> int:
        return selection.cancel_all(self._store, {"batch": self.name}, bool(kill))

    def retry(self, *, redo: bool = False) -> int:
        """Retries the jobs and children that did not succeed, and returns how many. `redo` reruns all."""
        if self._origin:
            self._origin.pin_again()
        return selection.retry_all(self._store, {"batch": self.name}, {}, redo)

    def _wait(self, bar: Progress, timeout_ms: units.Milliseconds | None) -> Wait[QueueStats]:
        def look() -> QueueStats | None:
            stats = self.stats()
            bar.update(stats.finished, stats.total, stats.failed)
            return None if stats.active else stats

        return Wait(self._backend, first_answer(look), timeout_ms, f"batch {self.name}")

    def _members(self) -> Iterator[int]:
        after, unseen = 0, self.stats().total
        while ids := self._store.run(lookups.ids_after, self._members_filter, after, _CHUNK):
            yield from ids
            after, unseen = ids[-1], unseen - len(ids)
        if unseen > 0:
            raise JobNotFound(f"{unseen:,} jobs of batch {self.name!r} were pruned while it was being read")

    # The generators below are sources of pages, for a `Wait`.

    def _in_order(self, what: str, wait: bool) -> Iterator[list[JobRow]]:
        source = iter(self._members() if self._ids is None else self._ids)
        ids: list[int] = []
        window = _PAGE
        while ids := ids + list(itertools.islice(source, _PAGE - len(ids))):
            rows = self._store.run(lookups.page, ids[:window], what)
            if rows[0] is None:
                raise JobNotFound(f"job {ids[0]} of batch {self.name!r} has been pruned")
            ready: list[Any] = list(
                itertools.takewhile(lambda row: row and (not wait or row["state"] in states.TERMINAL), rows)
            )
            if self._origin:
                self._origin.check(ready)
            yield ready
            ids, window = ids[len(ready) :], 4 * len(ready) + 8  # no long reads of jobs that have not run

    def _records(self, wait: bool) -> Iterator[list[JobRecord]]:
        return ([job_record(row) for row in rows] for rows in self._in_order("all", wait))

    def _results(self) -> Iterator[list[Any]]:
        for rows in self._in_order("results", True):
            done = list(itertools.takewhile(lambda row: row["state"] == states.DONE, rows))
            yield [values.decode(row["result"]) for row in done]
            if len(done) < len(rows):
                if failed := self._store.run(lookups.get, rows[len(done)]["id"]):
                    raise JobFailed(job_record(failed))
                raise JobNotFound(f"a job of batch {self.name!r} has been pruned")

    def _as_completed(self) -> Iterator[list[JobRecord]]:
        unseen = self._members()
        passed: list[int] = []  # active when last seen; few, since jobs end roughly in order
        count = 0
        while True:
            stats, before = self.stats(), count
            source, passed = itertools.chain(earlier := iter(passed), unseen), []
            while (count < stats.finished or not stats.active) and (
                ids := list(itertools.islice(source, _PAGE))
            ):
                rows = [row for row in self._store.run(lookups.page, ids, "states") if row]
                passed += [row["id"] for row in rows if row["state"] not in states.TERMINAL]
                ended = [row["id"] for row in rows if row["state"] in states.TERMINAL]
                count += len(ended)
                while ended:
                    page = self._store.run(lookups.page, ended, "all")
                    ended = ended[len(page) :]
                    yield sorted(
                        (job_record(row) for row in page if row), key=lambda job: job.finished_at or 0
                    )
            passed += earlier
            if not (stats.active or passed):
                return
            if count == before:
                yield []


def find(backend: Backend, name: str) -> Batch:
    row = backend.store.run(batches.find, name := units.name(name, "batch name"))
    if row is None or row["pruning"]:
        raise BatchNotFound(f"there is no batch {name!r}")
    return Batch(backend, name, row["task"])
