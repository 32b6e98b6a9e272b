"""Running one task here and now, on a throwaway store."""

from __future__ import annotations

import os
import sys
import tempfile
from collections.abc import Callable, Iterable
from typing import Any

from runner.api.jobs import Jobs
from runner.execution import entries
from runner.model.errors import EntryError
from runner.model.records import JobRecord
from runner.service.backends.local import LocalBackend
from runner.testing.clock import ManualClock, skip_to_next_timer
from runner.testing.redirect import default_store


def call(
    entry: str | os.PathLike[str],
    input: Any = None,
    *,
    task: str | None = None,
    signals: Iterable[tuple[str, Any]] = (),
    on_error: Callable[[BaseException], None] | None = None,
) -> JobRecord:
    """Makes one attempt at the entry's task, in this thread. Durable sleeps take no time."""
    located, clock = entries.pinned(entries.locate(entry)), ManualClock()
    if not entries.is_file(located):
        sys.path.insert(0, os.getcwd())
    with (
        tempfile.TemporaryDirectory() as folder,
        default_store(os.path.join(folder, "default.db")),
        Jobs.open(os.path.join(folder, "jobs.db"), service=False, clock=clock, retry="0s") as jobs,
    ):
        backend = jobs._backend
        assert isinstance(backend, LocalBackend)
        jobs.process(roots := entries.load(located))
        name = only_task([each.name for each in roots], entry) if task is None or located["only"] else task
        if name not in backend.catalog.tasks:
            raise EntryError(f"the entry has no task {name!r}; it has: {', '.join(backend.catalog.tasks)}")
        id = jobs.push(name, input, max_attempts=1).id
        for signal, payload in signals:
            jobs.signal(id, signal, payload)
        while True:
            backend.poll(on_error)
            job = jobs.get(id)
            assert job
            if job.status.terminal or not skip_to_next_timer(backend.database, clock):
                return job


def only_task(names: list[str], entry: str | os.PathLike[str]) -> str:
    if len(set(names)) > 1:
        raise EntryError(
            f"the entry has several tasks ({', '.join(names)}); pick one, as in {entry}:{names[0]}"
        )
    return names[0]
