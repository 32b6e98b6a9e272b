"""Printing. All that came from a user or a job passes through `printable`."""

from __future__ import annotations

import json
import shlex
import sys
import time
from collections.abc import Iterable, Sequence
from typing import Any

import runner


def out(line: str = "") -> None:
    sys.stdout.write(runner.printable(line, lines=True) + "\n")


def say(line: str) -> None:
    """Writes to stderr, so that stdout holds only results."""
    sys.stderr.write(runner.printable(line) + "\n")


def emit(*records: Any) -> None:
    for record in records:
        sys.stdout.write(runner.to_json(record).replace("\x7f", "\\u007f") + "\n")


def clip(text: str, width: int) -> str:
    text = runner.printable(text[: width + 1])
    return text if len(text) <= width else text[: width - 1] + "…"


def preview(record: runner.JobRecord | runner.Step, field: str, width: int = 60) -> str:
    value = runner.plain_view(record, field)
    return clip(
        json.dumps(value[: width + 1] if isinstance(value, str | list) else value, ensure_ascii=False), width
    )


def table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> list[str]:
    """Aligned lines. Columns of numbers are set to the right."""
    rows = list(rows)
    numeric = [any(type(row[column]) is int for row in rows) for column in range(len(header))]
    cells = [
        list(header),
        *(
            [f"{c:,}" if type(c) is int else runner.printable(str("-" if c is None else c)) for c in row]
            for row in rows
        ),
    ]
    widths = [max(len(row[column]) for row in cells) for column in range(len(header))]
    return [
        "  ".join(
            c.rjust(w) if right else c.ljust(w) for c, w, right in zip(row, widths, numeric, strict=True)
        ).rstrip()
        for row in cells
    ]


def when(ms: int | None) -> str:
    return "-" if ms is None else time.strftime("%Y-%m-%d %H:%M:%S %Z", time.localtime(ms / 1000))


def span(ms: float | None) -> str:
    return "-" if ms is None else runner.format_duration(max(ms, 0))


def ago(ms: int | None) -> str:
    return "-" if ms is None else runner.format_relative(ms, time.time_ns() // 1_000_000)


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def queue_label(queue: runner.QueueSummary) -> str:
    return f"{queue.name} (paused)" if queue.paused else queue.name


def unserved(view: runner.Overview) -> list[str]:
    return [
        f"no live worker has the task {runner.printable(task)} for {plural(count, 'pending job')}"
        for task, count in view.unserved.items()
    ]


def describe_failure(job: runner.JobRecord) -> str:
    """One line on a job that did not succeed."""
    cause = f": {clip(str(job.error).partition(chr(10))[0], 200)}" if job.error else ""
    return f"job {job.id} ({job.task} {preview(job, 'input', 120)}) is {job.status}{cause}"


def outcome(job: runner.JobRecord, as_json: bool) -> int:
    """Prints a terminal job's result, and returns the exit status."""
    if as_json or job.status == "done":
        emit(job if as_json else runner.plain_view(job, "result"))
    if job.status != "done":
        say(describe_failure(job))
    return int(job.status != "done")


def results(batch: runner.Batch, *, as_json: bool = False, wait: bool = False) -> int:
    """Prints a line for each job, in order, and returns the exit status."""
    failed = unfinished = 0
    for job in batch.records(wait=wait):
        try:
            emit(job if as_json else runner.plain_view(job, "result"))
        except BrokenPipeError:  # the reader has gone, but the status must still be true
            stats = batch.stats()
            return int(stats.done < stats.total)
        if not job.status.terminal:
            unfinished += 1
        elif job.status != "done":
            failed += 1
            say(describe_failure(job))
    if failed or unfinished:
        name = shlex.quote(batch.name)
        if failed:
            see = f"`runner errors --batch {name}` says why, and " if batch.stats().failed else ""
            say(f"{failed:,} did not succeed; {see}`runner retry --batch {name}` puts them back")
        if unfinished:
            printed = "" if as_json else ", and printed null"
            say(f"{plural(unfinished, 'job')} of batch {name} had not finished{printed}")
    return int(bool(failed or unfinished))
