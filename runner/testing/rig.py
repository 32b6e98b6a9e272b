"""A store, a pool of one and a folder, on which the trials of a crash test run in turn."""

from __future__ import annotations

import json
import threading
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from runner.api.jobs import Jobs
from runner.api.pools import Pool, pool_settings
from runner.child import probe
from runner.execution import entries
from runner.model import states, units
from runner.model.records import Realm
from runner.service.backends.local import LocalBackend
from runner.store.queries import tallies
from runner.store.transitions import chores
from runner.testing.clock import ManualClock, skip_to_next_timer
from runner.testing.foreground import only_task
from runner.testing.report import TrialResult
from runner_pool import scratch


@dataclass
class Subject:
    entry: str
    input: Any
    observe: Callable[[Path], Any]
    setup: Callable[[Path], object] | None
    signals: Sequence[tuple[str, Any]]
    start: datetime
    lock: threading.Lock  # setup and observe need not be safe across threads


class Rig:
    def __init__(self, subject: Subject, root: Path) -> None:
        self._subject, self._plan, self.folder = subject, root / "plan.json", root / "trial"
        self.folder.mkdir(parents=True)
        self._clock = ManualClock(subject.start)
        self._jobs = Jobs.open(root / "jobs.db", clock=self._clock, scheduler=False, close_timeout="0s")
        self._pool: Pool | None = None

    def close(self) -> None:
        self._jobs.stop()

    def run(self, target: list[Any] | None, limit: float) -> tuple[TrialResult, dict[str, Any], float]:
        """Returns the outcome, the plan as the probe left it, and the seconds that the job took."""
        subject, jobs, backend = self._subject, self._jobs, self._jobs._backend
        assert isinstance(backend, LocalBackend)
        for each in self.folder.iterdir():
            scratch.remove(str(each))
        self._plan.write_text(json.dumps({"target": target, "points": {}, "killed": False}))
        backend.database.run(chores.reset)
        self._clock.set(subject.start)
        if subject.setup:
            with subject.lock:
                subject.setup(self.folder)
        before = self._listing()
        pool = self._pool or self._start_pool(backend)
        # An import that leaves files here, or that each job repeats, must see each trial's own folder.
        self._pool = pool if pool.start == "fork" and self._listing() == before else None
        jobs.pause("default")
        id = jobs.push(self._task(pool), subject.input).id
        for name, payload in subject.signals:
            jobs.signal(id, name, payload)
        started = time.monotonic()
        jobs.resume("default")
        hung = not self._await_idle(backend, pool, started + limit * (1 if self._pool else 5))
        took, job = time.monotonic() - started, jobs.get(id)
        assert job
        undone = self._undone()
        while jobs.cancel_all(kill=True) or backend.worker.runs:
            time.sleep(0.002)
        if self._pool is None:
            pool.stop()
        status = f"hung for {units.format_duration(took * 1000)}" if hung else str(job.status)
        if job.waiting_on and not hung:
            status += f" on {job.waiting_on}"
        try:
            with subject.lock:
                observation = subject.observe(self.folder)
        except Exception as error:
            if target is None and status == "done":
                raise
            observation = f"observing failed with {type(error).__name__}: {error}"
        error_text = str(job.error).partition("\n")[0] if job.error else None
        result, error_text, observation = self._anywhere([job.result, error_text, observation])
        outcome = TrialResult(status, result, error_text, observation, undone)
        return outcome, json.loads(self._plan.read_text() or '{"points": {}, "killed": true}'), took

    def _start_pool(self, backend: LocalBackend) -> Pool:
        realm = Realm(self.folder, {probe.PLAN: str(self._plan)})
        chosen = pool_settings({"entry": self._subject.entry, "realm": realm, "size": 1})
        chosen.loader = probe.__name__
        return Pool(backend.workers(chosen))

    def _task(self, pool: Pool) -> str:
        described = self._jobs._backend.catalog.descriptions
        picked = entries.locate(self._subject.entry)["only"]
        return next(iter(described)) if picked else only_task(pool.tasks, self._subject.entry)

    def _await_idle(self, backend: LocalBackend, pool: Pool, deadline: float) -> bool:
        while pool.backlog().left:
            self._jobs.check()
            if time.monotonic() > deadline:
                return False
            stats = self._jobs.stats().value
            is_idle = not stats.running and (stats.scheduled or stats.waiting)
            if is_idle and not backend.worker.runs:
                skip_to_next_timer(backend.database, self._clock)
            time.sleep(0.001)
        return True

    def _undone(self) -> str:
        counts: Counter[str] = Counter()
        for row in self._jobs._store.run(tallies.count, {}):
            if row["state"] != states.DONE:
                counts[f"{states.STATUS[row['state']]} of {row['task']}"] += row["n"]
        return ", ".join(f"{n:,} {kind}" for kind, n in sorted(counts.items()) if n) or "no job undone"

    def _listing(self) -> dict[Path, int]:
        return {path: path.lstat().st_mtime_ns for path in self.folder.rglob("*")}

    def _anywhere(self, value: Any) -> Any:
        """The value with this rig's own folder left out, since each rig has another."""
        if type(value) is str or isinstance(value, Path):
            return type(value)(str(value).replace(str(self.folder), "<trial>"))
        if type(value) in (list, tuple, set):
            return type(value)(map(self._anywhere, value))
        if type(value) is dict:
            return {self._anywhere(key): self._anywhere(item) for key, item in value.items()}
        return value
