"""How a run ended."""

from typing import Any, NamedTuple, TypedDict

from runner.model.units import Moment
from runner.model.values import Encoded

# A run's outcome as its history names it.
DONE, FAILED, PARKED, RELEASED, CANCELLED = "done", "failed", "parked", "released", "cancelled"
# Retry modes. The last two make the job terminal, in the state of that name.
BACK_OFF, AT_ONCE, END_AS_DEAD, END_AS_ERROR = "back off", "at once", "dead", "error"


class Done(NamedTuple):
    result: Encoded
    files: str | None = None  # those that the input named, as the attempt left them


class Failed(NamedTuple):
    reason: str
    type: str
    message: str
    stack: str
    site: str  # such as "ingest.py:22"
    retry_mode: str
    delay: Moment | None  # from the task's retry function


class Awaited(TypedDict):
    """A call that a job is parked on."""

    kind: str  # sleep, signal or map
    name: str
    deadline: int | None
    first_child: int  # the span of a map's ids
    last_child: int


class Parked(NamedTuple):
    awaited: list[Awaited]  # the first of them to end wakes the job


class Released(NamedTuple):
    """Cut short through no fault of its own, so the attempt is refunded."""

    had_raised: bool = False


Outcome = Done | Failed | Parked | Released
NAMES: dict[type[Outcome], str] = {Done: DONE, Failed: FAILED, Parked: PARKED, Released: RELEASED}
_TYPES = {name: kind for kind, name in NAMES.items()}


def to_wire(outcome: Outcome) -> tuple[Any, ...]:
    return NAMES[type(outcome)], *outcome


def from_wire(message: tuple[Any, ...]) -> Outcome:
    name, *fields = message
    return _TYPES[name](*fields)


def failed(
    reason: str,
    kind: str,
    message: str,
    stack: str = "",
    site: str = "",
    retry_mode: str = BACK_OFF,
    delay: Moment | None = None,
) -> Failed:
    return Failed(reason, kind, _clipped(message, 8000), _clipped(stack, 32_000), site, retry_mode, delay)


def timed_out(limit: str, stack: str = "", site: str = "") -> Failed:
    return failed("timeout", "Timeout", f"the job passed its time-out of {limit}", stack, site)


def _clipped(text: str, limit: int) -> str:
    if len(text) <= limit:
        return text
    return f"{text[: limit // 2]}\n[{len(text) - limit:,} characters left out]\n{text[-limit // 2 :]}"
