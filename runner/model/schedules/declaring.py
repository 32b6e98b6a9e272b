"""Schedules as users declare them and read them back."""

from __future__ import annotations

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

from runner.model import options, units, values
from runner.model.lazy import Lazy
from runner.model.records import Retry
from runner.model.rows import NewSchedule, ScheduleRow
from runner.model.schedules import cron as grammar
from runner.model.schedules import local_zone
from runner.model.schedules.calendar import EVERY, Cadence, zone


@dataclass(frozen=True)
class Cron:
    """One schedule for `@task(cron=[...])`. The options are those of `Jobs.schedule`."""

    expression: str
    _: KW_ONLY
    timezone: str = "UTC"
    input: Any = None
    queue: str = "default"
    overlap: str = "skip"
    catchup: str = "skip"
    retry: Retry | None = None
    max_attempts: int | None = None
    priority: int = 0
    timeout_ms: units.Milliseconds | None = None
    memory: units.Size | None = None
    enabled: bool = True

    def __post_init__(self) -> None:
        _declared(self, "task")


@dataclass(eq=False, repr=False)
class ScheduleRecord(Lazy):
    id: str
    task: str
    input: Any
    queue: str
    spec: str
    timezone: str
    enabled: bool
    overlap: str
    catchup: str
    retry: dict[str, Any] | None
    priority: int
    timeout_ms: int | None
    memory: int | None
    next_run_at: int | None
    last_run_at: int | None
    last_job_id: str | None
    created_at: int
    updated_at: int

    def upcoming(self, count: int) -> list[int]:
        """Its next fire times, from `next_run_at` on."""
        cadence, times = Cadence(self.spec, self.timezone), [self.next_run_at] if self.next_run_at else []
        while 0 < len(times) < count:
            times.append(cadence.after(times[-1]))
        return times[:count]


def new_schedule(name: str, task: str, given: Mapping[str, Any]) -> NewSchedule:
    """`given` has the other arguments of `Jobs.schedule`."""
    cron, every, timezone = given["cron"], given["every"], given["timezone"]
    if (cron is None) == (every is None):
        raise ValueError(
            f"a schedule needs exactly one of cron and every, and has {'both' if cron else 'neither'}"
        )
    if cron is not None:
        spec = grammar.parse(cron).text
    else:
        spec = EVERY + units.exact_duration(units.duration_ms(every, "every", positive=True))
    if timezone == "local":
        timezone = local_zone.name()
    zone(timezone)
    return {
        "name": units.name(name, "schedule name"),
        "task": task,
        "input": values.encode(given["input"], "input"),
        "queue": options.checked(given, "queue"),
        "spec": spec,
        "timezone": timezone,
        "enabled": int(bool(given["enabled"])),
        "overlap": units.choice(given["overlap"], "overlap", ("skip", "allow")),
        "catchup": units.choice(given["catchup"], "catchup", ("skip", "one")),
        "priority": options.checked(given, "priority"),
        "options": options.dump(options.layer(given)),
        "declared_by": None,
    }


def declared_on(task: str, given: str | Cron | Sequence[str | Cron]) -> list[NewSchedule]:
    listed = given if isinstance(given, list | tuple) else [given]
    return [_declared(each if isinstance(each, Cron) else Cron(each), task) for each in listed]  # type: ignore[arg-type]


def _declared(cron: Cron, task: str) -> NewSchedule:
    row = new_schedule(task, task, {**vars(cron), "cron": cron.expression, "every": None})
    # Named by what it does, so that reordering a task's schedules loses no run.
    identity = repr([task, row["spec"], row["timezone"], row["queue"], values.canonical(row["input"])])
    return {**row, "name": f"{task[:240]}@{zlib.crc32(identity.encode()):08x}", "declared_by": task}


def schedule_record(row: ScheduleRow) -> ScheduleRecord:
    given = options.load(row["options"])
    limits: dict[str, Any] = {name: given.get(name) for name in options.LIMITS}
    record = ScheduleRecord(
        id=row["name"],
        task=row["task"],
        input=None,
        queue=row["queue"],
        spec=row["spec"],
        timezone=row["timezone"],
        enabled=bool(row["enabled"]),
        overlap=row["overlap"],
        catchup=row["catchup"],
        retry={field: given[field] for field in options.POLICY if field in given} or None,
        priority=row["priority"],
        next_run_at=row["next_run_at"],
        last_run_at=row["last_run_at"],
        last_job_id=None if row["last_job_id"] is None else str(row["last_job_id"]),
        created_at=row["created_at"],
        updated_at=row["updated_at"],
        **limits,
    )
    record._load("input", row["input"])
    return record
