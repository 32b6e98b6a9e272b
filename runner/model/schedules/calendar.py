"""When a schedule fires. croniter walks naive wall time; the clock changes are handled here."""

from __future__ import annotations

import functools
import heapq
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta, tzinfo

from runner.model import units
from runner.model.schedules import cron

EVERY = "every "


def zone(name: str) -> tzinfo:
    if name == "UTC":
        return UTC
    from zoneinfo import ZoneInfo

    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError, TypeError):
        raise ValueError(
            f"unknown time zone {units.shown(name)}; use an IANA name such as Europe/Paris"
        ) from None


class Cadence:
    """`spec` is a normalised cron rule, or such as "every 5m". Times are epoch milliseconds."""

    def __init__(self, spec: str, timezone: str) -> None:
        self._spec, self._zone = spec, zone(timezone)
        self._period = units.duration_ms(spec.removeprefix(EVERY)) if spec.startswith(EVERY) else 0

    def is_same(self, spec: str, timezone: str) -> bool:
        """Whether the other fires at the same times, however it is spelt."""
        if self._period or spec.startswith(EVERY):
            return spec == self._spec
        return timezone == str(self._zone) and cron.parse(spec)[1:] == cron.parse(self._spec)[1:]

    def after(self, ms: int) -> int:
        if self._period:
            return (ms // self._period + 1) * self._period
        return _next_second(self._spec, self._zone, ms // 1000) * 1000

    def latest(self, due: int, now: int) -> int:
        """The last occurrence up to `now`, given that `due` is one."""
        if self._period:
            return now // self._period * self._period
        reach = 60_000
        while now - reach > due and self.after(now - reach) > now:
            reach *= 2
        at = due if now - reach <= due else self.after(now - reach)
        while (following := self.after(at)) <= now:
            at = following
        return at


@functools.lru_cache(maxsize=1024)  # many schedules share a rule, and fall due together
def _next_second(spec: str, where: tzinfo, after: int) -> int:
    rule = cron.parse(spec)
    moment = datetime.fromtimestamp(after, UTC)
    # If the clock is about to go back, wall times that have passed will come again.
    offset = min((moment + timedelta(days)).astimezone(where).utcoffset() or timedelta() for days in (0, 1))
    start = (moment + offset).replace(tzinfo=None)
    later: list[int] = []
    for wall in heapq.merge(*(_walls(each, start) for each in rule.alternatives)):
        seconds = _instants(wall, where, rule.follows_clock)
        later += [second for second in seconds if second > after]
        if seconds and seconds[0] > after:
            break
    return min(later)


def _walls(expression: str, start: datetime) -> Iterator[datetime]:
    from croniter import croniter

    return croniter(expression, start, max_years_between_matches=10).all_next(datetime)


def _instants(wall: datetime, where: tzinfo, follows_clock: bool) -> list[int]:
    def passes(wall: datetime) -> tuple[int, int]:
        return int(wall.replace(tzinfo=where).timestamp()), int(
            wall.replace(tzinfo=where, fold=1).timestamp()
        )

    first, second = passes(wall)
    if follows_clock:
        return [first, second] if first <= second else []
    while first > second:  # in a gap: fire at its end
        wall += timedelta(minutes=1)
        first, second = passes(wall)
    return [first]
