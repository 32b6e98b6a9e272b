"""The options of a job, declared once, and how those of the push, the task and the service combine.

To add an option, declare it in `JOB_OPTIONS`, name it in the signatures of its `calls` and in the
records, and obey it. Its check, its storage, its flag and its line on the job page follow from here.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from runner.model import units, values

# The settings that one push, task or service sets. Later layers win, field by field.
Layer = dict[str, Any]

POLICY: Layer = {"max_attempts": 3, "base_ms": 30_000, "factor": 2, "max_ms": 300_000, "jitter": False}


class JobOption(NamedTuple):
    """An option of a job, as `JOB_OPTIONS` declares it."""

    name: str  # the keyword argument
    kind: str  # name, key, integer, count, duration, size, moment or retry
    calls: tuple[str, ...]  # those that take it, among task, push, map, retry and schedule
    flag: str
    help: str
    default: Any = None
    is_setting: bool = False  # a task or a service can set it too, and it is stored in a `Layer`
    label: str | None = None  # on a job's page

    def check(self, value: Any) -> Any:
        return _CHECKS[self.kind](value, self.name)

    def show(self, value: Any) -> str:
        return _FORMATS.get(self.kind, str)(value)


_NEW_JOB = ("push", "map", "schedule")
_EVERY_CALL = ("task", *_NEW_JOB, "retry")

JOB_OPTIONS = (
    JobOption("queue", "name", _NEW_JOB, "--queue", "The queue to put it in.", default="default"),
    JobOption("priority", "integer", _NEW_JOB, "--priority", "Higher runs first.", 0, label="Priority"),
    JobOption("delay", "moment", ("push", "map"), "--delay", "Such as 10m, or 2030-01-01T03:00Z."),
    JobOption("key", "key", ("push",), "--key", "While a job in the queue holds this key, push no other."),
    JobOption("retry", "retry", ("task", *_NEW_JOB), "--retry", "A fixed delay between attempts."),
    JobOption(
        "max_attempts",
        "count",
        _EVERY_CALL,
        "--max-attempts",
        "Attempts in all, the first included.",
        is_setting=True,
    ),
    JobOption(
        "timeout_ms",
        "duration",
        _EVERY_CALL,
        "--timeout",
        "Kill an attempt after this long.",
        is_setting=True,
        label="Time limit",
    ),
    JobOption(
        "memory",
        "size",
        _EVERY_CALL,
        "--memory",
        "Kill an attempt that uses more, such as 2GB.",
        is_setting=True,
        label="Memory limit",
    ),
)
BY_NAME = {option.name: option for option in JOB_OPTIONS}
_SETTINGS = [option for option in JOB_OPTIONS if option.is_setting]
# The settings outside the retry policy. Each is a field of a job's record and of a schedule's.
LIMITS: Layer = {option.name: option.default for option in _SETTINGS if option.name not in POLICY}
_DEFAULTS: Layer = {**POLICY, **LIMITS}


def checked(given: Mapping[str, Any], name: str) -> Any:
    """The value of an option that is stored in a column of its own."""
    option = BY_NAME[name]
    value = given.get(name, option.default)
    return value if value is option.default else option.check(value)


def layer(given: Mapping[str, Any]) -> Layer:
    """The settings among a call's arguments."""
    found: Layer = checked(given, "retry") or {}
    for option in _SETTINGS:
        if (value := given.get(option.name)) is not None:
            found[option.name] = option.check(value)
    return found


def shown_options(job: object) -> list[tuple[JobOption, str]]:
    """The labelled options that are set on a job's record, each with its value as text."""
    labelled = [(option, getattr(job, option.name)) for option in JOB_OPTIONS if option.label]
    return [(option, option.show(value)) for option, value in labelled if value != option.default]


def dump(options: Layer) -> str | None:
    return values.encode(options) if options else None


def load(text: str | None) -> Layer:
    return values.decode(text) or {}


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


def _retry_fields(retry: Any, what: str) -> Layer:
    if hasattr(retry, "__dataclass_fields__"):
        retry = vars(retry)
    if isinstance(retry, Mapping):
        return {field: _policy_field(field, value) for field, value in retry.items()}
    if callable(retry):
        raise ValueError("a retry function cannot be stored; give it to @task(retry=...)")
    delay = units.duration_ms(retry, what, bare=True)
    # A cap as low as the delay would undo a higher layer's longer base_ms.
    return {"base_ms": delay, "factor": 1, "max_ms": max(delay, POLICY["max_ms"]), "jitter": False}


def _policy_field(field: str, value: Any) -> Any:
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


_CHECKS: dict[str, Callable[[Any, str], Any]] = {
    "name": lambda value, what: units.name(value, f"{what} name"),
    "key": lambda value, what: units.text(value, what, units.MAX_KEY),
    "integer": lambda value, what: units.count(value, what, -units.MAX_COUNT),
    "count": units.count,
    "duration": lambda value, what: units.duration_ms(value, what, bare=True, positive=True),
    "size": units.size_bytes,
    "moment": lambda value, what: units.moment(value, what, bare=True),
    "retry": _retry_fields,
}
_FORMATS: dict[str, Callable[[Any], str]] = {"duration": units.format_duration, "size": units.format_size}
