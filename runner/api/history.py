"""What a job has done: its attempts, its steps and its output."""

from __future__ import annotations

import codecs
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from runner.api.selection import job_number
from runner.model import states, units
from runner.model.errors import JobNotFound
from runner.model.lazy import Lazy
from runner.model.records import JobError, job_error
from runner.model.rows import JobRow
from runner.store.ops import Store
from runner.store.queries import history
from runner.store.transitions import checkpoints


@dataclass
class Attempt:
    number: int  # counts every run, through parks and retries
    outcome: str  # running, done, failed, parked, released or cancelled
    error: JobError | None
    host: str
    pid: int | None  # may be unknown for the first half second of a run
    started_at: int
    finished_at: int | None
    cpu_ms: int | None
    peak_memory: int | None


@dataclass(eq=False, repr=False)
class Step(Lazy):
    name: str
    occurrence: int
    kind: str  # step, sleep, signal, map, or "raised" for a step whose error the handler caught
    created_at: int
    finished_at: int | None
    deadline: int | None
    value: Any


def _build(kind: Any, row: Mapping[str, Any], **converted: Any) -> Any:
    return kind(**{**{field: row[field] for field in kind.__dataclass_fields__}, **converted})


def attempts(store: Store, id: str) -> list[Attempt]:
    rows = store.run(history.attempts, job_number(id))
    if rows is None:
        raise JobNotFound(f"there is no job {units.shown(id)}")
    return [_build(Attempt, row, error=job_error(row["error"])) for row in rows]


def steps(store: Store, id: str) -> list[Step]:
    return [_step(row) for row in store.run(checkpoints.load, job_number(id))]


def _step(row: Mapping[str, Any]) -> Step:
    step: Step = _build(Step, row)
    step._load("value", row["value"])
    return step


class _Log:
    """One run's output, read from where the last read ended."""

    def __init__(self, store: Store, id: str, number: int | None) -> None:
        self._store, self._id, self._position = store, id, 0
        self._number = number if number is None else units.count(number, "attempt")
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")

    def read(self, *, final: bool = False) -> tuple[JobRow, str]:
        log = self._store.run(history.log, job_number(self._id), self._number, self._position)
        if log is None:
            raise JobNotFound(f"there is no job {units.shown(self._id)}")
        parts = []
        for chunk in log["chunks"]:
            start, data = chunk["start"], chunk["data"]
            if start > self._position:
                parts.append(f"\n[{start - self._position:,} bytes left out]\n".encode())
            parts.append(data)
            self._position = start + len(data)
        return log["job"], self._decoder.decode(b"".join(parts), final)


def text_of(store: Store, id: str, attempt: int | None) -> str:
    _, text = _Log(store, id, attempt).read(final=True)
    return text


def follow(store: Store, id: str, attempt: int | None) -> Iterator[list[str]]:
    """A source of pages, for a `Wait`."""
    job, _ = _Log(store, id, units.MAX_COUNT).read()  # no run has that number, so it reads only the job
    number = attempt or max(1, job["runs"])
    log = _Log(store, id, number)
    while True:
        job, text = log.read()
        if text:
            yield [text]
        run_is_over = job["runs"] > number or (job["runs"] == number and not job["claimed_by"])
        if job["runs"] > number and not attempt:
            number += 1
            log = _Log(store, id, number)
        elif (attempt and run_is_over) or (job["state"] in states.TERMINAL and not job["claimed_by"]):
            return
        else:
            yield []
