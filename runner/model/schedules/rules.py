"""Schedules as users declare them and read them back."""

from __future__ import annotations

import zlib
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

from runner.model import options, units, values
from runner.model.schedules import cron as grammar
from runner.model.schedules.calendar import EVERY, Cadence, zone


@dataclass(frozen=True)
class Cron:
    """One rule for `@task(cron=[...])`. The options are those of `Jobs.schedule`."""

    expression: str
    _: KW_ONLY
    timezone: str = "UTC"
    input: Any = None
    queue: str = "default"
    overlap: str = "skip"
    catchup: str = "skip"
    retry: options.Retry | None = None
    max_attempts: int | None = None
    priority: int = 0
    timeout_ms: units.Milliseconds | None = None
    enabled: bool = True

    def __post_init__(self) -> None:
        _stored(self, "task")


@dataclass
class ScheduleRecord:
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


def rule(
    name: str, task: str, input: Any, *, cron: str | None, every: Any, timezone: str, queue: str, **rest: Any
) -> dict[str, Any]:
    """A checked row for the schedules table."""
    if (cron is None) == (every is None):
        raise ValueError(
            f"a schedule needs exactly one of cron and every, and has {'both' if cron else 'neither'}"
        )
    if cron is not None:
        spec = grammar.parse(cron).text
    else:
        spec = EVERY + units.exact_duration(units.duration_ms(every, "every", positive=True))
    if timezone == "local":
        import tzlocal

        timezone = tzlocal.get_localzone_name() or "UTC"
    zone(timezone)
    return {
        "name": units.name(name, "schedule name"),
        "task": task,
        "input": values.encode(input, "input"),
        "queue": units.name(queue, "queue name"),
        "spec": spec,
        "timezone": timezone,
        "enabled": int(bool(rest["enabled"])),
        "overlap": units.choice(rest["overlap"], "overlap", ("skip", "allow")),
        "catchup": units.choice(rest["catchup"], "catchup", ("skip", "one")),
        "priority": units.count(rest["priority"], "priority", -units.MAX_COUNT),
        "options": options.dump(options.layer(rest["retry"], rest["max_attempts"], rest["timeout_ms"])),
        "declared_by": None,
    }


def declared_on(task: str, given: str | Cron | Sequence[str | Cron]) -> list[dict[str, Any]]:
    listed = given if isinstance(given, list | tuple) else [given]
    return [_stored(each if isinstance(each, Cron) else Cron(each), task) for each in listed]  # type: ignore[arg-type]


def _stored(declared: Cron, task: str) -> dict[str, Any]:
    settings = {key: value for key, value in vars(declared).items() if key != "expression"}
    row = rule(task, task, cron=declared.expression, every=None, **settings)
    # Named by what it does, so that reordering a task's rules loses no run.
    identity = repr([task, row["spec"], row["timezone"], row["queue"], values.canonical(row["input"])])
    return {**row, "name": f"{task[:240]}@{zlib.crc32(identity.encode()):08x}", "declared_by": task}


def schedule_record(row: dict[str, Any]) -> ScheduleRecord:
    given = values.decode(row["options"]) or {}
    same = ("task", "queue", "spec", "timezone", "overlap", "catchup", "priority")
    return ScheduleRecord(
        id=row["name"],
        input=values.decode(row["input"]),
        enabled=bool(row["enabled"]),
        retry={field: given[field] for field in options.POLICY if field in given} or None,
        timeout_ms=given.get("timeout_ms"),
        last_job_id=row["last_job_id"] and str(row["last_job_id"]),
        **{key: row[key] for key in (*same, "next_run_at", "last_run_at", "created_at", "updated_at")},
    )
