"""A worker: the runs that it holds, and its dealings with the store between turns."""

from __future__ import annotations

import logging
import os
import time
from collections import deque
from collections.abc import Callable, Sequence
from typing import NamedTuple

from runner.model import outcomes, states, values
from runner.model.catalog import Resolver
from runner.model.claim_filter import Offer
from runner.model.rows import JobRow, Lease, PinRow, WorkerRow
from runner.service import events
from runner.service.run_sums import RunSums
from runner.service.runs import Executor, Run
from runner.service.supplier import PinRequest
from runner.store import ops
from runner.store.database import BUSY_TIMEOUT, Database
from runner.store.transitions import checkpoints, claiming, leases, logs, pins, recounting, scheduling
from runner.store.transitions.settling import Finished, Settled
from runner.store.tx import Read, Tx


class Ended(NamedTuple):
    run: Run
    finished: Finished


class Worker:
    def __init__(self, database: Database, lease_ms: int, busy_timeout: float = BUSY_TIMEOUT) -> None:
        self.database, self.lease_ms, self._busy_timeout = database, lease_ms, busy_timeout
        self.executors: list[Executor] = []
        self.draining = False
        self.start_afresh()

    def start_afresh(self) -> None:
        """A forked copy is another worker, and holds none of this one's leases."""
        host = os.uname().nodename
        self.name = f"{host}:{os.getpid()}:{os.urandom(3).hex()}"
        self.claimant = claiming.Claimant(self.name, host, self.lease_ms)
        self.runs: dict[Lease, Run] = {}
        self.ended: deque[Ended] = deque()  # kept until the store has them
        self.sums = RunSums()
        self.has_pinned = False
        self.gone_executors: list[str] = []  # whose pins are yet to be released

    def transact(self, work: Callable[[Tx], ops.R], prefetch: Sequence[Read] = ()) -> ops.R:
        return self.database.transact(ops.WRITE, work, self._busy_timeout, prefetch)

    def end(
        self, run: Run, outcome: outcomes.Outcome, cpu_ms: int | None = None, peak: int | None = None
    ) -> None:
        """Any thread may call it. The first outcome of a run stands."""
        if run.has_ended:
            return
        run.has_ended, run.took_ms = True, (time.monotonic() - run.started) * 1000
        if self.draining and isinstance(outcome, outcomes.Failed):
            outcome = outcomes.Released(had_raised=True)  # the stop signal may have reached its subprocesses
        finished = Finished(run.lease, run.job["parent_id"], outcome, cpu_ms, peak, run.job["pid"])
        self.ended.append(Ended(run, finished))

    def expect_work(self) -> None:
        for executor in self.executors:
            executor.no_ready_jobs = False

    def review(self, renew: bool) -> None:
        """Learns which of its jobs are cancelled or no longer its own, and stops those that it must."""

        def work(tx: Tx) -> dict[Lease, JobRow]:
            if renew and any(executor.descriptions for executor in self.executors):
                leases.heartbeat(tx, self._row(tx.now))
            if renew and self.has_pinned:
                pins.renew(tx, self.name, tx.now + self.lease_ms)
            return leases.review(tx, self.name, self.runs, tx.now + self.lease_ms if renew else None)

        held = self.transact(work)
        for lease, run in list(self.runs.items()):
            job = held.get(lease)
            if not run.has_ended and (job is None or job["state"] != states.RUNNING):
                run.cancelled = True
                if job is None or job["doomed"]:
                    run.executor.kill(run)

    def release_unanswered_claims(self) -> None:
        """Puts back any job whose claim was committed, but not answered. `review` does so too."""

        def work(tx: Tx) -> None:
            leases.review(tx, self.name, self.runs, tx.now + self.lease_ms)
            if self.has_pinned:
                pins.renew(tx, self.name, tx.now + self.lease_ms)

        self.transact(work)

    def sweep(self, may_revoke_overdue: Callable[[int], bool]) -> None:
        """Revokes the leases of dead workers. `may_revoke_overdue` is given the store's time."""
        presence = self.database.presence
        dead, gone = presence.dead(), self.gone_executors[:]

        def work(tx: Tx) -> list[Settled]:
            overdue = may_revoke_overdue(tx.now)
            for executor in gone:
                pins.release(tx, "executor", executor)
            pins.expire(tx, self.name, dead, overdue)
            return leases.sweep(tx, self.name, dead, overdue, self.lease_ms)

        revoked = self.transact(work)
        del self.gone_executors[: len(gone)]
        for settled in revoked:
            events.announce(settled, None)
        for name in dead:
            presence.forget(name)

    def repair_counts(self) -> bool:
        """Returns whether they had drifted."""
        if not self.database.transact(ops.READ, recounting.has_drifted, self._busy_timeout):
            return False
        if corrected := self.transact(recounting.recount):
            message = f"corrected {corrected} of the store's job counts, which had drifted"
            events.say(logging.WARNING, "recounted", message)
        return bool(corrected)

    def wake_due_jobs(self) -> int | None:
        """Returns the milliseconds until the next timer: 0 if some are still due."""
        return self.transact(lambda tx: None if (at := claiming.wake(tx)) is None else at - tx.now)

    def fire_schedules(self, resolve: Resolver, now: int | None = None) -> scheduling.Fired:
        fired = self.transact(lambda tx: scheduling.fire(tx, tx.now if now is None else now, resolve))
        for job in fired.pushed:
            message = f"schedule {job['schedule_id']} pushed job {job['id']}"
            events.say(logging.INFO, "scheduled", message, job=str(job["id"]), schedule=job["schedule_id"])
        for line in fired.dropped:
            events.say(logging.WARNING, "skipped", line)
        return fired

    def report(self) -> None:
        """Stores the output and progress of running jobs, and the sums of those that ended."""
        runs = [(run, run.notes.copy()) for _, run in sorted(self.runs.items()) if _has_news(run)]

        def work(tx: Tx) -> None:
            for run, _ in runs:
                if leases.lock(tx, run.lease):
                    store_news(tx, run)
            self.sums.store(tx)

        if runs or self.sums:
            self.transact(work)
        self.sums = RunSums()
        for run, notes in runs:
            run.stored_notes = notes
            if run.output:
                run.output.clear()

    def pin(self, executor: Executor, request: PinRequest) -> None:
        """From the thread that calls `map`. A durable task's children may be of any of its tasks."""
        tasks = executor.descriptions
        names = dict.fromkeys([request["task"], *(tasks if tasks[request["task"]]["durable"] else ())])
        self.has_pinned = True

        def work(tx: Tx) -> None:
            rows = [
                PinRow(
                    batch=request["batch"],
                    task=name,
                    queue=queue,
                    executor=executor.id,
                    worker=self.name,
                    state=tasks[name]["state"],
                    shareable=int(tasks[name]["shareable"]),
                    unnamed=int(request["unnamed"]),
                    pinned_at=tx.now,
                    expires_at=tx.now + self.lease_ms,
                )
                for name in names
                for queue in executor.claim_filter.queues or [""]
            ]
            pins.pin(tx, rows, request["replaces"])

        self.database.transact(ops.WRITE, work)

    def unpin(self, executor: Executor, batch: str) -> None:
        self.database.transact(ops.WRITE, lambda tx: pins.unpin(tx, batch, executor.id))

    def leave(self) -> None:
        self.report()
        self.transact(lambda tx: leases.leave(tx, self.name))

    def _row(self, now: int) -> WorkerRow:
        offers = [offer_of(each) for each in self.executors if each.descriptions]
        return {
            "name": self.name,
            "host": self.claimant.host,
            "pid": os.getpid(),
            "offers": values.encode(offers),
            "started_at": now,
            "seen_at": now,
            "expires_at": now + self.lease_ms,
        }


def offer_of(executor: Executor) -> Offer:
    tasks = {} if executor.claim_filter.own_pins_only else executor.descriptions
    return {
        "offer": executor.claim_filter.to_wire(),
        "tasks": sorted(executor.descriptions),
        "size": executor.size,
        "schedules": [each["name"] for task in executor.descriptions.values() for each in task["schedules"]],
        "sources": {name: {"file": task["file"], "code": task["code"]} for name, task in tasks.items()},
    }


def store_news(tx: Tx, run: Run) -> None:
    if run.output and (chunks := run.output.chunks()):
        logs.append(tx, run.lease, chunks)
    if run.notes != run.stored_notes:
        checkpoints.note(tx, run.lease.job_id, run.notes)


def _has_news(run: Run) -> bool:
    return run.notes != run.stored_notes or bool(run.output and run.output.chunks())
