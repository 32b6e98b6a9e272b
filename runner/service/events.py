"""What became of each run: a line in the log, and the sums behind the charts and metrics."""

from __future__ import annotations

import logging
from bisect import bisect_left
from typing import Any

from runner.api.progress import printable
from runner.model import outcomes, states, values
from runner.model.records import job_error
from runner.model.summaries import RUN_TIME_BUCKETS_MS
from runner.model.units import format_duration
from runner.service.executors.runs import Run
from runner.store.queries import activity
from runner.store.transitions.settling import Finished
from runner.store.tx import Row, Tx

logger = logging.getLogger("runner")
_BOUNDS = (*RUN_TIME_BUCKETS_MS, 0)


def say(level: int, event: str, message: str, **fields: Any) -> None:
    """The record's `event` and `fields` attributes are for structured logs."""
    if logger.isEnabledFor(level):
        if not message.isprintable():  # a handler may write it to a terminal, or as strict UTF-8
            message = printable(message, lines=True)
        # Not logger.log, whose search of the stack would cost as much as the rest of it.
        logger.handle(
            logger.makeRecord(
                "runner", level, "", 0, message, (), None, extra={"event": event, "fields": fields}
            )
        )


def label(job: Row) -> str:
    failed_for_good = job["outcome"] == outcomes.FAILED and job["state"] in states.TERMINAL
    return str(job["state"] if failed_for_good else job["outcome"])


def announce(job: Row, took_ms: float | None) -> None:
    """`job` is a row from `settling.end_run`."""
    kind = job["outcome"]
    if kind != outcomes.FAILED and not logger.isEnabledFor(logging.INFO):
        return
    name = f"job {job['id']} ({job['task']})"
    fields = {"job": str(job["id"]), "task": job["task"], "queue": job["queue"], "attempt": job["attempts"]}
    if took_ms is not None:
        fields["run_ms"] = round(took_ms, 1)
    if kind == outcomes.FAILED and (error := job_error(job["error"])):
        site, first_line = values.decode(job["error_site"])[1], str(error).partition("\n")[0][:300]
        wait = job["run_at"] - job["updated_at"] if job["state"] == states.RETRYING else 0
        next_step = f"retrying in {format_duration(wait)}" if wait else "retrying now"
        verdict = f"ended as {job['state']}" if job["state"] in states.TERMINAL else next_step
        message = f"{name} failed attempt {job['attempts']}, {verdict}: {first_line}" + f" ({site})" * bool(
            site
        )
        say(
            logging.WARNING,
            label(job),
            message,
            **fields,
            reason=str(error.reason),
            error=printable(first_line),
        )
    elif kind == outcomes.DONE:
        say(logging.INFO, kind, f"{name} done in {format_duration(took_ms or 0)}", **fields)
    elif kind == outcomes.PARKED:
        say(logging.INFO, kind, f"{name} is waiting on {job['waiting_on']}", **fields)
    elif kind == outcomes.RELEASED:
        say(logging.INFO, kind, f"{name} was cut short and put back, with no attempt spent", **fields)
    else:
        say(logging.INFO, kind, f"{name} was cancelled; its outcome is dropped", **fields)


class Sums:
    def __init__(self) -> None:
        self.unstored: dict[tuple[Any, ...], list[float]] = {}

    def add(self, job: Row, run: Run, finished: Finished) -> None:
        bucket = _BOUNDS[bisect_left(RUN_TIME_BUCKETS_MS, run.took_ms)]
        sums = self.unstored.setdefault(
            (job["queue"], job["task"], job["batch"], label(job), bucket), [0, 0, 0, 0]
        )
        sums[0] += 1
        sums[1] += run.took_ms
        sums[2] += finished.cpu_ms or 0
        sums[3] = max(sums[3], finished.peak_memory or 0)

    def store(self, tx: Tx) -> None:
        merged: dict[tuple[Any, ...], list[float]] = {}
        minute = max(1, tx.now // activity.MINUTE)
        for (queue, task, batch, outcome, bucket), sums in self.unstored.items():
            for key in (
                (0, queue, task, "", outcome, bucket),
                (minute, queue, task, batch or "", outcome, 0),
            ):
                old = merged.get(key, [0, 0, 0, 0])
                merged[key] = [old[0] + sums[0], old[1] + sums[1], old[2] + sums[2], max(old[3], sums[3])]
        columns = (
            "minute",
            "queue",
            "task",
            "batch",
            "outcome",
            "bucket",
            "n",
            "run_ms",
            "cpu_ms",
            "peak_memory",
        )
        rows = [dict(zip(columns, (*key, *map(round, merged[key])), strict=True)) for key in sorted(merged)]
        activity.record(tx, rows)
