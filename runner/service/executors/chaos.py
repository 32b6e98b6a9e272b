"""Kills a share of attempts at a random moment, to test a whole pipeline."""

import random
import time
from collections.abc import Callable

from runner.service.runs import Run

_FIRST_GUESS = 0.1  # seconds that a task takes, until one has run


class Chaos:
    def __init__(self, share: float, seed: int, kill: Callable[[Run], None]) -> None:
        self._share, self._seed, self._kill = share, seed, kill
        self._chosen: set[Run] = set()
        self._due: dict[Run, float] = {}
        self._took: dict[str, float] = {}

    def started(self, run: Run) -> None:
        # A draw of its own for each run, so that a seed picks the same ones whatever their order.
        draw = random.Random(f"{self._seed} {run.job['id']} {run.job['runs']}")
        if draw.random() < self._share:
            run.refund_attempt = True
            self._chosen.add(run)
            self._due[run] = run.started + draw.random() * self._took.get(run.job["task"], _FIRST_GUESS)

    def step(self, now: float) -> float | None:
        for run in [run for run, at in self._due.items() if at <= now]:
            del self._due[run]
            self._kill(run)
        return min(self._due.values(), default=None)

    def ended(self, run: Run) -> bool:
        """True if its outcome is to be dropped. That holds too if it ended before the kill."""
        chosen = run in self._chosen
        self._chosen.discard(run)
        if self._due.pop(run, None) is not None or not run.refund_attempt:
            self._took[run.job["task"]] = time.monotonic() - run.started
        return chosen
