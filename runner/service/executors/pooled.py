"""Running jobs in a pool: turns claims into calls, and the ends of calls into outcomes."""

from __future__ import annotations

import logging
import os
import random
import resource
import threading
from collections.abc import Callable, Collection

from runner.execution import entries, supervised
from runner.execution.requests import LoadRequest, RunRequest
from runner.model import options, outcomes
from runner.model.catalog import Catalog
from runner.model.claim_filter import Backlog, ClaimFilter
from runner.model.errors import EntryError, PoolError, StoreError
from runner.model.rows import JobRow, NewSchedule, is_batch_member
from runner.model.tasks import TaskDescription
from runner.service import events
from runner.service.clashes import refuse_clashes
from runner.service.executors import endings
from runner.service.executors.chaos import Chaos
from runner.service.loop import BUSY_TIMEOUT, Loop
from runner.service.notices import say_at_start
from runner.service.pool_control import PoolStatus
from runner.service.runs import Executor, Output, Run
from runner.service.settings import PoolSettings
from runner.service.supplier import PinRequest, Supply
from runner.store import ops
from runner.store.queries import tallies
from runner.store.transitions import pins, scheduling
from runner_pool import cpus
from runner_pool.pool import ProcessPool, Spec
from runner_pool.slot_handle import Ending, SlotHandle

_PIN_CHECK = 0.25
_FDS_PER_SLOT = 6  # three, and as many again during a reload


class Pooled(Executor):
    def __init__(self, loop: Loop, catalog: Catalog, settings: PoolSettings, env: dict[str, str]) -> None:
        super().__init__({**catalog.defaults, **settings.defaults})
        self._loop, self._catalog, self._settings = loop, catalog, settings
        self.size = settings.size or cpus.usable_cpus()
        env = {**settings.env, **env, supervised.IN_POOL: "1", "PWD": settings.cwd}
        self._env = {**cpus.thread_caps(self.size, env), **env}
        self.ready, self._released = threading.Event(), threading.Event()
        self.error: Exception | None = None
        self.stopped_by_owner = False
        self._start = "fork"
        self._notices: list[str] = []
        self._slots: dict[Run, SlotHandle] = {}
        self._unstored_schedules: dict[str, list[NewSchedule]] | None = None
        self._failed_for_good: set[int] = set()
        self._batch = settings.batch
        self._check_pins_at: float | None = None  # set once it is superseded
        self._chaos: Chaos | None = None
        if settings.chaos:
            seed = random.SystemRandom().randrange(10**6) if settings.seed is None else settings.seed
            self._chaos = Chaos(settings.chaos, seed, self.kill)
            message = f"chaos: killing {settings.chaos:.0%} of attempts, seed {seed}"
            events.say(logging.WARNING, "chaos", message, seed=seed)
        _allow_descriptors(self.size * _FDS_PER_SLOT + 256)

    def open(self) -> None:
        """On the loop's thread."""
        settings, loop = self._settings, self._loop
        if loop.worker.draining:
            self.error = PoolError("the service has stopped")
            self.ready.set()
            self._released.set()
            return
        spec = Spec(
            loader=settings.loader,
            arguments=self._load_request,
            size=self.size,
            reuse=settings.reuse,
            start=settings.start,
            cwd=settings.cwd,
            env=self._env,
            users_packages=entries.packages(settings.entries),
            locks=loop.open_presence(),
        )
        self._pool = ProcessPool(loop.selector, spec, self)
        loop.add(self)

    # What its owner asks of it, from any thread.

    def status(self) -> PoolStatus:
        return {
            "size": self.size,
            "tasks": sorted(self.descriptions),
            "start": self._start,
            "notices": self._notices[:],
            "failures": self.failures,
            "halted": self._is_halted(),
        }

    def backlog(self) -> Backlog:
        worker = self._loop.worker
        found = worker.database.transact(ops.READ, lambda tx: tallies.backlog(tx, self.claim_filter))
        if not found.left and worker.repair_counts():
            return self.backlog()
        return Backlog(0, found.finished) if self.stopped_by_owner else found

    def reload(self) -> None:
        self._loop.soon(self._reload)

    def stop(self) -> None:
        self.stopped_by_owner = True
        self._loop.soon(self.close)
        self._released.wait()

    def supersede(self) -> None:
        def restrict() -> None:
            self._check_pins_at = 0.0
            self._set_tasks(self.descriptions)

        self._call_on_loop(restrict)

    def supply(self, task: str, queue: str, batch: str) -> Supply | None:
        is_serving = not (self.stopped_by_owner or self._released.is_set() or self._loop.worker.draining)
        covered = ClaimFilter(self.descriptions, self._settings.queues, self._batch).covers(
            queue, task, batch
        )
        return (
            {"code": self.descriptions[task]["code"], "cwd": self._settings.cwd}
            if is_serving and covered
            else None
        )

    def pin(self, request: PinRequest) -> None:
        self._loop.worker.pin(self, request)

    def unpin(self, batch: str) -> None:
        self._loop.worker.unpin(self, batch)

    def begin(self, batch: str) -> None:
        def restrict() -> None:
            self._batch = batch
            self._set_tasks(self.descriptions)

        if self._settings.for_map:
            self._call_on_loop(restrict)

    # What the service asks of an executor.

    def capacity(self) -> int:
        return 0 if self._failed_for_good and self._is_halted() else self._pool.capacity()

    def next_pids(self, count: int) -> list[int]:
        return self._pool.next_pids(count)

    def start(self, run: Run) -> None:
        job = run.job
        task = self.descriptions.get(job["task"])
        if task is None:
            message = (
                f"this worker has no task {job['task']!r}; it has {', '.join(sorted(self.descriptions))}"
            )
            self._loop.worker.end(run, outcomes.failed("unknown_task", "UnknownTask", message))
            return
        limits = options.settings(job["settings"])
        seconds = limits["timeout_ms"] and limits["timeout_ms"] / 1000
        request: RunRequest = (
            (*run.lease,),
            job["task"],
            job.pop("input"),
            is_batch_member(job),
            job if task["sees_job"] else None,
        )
        self._slots[run] = self._pool.call(job["pid"] or 0, run, request, seconds, limits["memory"])
        if self._chaos:
            self._chaos.started(run)

    def kill(self, run: Run) -> None:
        if slot := self._slots.get(run):
            slot.kill()

    def step(self, now: float) -> float | None:
        due = self._pool.step(now)
        if self._unstored_schedules is not None:
            due = min(filter(None, (due, self._finish_loading(now))), default=None)
        if self._check_pins_at is not None:
            due = min(filter(None, (due, self._close_if_unneeded(now))), default=None)
        if self._chaos:
            due = min(filter(None, (due, self._chaos.step(now))), default=None)
        return due

    def close(self) -> None:
        if not self._released.is_set():
            self._pool.close()

    @property
    def is_drained(self) -> bool:
        # Its outcomes are stored too, so that whoever stopped it can read them.
        return self._pool.closed and not any(run.executor is self for run in self._loop.worker.runs.values())

    def release(self, cause: str) -> None:
        self._pool.abort()
        if not self.ready.is_set():
            self.error = self.error or PoolError(cause)
        self.ready.set()
        self._released.set()

    def on_failed_for_good(self, job: JobRow) -> None:
        if self._settings.halt_after and (
            self._batch is None or (self._batch == job["batch"] and is_batch_member(job))
        ):
            self._failed_for_good.add(job["id"])

    # What the pool tells its listener.

    def loaded(self, description: dict[str, TaskDescription], start: str) -> None:
        settings, verb = self._settings, "reloaded" if self.descriptions else "loaded"
        if not (
            self.descriptions or settings.replaces
        ):  # pools reload one by one, so for a while their code must differ
            origins = {name: task["origin"] for name, task in description.items()}
            refuse_clashes(self._catalog, self._loop.worker.executors, origins)
        self._start = start
        self._unstored_schedules = {name: task["schedules"] for name, task in description.items()}
        self._set_tasks(description)
        self._catalog.descriptions.update(description)
        source = ", ".join(entry["target"] for entry in settings.entries) or "the script"
        how = f"{self.size} {'slots' if self.size > 1 else 'slot'}, {start}ing"
        names = sorted(description)
        message = f"{verb} {', '.join(names)} from {source} ({how})"
        events.say(logging.INFO, verb, message, tasks=names, size=self.size)

    def slowed(self, notice: str) -> None:
        self._notices.append(notice)
        events.say(logging.WARNING, "slow", notice)

    def recovering(self, cause: str, *, reloading: bool) -> None:
        what = "the reload was refused, and the old code still serves" if reloading else "rebuilding the pool"
        events.say(logging.WARNING, "refused" if reloading else "rebuilding", f"{what}: {cause}")

    def failed(self, cause: str) -> None:
        self.error = PoolError(cause) if self.ready.is_set() else EntryError(cause)

    def pid_known(self, run: Run, pid: int) -> None:
        run.notes["pid"] = pid
        self._loop.report_soon()

    def output(self, run: Run, data: bytes) -> None:
        run.output = run.output or Output()
        run.output.add(data)
        self._loop.report_soon()

    def ended(self, run: Run, ending: Ending) -> None:
        outcome = outcomes.from_wire(ending.reply) if ending.reply else endings.outcome_of(run, ending)
        if (self._chaos and self._chaos.ended(run)) or ending.cause == "misled":
            outcome = outcomes.Released()
        run.job["pid"] = self._slots.pop(run).pid or None
        self._loop.worker.end(run, outcome, ending.cpu_ms, ending.peak_memory)

    def _set_tasks(self, descriptions: dict[str, TaskDescription]) -> None:
        settings = self._settings
        tasks: Collection[str] | None = None if settings.unknown == "fail" else set(descriptions)
        claim_filter = ClaimFilter(
            tasks=() if settings.for_map and self._batch is None else tasks,
            queues=settings.queues,
            batch=self._batch,
            states={name: task["state"] for name, task in descriptions.items()},
            skips_abandoned=settings.shipped is not None and self._batch is None,
            own_pins_only=self._check_pins_at is not None,
        )
        self.set_tasks(descriptions, claim_filter)
        self._loop.poll_now()

    def _call_on_loop(self, call: Callable[[], None]) -> None:
        done = threading.Event()
        self._loop.soon(call)
        self._loop.soon(done.set)
        while not done.wait(1) and self._loop.thread.is_alive():
            pass

    def _close_if_unneeded(self, now: float) -> float | None:
        if now >= (self._check_pins_at or 0):
            self._check_pins_at = now + _PIN_CHECK
            try:
                database = self._loop.worker.database
                if not database.transact(ops.READ, lambda tx: pins.active_batches(tx, self.id), BUSY_TIMEOUT):
                    self.close()
            except StoreError:
                pass  # the loop reports an outage
        return self._check_pins_at

    def _load_request(self) -> LoadRequest:
        """Made again at each reload, which therefore follows symbolic links afresh."""
        settings = self._settings
        return {
            "entries": [entries.pinned(entry) for entry in settings.entries],
            "shipped": settings.shipped,
            "path": [os.path.realpath(folder) for folder in settings.path],
            "inherited_path": settings.inherited_path,
            "data": settings.data,
        }

    def _reload(self) -> None:
        if not self._released.is_set():
            self._pool.reload()

    def _is_halted(self) -> bool:
        return len(self._failed_for_good) >= (self._settings.halt_after or float("inf"))

    def _finish_loading(self, now: float) -> float:
        schedules = self._unstored_schedules or {}
        worker = self._loop.worker
        try:
            worker.database.transact(
                ops.SYNC, lambda tx: scheduling.declare_for_tasks(tx, schedules, worker.name), BUSY_TIMEOUT
            )
            if not (self.ready.is_set() or self._settings.replaces):
                worker.database.transact(
                    ops.READ, lambda tx: say_at_start(tx, self, worker.name), BUSY_TIMEOUT
                )
        except StoreError:
            return now + 0.5
        self._unstored_schedules = None
        self.ready.set()
        return now


def _allow_descriptors(needed: int) -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= hard < needed - 192:
        raise ValueError(f"a pool of this size needs about {needed:,} open files, and the limit is {hard:,}")
    if 0 <= soft < needed:
        resource.setrlimit(resource.RLIMIT_NOFILE, (needed if hard < 0 else min(needed, hard), hard))
