"""Running jobs in a pool: turns claims into calls, and the ends of calls into outcomes."""

from __future__ import annotations

import logging
import os
import random
import re
import resource
import threading
from typing import TYPE_CHECKING, Any

from runner.api.pools import PoolOptions
from runner.execution import entries
from runner.model import options, outcomes
from runner.model.errors import EntryError, PoolError, StoreError
from runner.model.units import format_duration, format_size
from runner.service import events
from runner.service.executors.chaos import Chaos
from runner.service.executors.runs import Executor, Output, Run
from runner.service.rpc import supervised
from runner.store import ops
from runner.store.queries import tallies
from runner.store.transitions import scheduling
from runner.store.transitions.claiming import Offer
from runner.store.tx import Row
from runner_pool import cpus
from runner_pool.pool import ProcessPool, Spec
from runner_pool.slot_handle import Ending

if TYPE_CHECKING:
    from runner.service.backends.local import LocalHome
    from runner.service.loop import Loop

_FDS_PER_SLOT = 6  # three, and as many again during a reload


class Pooled(Executor):
    def __init__(self, home: LocalHome, loop: Loop, chosen: PoolOptions, env: dict[str, str]) -> None:
        super().__init__({**home.defaults, **options.layer(memory=chosen.memory)})
        self._home, self._loop, self._chosen = home, loop, chosen
        self.size = chosen.size or cpus.usable_cpus()
        env = {**chosen.env, **env, supervised.IN_POOL: "1", "PWD": chosen.cwd}
        self._env = {**cpus.thread_caps(self.size, env), **env}
        self.ready, self._gone = threading.Event(), threading.Event()
        self.error: Exception | None = None
        self.dismissed = False  # its owner has stopped it, and expects nothing more of it
        self._spawns = False
        self._rules: dict[str, list[Row]] | None = None  # not yet stored
        self._failed_for_good: set[int] = set()
        self._chaos: Chaos | None = None
        if chosen.chaos:
            seed = random.SystemRandom().randrange(10**6) if chosen.seed is None else chosen.seed
            self._chaos = Chaos(chosen.chaos, seed, self.kill)
            events.say(
                logging.WARNING,
                "chaos",
                f"chaos: killing {chosen.chaos:.0%} of attempts, seed {seed}",
                seed=seed,
            )
        _allow_descriptors(self.size * _FDS_PER_SLOT + 256)

    def open(self) -> None:
        chosen, loop = self._chosen, self._loop
        if loop.worker.draining:
            self.error = PoolError("the service has stopped")
            self.ready.set()
            self._gone.set()
            return
        loop.join_workers()

        def arguments() -> dict[str, Any]:
            return {
                **{key: getattr(chosen, key) for key in ("shipped", "inherited_path", "data")},
                "entries": [entries.pinned(entry) for entry in chosen.entries],
                "path": [os.path.realpath(folder) for folder in chosen.path],
            }

        locks = [loop.pipe.fileno()] if loop.pipe else []
        spec = Spec(
            chosen.host, arguments, self.size, chosen.reuse, chosen.start, chosen.cwd, self._env, locks
        )
        self._pool = ProcessPool(loop.selector, spec, self)
        loop.add(self)

    def ask(self, question: str) -> Any:
        """For `runner.Pool`, from any thread."""
        if question == "backlog":
            left, finished = self._home.store.run(tallies.unfinished, *self.offer.plain())
            return 0 if self.dismissed else left, finished
        if question == "reload":
            return self._loop.soon(self._reload)
        if question == "stop":
            self.dismissed = True
            self._loop.soon(self.close)
            return self._gone.wait()
        start = "spawn" if self._spawns else "fork"
        facts = {
            "size": self.size,
            "tasks": sorted(self.described),
            "start": start,
            "failures": self.failures,
        }
        return {**facts, "halted": self._is_halted()}[question]

    # What the service asks of an executor.

    def free(self) -> list[int]:
        if self._failed_for_good and self._is_halted():
            return []
        return self._pool.free()

    def start(self, run: Run) -> None:
        job = run.job
        task = self.described.get(job["task"])
        if task is None:
            message = f"this worker has no task {job['task']!r}; it has {', '.join(sorted(self.described))}"
            self._loop.worker.end(run, outcomes.failed("unknown_task", "UnknownTask", message))
            return
        limits = options.settings(job["settings"])
        seconds = limits["timeout_ms"] and limits["timeout_ms"] / 1000
        text, job["input"] = job["input"], None
        request = run.lease, job["task"], text, job if task["sees_job"] else None
        run.handle = self._pool.call(job["pid"] or 0, run, request, seconds, limits["memory"])
        if self._chaos:
            self._chaos.started(run)

    def kill(self, run: Run) -> None:
        if run.handle and run.handle.owner is run:
            run.handle.kill()

    def step(self, now: float) -> float | None:
        due = self._pool.step(now)
        if self._rules is not None:
            due = min(filter(None, (due, self._store_rules(now))), default=None)
        if self._chaos:
            due = min(filter(None, (due, self._chaos.step(now))), default=None)
        return due

    def close(self) -> None:
        if not self._gone.is_set():
            self._pool.close()

    @property
    def closed(self) -> bool:
        if self._pool.closed:
            self.abort("the pool was stopped before it was ready")
        return self._pool.closed

    def abort(self, cause: str) -> None:
        self._pool.abort()
        if not self.ready.is_set():
            self.error = self.error or PoolError(cause)
        self.ready.set()
        self._gone.set()

    def settled(self, job: Row) -> None:
        if self._chosen.halt_after and self._chosen.batch in (None, job["batch"]):
            self._failed_for_good.add(job["id"])

    # What the pool tells its listener.

    def loaded(self, description: Any, spawns: bool, reason: str | None) -> None:
        chosen, verb = self._chosen, "reloaded" if self.described else "loaded"
        if not self.described:  # pools reload one by one, so for a while their code must differ
            self._home.refuse_clashes({name: task.get("origin") for name, task in description.items()})
        self._spawns, self._rules = spawns, {name: task["rules"] for name, task in description.items()}
        self.describe(
            description,
            Offer(None if chosen.unknown == "fail" else set(description), chosen.queues, chosen.batch),
        )
        self._home.described.update(description)
        self._loop.refresh()
        source = ", ".join(target for target, _ in chosen.entries) or "the script"
        how = f"{self.size} slot{'s' * (self.size > 1)}, {'spawning' if spawns else 'forking'}"
        names = sorted(description)
        events.say(
            logging.INFO,
            verb,
            f"{verb} {', '.join(names)} from {source} ({how})",
            tasks=names,
            size=self.size,
        )
        if reason:
            events.say(
                logging.WARNING,
                "spawning",
                f"each job will spawn a new interpreter, which is slower: {reason}",
            )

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
        outcome = ending.reply or _failure(run, ending)
        if self._chaos and self._chaos.ended(run):
            outcome = outcomes.released()
        run.job["pid"] = run.handle.pid or None
        self._loop.worker.end(run, outcome, ending.cpu_ms, ending.peak_memory)

    def _reload(self) -> None:
        if not self._gone.is_set():
            self._pool.reload()

    def _is_halted(self) -> bool:
        return len(self._failed_for_good) >= (self._chosen.halt_after or float("inf"))

    def _store_rules(self, now: float) -> float | None:
        rules = self._rules or {}
        try:
            self._home.database.transact(ops.SYNC, lambda tx: scheduling.declare_for_tasks(tx, rules), 0.1)
        except StoreError:
            return now + 0.5
        self._rules = None
        self.ready.set()
        return now


def _failure(run: Run, ending: Ending) -> outcomes.Outcome:
    """Why a call that never returned came to an end."""
    if run.spared or ending.cause == "stale_kill":
        return outcomes.released()
    limits = options.settings(run.job["settings"])
    # faulthandler lists every thread, each from the inside out. Frames of ours are noise.
    stack = re.sub(
        r'(?m)^(  File ".*/runner(_pool|/\w+)?/\w+\.py".*|  File "<string>".*|Extension modules:.*)\n',
        "",
        ending.stack,
    )
    current = stack.partition("Current thread")[2] or stack
    site = outcomes.site_of(
        [(name, int(line)) for name, line in re.findall(r'File "(.*)", line (\d+)', current)]
    )
    if ending.cause == "timeout":
        return outcomes.timed_out(format_duration(limits["timeout_ms"] or 0), stack, site)
    if ending.cause == "memory":
        peak, limit = format_size(ending.peak_memory or 0), format_size(limits["memory"])
        return outcomes.failed(
            "memory", "MemoryLimit", f"the job reached a peak of {peak}, past its limit of {limit}"
        )
    return outcomes.failed(
        "crash", "Crash", f"the job's process {ending.how}", stack.strip(), site, outcomes.AT_ONCE
    )


def _allow_descriptors(needed: int) -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= hard < needed - 192:
        raise ValueError(f"a pool of this size needs about {needed:,} open files, and the limit is {hard:,}")
    if 0 <= soft < needed:
        resource.setrlimit(resource.RLIMIT_NOFILE, (needed if hard < 0 else min(needed, hard), hard))
