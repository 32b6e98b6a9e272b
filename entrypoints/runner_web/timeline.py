"""A job's attempts and steps, on one axis of time."""

from dataclasses import dataclass

from runner import Attempt, Step

# In percent: a step of no duration must still be seen.
_LEAST_WIDTH = 0.8


@dataclass
class Event:
    attempt: Attempt | None
    step: Step | None
    start: int
    ms: int
    left: float = 0
    width: float = 0


def events(attempts: list[Attempt], steps: list[Step], now: int) -> list[Event]:
    """In order of their start. One that has not ended runs on to `now`."""

    def length(start: int, end: int | None) -> int:
        return max(0, (now if end is None else end) - start)

    found = [Event(a, None, a.started_at, length(a.started_at, a.finished_at)) for a in attempts]
    found += [Event(None, s, s.created_at, length(s.created_at, s.finished_at)) for s in steps]
    found.sort(key=lambda event: event.start)
    whole = max((event.start + event.ms - found[0].start for event in found), default=0) or 1
    for event in found:
        event.width = round(max(100 * event.ms / whole, _LEAST_WIDTH), 2)
        event.left = round(min(100 * (event.start - found[0].start) / whole, 100 - event.width), 2)
    return found
