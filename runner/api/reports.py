"""Read-only views of a store, for the terminal, the dashboard and metrics alike."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, TypeVar, Unpack

from runner.api.selection import Filters, filters_of
from runner.api.waiting import Wait
from runner.model import states, units, values
from runner.model.claim_filter import ClaimFilter
from runner.model.name_clashes import name_clashes
from runner.model.records import JobRecord, Reason, job_error, job_record, queue_stats
from runner.model.summaries import (
    MINUTE_MS,
    Activity,
    BatchSummary,
    ErrorGroup,
    Overview,
    QueueSummary,
    RunningJob,
    RunTotal,
    WorkerSummary,
)
from runner.store.queries import activity, lookups, overview

if TYPE_CHECKING:
    from runner.api.history import Step
    from runner.model.rows import BatchRow, JobRow, Tally, WorkerRow
    from runner.service.backends.base import Backend

T = TypeVar("T")
_LARGE = '"(large)"'
_FAILURES = ("failed", states.DEAD, states.ERROR)


def _grouped(rows: list[T], key: Callable[[T], str | None]) -> defaultdict[str | None, list[T]]:
    groups: defaultdict[str | None, list[T]] = defaultdict(list)
    for row in rows:
        groups[key(row)].append(row)
    return groups


class Reports:
    def __init__(self, backend: Backend) -> None:
        self._backend, self._store = backend, backend.store

    def overview(self, *, batches: int = 20) -> Overview:
        """One snapshot of the store, with the unfinished and then the newest `batches`."""
        found = self._store.run(overview.everything, units.count(batches, "batches", 0))
        counts, running = found["counts"], _grouped(found["running"], lambda job: job["claimed_by"])
        by_queue, by_batch = (
            _grouped(counts, lambda row: row["queue"]),
            _grouped(counts, lambda row: row["batch"]),
        )
        pace = _pace(found)
        filters = [ClaimFilter(*each["offer"]) for row in found["workers"] for each in overview.offers(row)]
        unserved: dict[str, int] = {}
        for row in counts:
            if states.STATUS[row["state"]] == "pending" and not any(
                each.covers(row["queue"], row["task"], row["batch"]) for each in filters
            ):
                unserved[row["task"]] = unserved.get(row["task"], 0) + row["n"]
        return Overview(
            now=found["now"],
            store=self._backend.name,
            size=found["size"],
            stats=queue_stats(counts),
            queues=[
                QueueSummary(name, name in found["paused"], queue_stats(by_queue.get(name, [])))
                for name in sorted({*(row["queue"] for row in counts), *found["paused"]})
            ],
            batches=[
                _batch(row, by_batch.get(row["name"], []), pace.get(row["name"])) for row in found["batches"]
            ],
            batch_count=found["batch_count"],
            workers=[_worker(row, running.get(row["name"], [])) for row in found["workers"]],
            unserved=dict(sorted(unserved.items())),
            name_clashes=name_clashes(each for row in found["workers"] for each in overview.offers(row)),
        )

    def workers(self) -> list[WorkerSummary]:
        """The live workers, without their running jobs."""
        return [_worker(row, []) for row in self._store.run(overview.workers)]

    def listing(self, *, limit: int = 100, offset: int = 0, **filters: Unpack[Filters]) -> list[JobRecord]:
        """As `Jobs.list`, but an input or result of more than 1,500 bytes reads as "(large)"."""
        window = units.count(limit, "limit"), units.count(offset, "offset", 0)
        rows = self._store.run(lookups.newest, filters_of(filters), *window, False)
        return [
            job_record(
                {
                    **row,
                    "input": row["input"] or _LARGE,
                    "result": _LARGE if row["result"] == "" else row["result"],
                }
            )
            for row in rows
        ]

    def errors(
        self, *, queue: str | None = None, task: str | None = None, batch: str | None = None, limit: int = 100
    ) -> list[ErrorGroup]:
        """Jobs that failed for good or await a retry, grouped by type and line, commonest first."""
        filters = filters_of({"queue": queue, "task": task, "batch": batch})
        groups = []
        for row in self._store.run(lookups.errors, filters, units.count(limit, "limit")):
            (kind, site), error = values.decode(row["error_site"]), job_error(row["error"])
            message, example = error.message if error else "", str(row["example"])
            retrying = row["n"] - row["final"]
            groups.append(
                ErrorGroup(
                    row["task"], Reason(row["reason"]), kind, site, row["n"], retrying, example, message
                )
            )
        return groups

    def steps(self, id: str) -> list[Step]:
        """The stored calls of a durable job, in order."""
        from runner.api import history

        return history.steps(self._store, id)

    def follow(self, id: str, attempt: int | None = None) -> Iterator[str]:
        """A job's output as it is written, through its retries, until it ends."""
        return iter(self._follow(id, attempt))

    def _follow(self, id: str, attempt: int | None) -> Wait[str]:
        from runner.api import history

        return Wait(self._backend, history.follow(self._store, id, attempt))

    def activity(self, *, minutes: int = 60, step: int = 1) -> list[Activity]:
        """The runs that ended in each `step` minutes, oldest first. Two days are kept."""
        minutes, step = units.count(minutes, "minutes"), units.count(step, "step")
        recent = self._store.run(activity.recent, minutes // step * step, step)
        first = recent["first_minute"]
        points = [Activity((first + n * step) * MINUTE_MS) for n in range(minutes // step)]
        for row in recent["sums"]:
            if (n := (row["minute"] - first) // step) < len(points):
                point = points[n]
                point.runs += row["n"]
                if row["outcome"] == states.DONE:
                    point.done += row["n"]
                elif row["outcome"] in _FAILURES:
                    point.failed += row["n"]
                point.run_ms += row["run_ms"]
                point.cpu_ms += row["cpu_ms"]
                point.peak_memory = max(point.peak_memory, row["peak_memory"])
        return points

    def totals(self) -> list[RunTotal]:
        """Every run that workers have reported, by queue, task, outcome and run time. Never decreases."""
        return [
            RunTotal(
                row["queue"],
                row["task"],
                row["outcome"],
                row["bucket"] or None,
                row["n"],
                row["run_ms"],
                row["cpu_ms"],
            )
            for row in self._store.run(activity.totals)
        ]


def _pace(found: overview.Snapshot) -> dict[str, float]:
    """Slot time for each run that ended, by batch. Runs under way add their time, so a stall shows."""
    running = _grouped(found["running"], lambda job: job["batch"])
    pace = {}
    for row in found["pace"]:
        so_far = sum(max(0, found["now"] - job["started_at"]) for job in running.get(row["batch"], []))
        pace[row["batch"]] = (row["run_ms"] + so_far) / row["n"]
    return pace


def _batch(row: BatchRow, counts: list[Tally], run_ms: float | None) -> BatchSummary:
    stats = queue_stats(counts)
    left = int(run_ms * stats.active / stats.running) if run_ms is not None and stats.running else None
    return BatchSummary(
        row["name"],
        row["task"],
        row["created_at"],
        stats,
        sum(each["n"] for each in counts if each["child"]),
        left,
    )


def _worker(row: WorkerRow, running: list[JobRow]) -> WorkerSummary:
    offers = overview.offers(row)
    queues = [ClaimFilter(*each["offer"]).queues for each in offers]
    return WorkerSummary(
        id=row["name"],
        host=row["host"],
        pid=row["pid"],
        started_at=row["started_at"],
        seen_at=row["seen_at"],
        size=sum(each["size"] for each in offers),
        tasks=sorted({task for each in offers for task in each["tasks"]}),
        queues=None if None in queues else sorted({name for names in queues for name in names or ()}),
        running=[
            RunningJob(
                str(job["id"]),
                job["task"],
                job["queue"],
                job["batch"],
                job["attempts"],
                job["pid"],
                job["started_at"],
                values.decode(job["progress"]),
            )
            for job in running
        ],
    )
