"""Batches: many jobs of one task, submitted, awaited and read back in constant memory."""

from __future__ import annotations

import itertools
import os
from array import array
from collections.abc import Iterable, Iterator
from typing import Any

from runner.api import selection
from runner.api.matching import Unmatched
from runner.api.progress import Progress
from runner.api.waiting import Wait, first_answer
from runner.model import states, units, values
from runner.model.errors import BatchNotFound, JobNotFound
from runner.model.records import JobFailed, JobRecord, QueueStats, job_record, queue_stats
from runner.model.rows import JobRow, NewJob
from runner.service.backends.base import Backend
from runner.store.queries import batches, lookups, tallies
from runner.store.transitions import pushing

# One transaction's worth: about 15 ms of the write lock.
_CHUNK, _CHUNK_BYTES = 5000, 4 << 20
_PAGE = 1000


class _Ids:
    """Ids in order, kept as runs of consecutive numbers."""

    def __init__(self) -> None:
        self._edges = array("q")

    def extend(self, ids: Iterable[int]) -> None:
        edges = self._edges
        for each in ids:
            if edges and edges[-1] == each:
                edges[-1] = each + 1
            else:
                edges.extend((each, each + 1))

    def __iter__(self) -> Iterator[int]:
        edges = iter(self._edges)
        return itertools.chain.from_iterable(map(range, edges, edges))


class Batch:
    """From `Jobs.map` or `Jobs.batch`.

    `results` and `records` of the batch that `map` returns follow that call's inputs, so they line
    up with them. Everything else is about the whole batch.
    """

    def __init__(
        self, backend: Backend, name: str, task: str, ids: _Ids | None = None, added: int = 0
    ) -> None:
        self._backend, self._store, self._ids = backend, backend.store, ids
        self.name, self.task = name, task
        self.added = added  # jobs that the call to `map` pushed

    def __repr__(self) -> str:
        return f"<batch {self.name} of {self.task}>"

    def stats(self) -> QueueStats:
        return queue_stats(self._store.run(tallies.count, {"batch": self.name}))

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

    def retry(self) -> int:
        """Retries the jobs that did not succeed, and returns how many."""
        return selection.retry_all(self._store, {"batch": self.name}, {})

    def _wait(self, bar: Progress, timeout_ms: units.Milliseconds | None) -> Wait[QueueStats]:
        def look() -> QueueStats | None:
            stats = self.stats()
            bar.update(stats.finished, stats.total, stats.failed)
            return None if stats.active else stats

        return Wait(self._backend, first_answer(look), timeout_ms, f"batch {self.name}")

    def _members(self) -> Iterator[int]:
        after, unseen = 0, self.stats().total
        while ids := self._store.run(lookups.ids_after, {"batch": self.name}, after, _CHUNK):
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
    if row is None:
        raise BatchNotFound(f"there is no batch {name!r}")
    return Batch(backend, name, row["task"])


def submit(backend: Backend, job: NewJob, inputs: Iterable[Any], name: str | None) -> Batch:
    name = f"{job['task'][:200]}-{os.urandom(5).hex()}" if name is None else units.name(name, "batch name")
    job = {**job, "batch": name}
    ids = _Ids()
    batch, unmatched = Batch(backend, name, job["task"], ids), Unmatched(backend.store, name)
    try:
        if existing := backend.store.run(batches.find, name):
            pushing.check_task(existing, job)
        for texts in _chunks(inputs):
            found = unmatched.match(texts)
            while missing := [text for text, each in zip(texts, found, strict=True) if each is None]:
                filling: Iterator[int | None]
                if new := backend.store.run(pushing.extend_batch, job, missing, unmatched.last_id):
                    batch.added, unmatched.last_id, filling = batch.added + len(new), new[-1], iter(new)
                else:  # another process is mapping into this batch too
                    unmatched.exhausted = False
                    filling = iter(unmatched.match(missing))
                found = [each or next(filling) for each in found]
            ids.extend(found)  # type: ignore[arg-type]
        if not (existing or batch.added):
            backend.store.run(pushing.extend_batch, job, [], 0)
    except BaseException as error:
        if batch.added:
            error.add_note(
                f"{batch.added:,} jobs were added to batch {name!r} first; map into it again to resume."
            )
        raise
    finally:
        unmatched.close()
    return batch


def _chunks(inputs: Iterable[Any]) -> Iterator[list[str]]:
    chunk: list[str] = []
    size = count = 0
    for each in inputs:
        try:
            text = values.encode(each, "input")
        except ValueError as error:
            raise type(error)(f"item {count + len(chunk) + 1:,}: {error}") from None
        chunk.append(text)
        size += len(text)
        if len(chunk) == _CHUNK or size > _CHUNK_BYTES:
            yield chunk
            chunk, size, count = [], 0, count + len(chunk)
    if chunk:
        yield chunk
