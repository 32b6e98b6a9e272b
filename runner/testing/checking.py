"""How an entry's jobs would start, found without running any of them."""

from __future__ import annotations

import os
import tempfile
import time
from dataclasses import dataclass

from runner.api.jobs import Jobs
from runner.child import idle

_TIMED_SECONDS = 0.5


@dataclass(frozen=True)
class Check:
    tasks: list[str]
    size: int
    start: str
    load_ms: float
    job_ms: float  # for which a job that does nothing holds its slot
    notices: list[str]


def check(
    entry: str | os.PathLike[str], *, size: int | None = None, reuse: int = 1, start: str | None = None
) -> Check:
    """Starts a pool on a throwaway store, and times jobs that do nothing."""
    with tempfile.TemporaryDirectory() as folder, Jobs.open(os.path.join(folder, "jobs.db")) as jobs:
        began = time.monotonic()
        pool = jobs.workers([entry, idle.__file__], size=size, reuse=reuse, start=start, queues=[idle.NAME])
        load_seconds = time.monotonic() - began

        def seconds_for(rounds: int) -> float:
            began = time.monotonic()
            list(jobs.map(idle.NAME, [None] * rounds * pool.size, queue=idle.NAME).results())
            return time.monotonic() - began

        seconds_for(rounds := 2)  # the first children may have been made ahead of time
        while (seconds := seconds_for(rounds)) < _TIMED_SECONDS / 2:
            rounds *= 2
        tasks = [name for name in pool.tasks if name != idle.NAME]
        return Check(tasks, pool.size, pool.start, load_seconds * 1000, seconds / rounds * 1000, pool.notices)
