"""The options of a job, and how those of the push, the task and the service combine.

Each layer is a flat dict holding only what it sets. Later layers win, field by field.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, TypeAlias, TypedDict

from runner.model import units, values

if TYPE_CHECKING:
    from datetime import datetime, timedelta

    from runner.model.records import JobRecord, RetryPolicy

Retry: TypeAlias = "RetryPolicy | Mapping[str, Any] | int | str | timedelta"
RetryFunction: TypeAlias = "Callable[[Any, JobRecord, int], int | str | timedelta | datetime]"
Layer = dict[str, Any]

POLICY: Layer = {"max_attempts": 3, "base_ms": 30_000, "factor": 2, "max_ms": 300_000, "jitter": False}
_DEFAULTS: Layer = {**POLICY, "timeout_ms": None, "memory": None}


class MapOptions(TypedDict, total=False):
    """The options of `push`, less `key`."""

    queue: str
    delay: units.Milliseconds | datetime | None
    priority: int
    retry: Retry | None
    max_attempts: int | None
    timeout_ms: units.Milliseconds | None
    memory: units.Size | None


def policy_field(field: str, value: Any) -> Any:
    if field == "max_attempts":
        return units.count(value, field)
    if field in ("base_ms", "max_ms"):
        return units.duration_ms(value, field, bare=True)
    if field == "factor":
        if isinstance(value, bool) or not isinstance(value, int | float) or not 0 < value < float("inf"):
            raise ValueError(f"factor must be a positive number, not {units.shown(value)}")
        return value if type(value) is int else float(value)
    if field == "jitter":
        if not isinstance(value, bool):
            raise ValueError(f"jitter must be True or False, not {units.shown(value)}")
        return value
    raise ValueError(f"retry has no field {units.shown(field)}; it has {', '.join(POLICY)}")


def layer(retry: Any = None, max_attempts: Any = None, timeout_ms: Any = None, memory: Any = None) -> Layer:
    found: Layer = {}
    if retry is not None:
        if hasattr(retry, "__dataclass_fields__"):
            retry = vars(retry)
        if isinstance(retry, Mapping):
            found = {field: policy_field(field, value) for field, value in retry.items()}
        elif callable(retry):
            raise ValueError("a retry function cannot be stored; give it to @task(retry=...)")
        else:
            delay = units.duration_ms(retry, "retry", bare=True)
            # The cap is loose, or it would undo a higher layer's longer base_ms.
            found = {"base_ms": delay, "factor": 1, "max_ms": max(delay, POLICY["max_ms"]), "jitter": False}
    if max_attempts is not None:
        found["max_attempts"] = units.count(max_attempts, "max_attempts")
    if timeout_ms is not None:
        found["timeout_ms"] = units.duration_ms(timeout_ms, "timeout_ms", bare=True, positive=True)
    if memory is not None:
        found["memory"] = units.size_bytes(memory, "memory")
    return found


def dump(options: Layer) -> str | None:
    return values.encode(options) if options else None


def combine(*layers: Layer) -> str | None:
    """The text of a job's `settings` column: whatever differs from the defaults."""
    merged = {field: value for each in layers for field, value in each.items()}
    return dump({field: value for field, value in merged.items() if value != _DEFAULTS[field]})


def settings(text: str | None) -> Layer:
    return {**_DEFAULTS, **values.decode(text)} if text else _DEFAULTS


def backoff_ms(policy: Layer, attempt: int) -> int:
    try:
        delay = min(policy["base_ms"] * float(policy["factor"]) ** (attempt - 1), policy["max_ms"])
    except OverflowError:
        delay = policy["max_ms"] if policy["base_ms"] else 0
    if policy["jitter"]:
        import random

        delay = random.SystemRandom().uniform(0, delay)
    return int(delay)


def resolve(
    defaults: Layer, task: dict[str, Any] | None, pushed: str | None
) -> tuple[str | None, int | None]:
    """A job's `settings` and `durable` columns. `task` is from `Task.describe`, if it is known."""
    own, durable = (task["options"], 1 if task["durable"] else None) if task else ({}, None)
    if not (defaults or own or pushed):
        return None, durable
    return combine(defaults, own, values.decode(pushed) or {}), durable
