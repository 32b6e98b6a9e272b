"""What the loop knows of a duty."""

from typing import Protocol


class Duty(Protocol):
    @property
    def due(self) -> float:
        """The monotonic time of its next run."""

    def run(self, now: float) -> None:
        """If it raises `StoreError`, the loop backs off, and then runs whatever is still due."""
