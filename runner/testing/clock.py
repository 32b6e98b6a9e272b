"""A clock that moves only when it is told to."""

from datetime import UTC, datetime

from runner import units


class ManualClock:
    """For `Jobs.open(clock=..., service=False)`. It starts at `start`, or else now."""

    def __init__(self, start: datetime | None = None) -> None:
        self.set(datetime.now(UTC) if start is None else start)

    def now(self) -> datetime:
        return datetime.fromtimestamp(self._ms / 1000, UTC)

    def now_ms(self) -> int:
        return self._ms

    def advance(self, duration: units.Duration) -> None:
        self._ms += units.duration_ms(duration)

    def set(self, instant: datetime) -> None:
        self._ms: int = units.instant_ms(instant)
