"""A clock that moves only when it is told to."""

from datetime import UTC, datetime

from runner.model import units
from runner.store import ops
from runner.store.database import Database
from runner.store.transitions import claiming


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


def skip_to_next_timer(database: Database, clock: ManualClock) -> bool:
    """Moves the clock to the next sleep, retry or delay, and wakes its job. False if there is none."""
    at = database.transact(ops.WRITE, claiming.wake)
    if at is not None:
        clock._ms = max(clock._ms, at)
        database.transact(ops.WRITE, claiming.wake)
    return at is not None
