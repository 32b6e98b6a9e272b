"""A worker's dealings with the store. Each method is a step that the loop, `poll` or a test calls."""

from __future__ import annotations

import logging
import os
import time
from collections import deque
from collections.abc import Callable
from typing import Any

from runner.model import outcomes, states, values
from runner.service import events
from runner.service.executors.runs import Executor, Run
from runner.store import ops
from runner.store.database import PATIENCE, Database
from runner.store.transitions import checkpoints, claiming, leases, logs, scheduling, settling
from runner.store.transitions.settling import Finished
from runner.store.tx import Opening, Row, Tx


class Worker:
    def __init__(self, database: Database, lease_ms: int, patience: float = PATIENCE) -> None:
        self._database, self.lease_ms, self._patience = database, lease_ms, patience
        self._host = os.uname().nodename
        self.executors: list[Executor] = []
        self.draining = False
        self.start_afresh()

    def start_afresh(self) -> None:
        """A forked copy is another worker, and holds none of this one's leases."""
        self.name = f"{self._host}:{os.getpid()}:{os.urandom(3).hex()}"
        self.runs: dict[ops.Lease, Run] = {}
        self.ended: deque[tuple[Run, Finished]] = deque()  # kept until the store has them
        self.latest: list[Run] = []  # those that the last turn started
        self.sums = events.Sums()

    def transact(self, work: Callable[[Tx], ops.R], opening: Opening | None = None) -> ops.R:
        return self._database.transact(ops.WRITE, work, self._patience, opening)

    def end(
        self, run: Run, outcome: outcomes.Outcome, cpu_ms: int | None = None, peak: int | None = None
    ) -> None:
        """Any thread may call it. The first outcome of a run stands."""
        if run.over:
            return
        run.over, run.took_ms = True, (time.monotonic() - run.started) * 1000
        if self.draining and outcome[0] == outcomes.FAILED:
            outcome = outcomes.released(had_raised=True)  # the stop signal may have reached its subprocesses
        self.ended.append(
            (run, Finished(run.lease, run.job["parent_id"], outcome, cpu_ms, peak, run.job["pid"]))
        )

    def turn(self, claim: bool) -> bool:
        """One transaction: records what has ended, and claims for what is free.

        Returns whether it passed over ready jobs that others had locked, and should soon look again.
        """
        # Places first: one that an inline job frees from here on must wait for that job's outcome.
        room = {executor: len(executor.free()) for executor in self.executors} if claim else {}
        ended = [self.ended[index] for index in range(len(self.ended))]
        finishes = [finished for _, finished in ended]
        opening: Opening = {settling.LOCK: settling.to_lock(finishes)} if ended else {}
        for executor in room:
            opening[executor.offer.lanes] = [{}]

        def work(tx: Tx) -> Any:
            settled = settling.settle(tx, finishes) if ended else []
            for (run, _), job in zip(ended, settled, strict=True):
                if job and (run.output or run.notes):
                    self._store_reports(tx, run)
                if job and job["state"] in (states.DEAD, states.ERROR) and job["outcome"] == outcomes.FAILED:
                    run.executor.settled(job)
            claims: list[tuple[Executor, list[Row], bool, bool]] = []
            for executor, most in room.items():
                if pids := executor.free()[:most]:
                    if tx.hints or claims:
                        tx.flush()  # the pick reads the tallies
                    jobs, passed_over = claiming.pick(tx, executor.offer, len(pids), executor.sees_jobs)
                    claiming.claim(tx, jobs, self.name, self._host, pids, self.lease_ms, executor.resolve)
                    claims.append((executor, jobs, len(jobs) < len(pids), passed_over))
            return settled, claims

        settled, claims = self.transact(work, opening)
        for _ in ended:
            self.runs.pop(self.ended.popleft()[0].lease, None)
        look_again, self.latest = False, []
        for executor, jobs, executor.dry, passed_over in claims:
            look_again |= passed_over
            for job in jobs:
                run = Run(job, executor)
                self.runs[run.lease] = run
                self.latest.append(run)
                executor.start(run)
        for (run, finished), job in zip(ended, settled, strict=True):
            if job:
                run.executor.failures += events.label(job) in (states.DEAD, states.ERROR)
                self.sums.add(job, run, finished)
                events.announce(job, run.took_ms)
            else:
                name = f"job {run.lease[0]} ({run.job['task']})"
                message = f"{name} no longer holds its lease; its outcome is dropped, unless already stored"
                events.say(logging.WARNING, "stale", message, job=str(run.lease[0]))
        return look_again

    def review(self, renew: bool) -> None:
        """Learns which of its jobs are cancelled or no longer its own, and stops those that it must."""

        def work(tx: Tx) -> dict[ops.Lease, Row]:
            if renew and (offers := self._offers()):
                me = {
                    "name": self.name,
                    "host": self._host,
                    "pid": os.getpid(),
                    "offers": values.encode(offers),
                }
                leases.heartbeat(tx, me, self.lease_ms)
            return leases.review(tx, self.name, self.runs, tx.now + self.lease_ms if renew else None)

        held = self.transact(work)
        for lease, run in list(self.runs.items()):
            job = held.get(lease)
            if not run.over and (job is None or job["state"] != states.RUNNING):
                run.cancelled = True
                if job is None or job["doomed"]:
                    run.executor.kill(run)

    def release_strays(self) -> None:
        """Puts back any job whose claim was committed, but not answered. `review` does so too."""
        self.transact(lambda tx: leases.review(tx, self.name, self.runs, tx.now + self.lease_ms))

    def sweep(self, overdue: Callable[[int], bool]) -> None:
        """`overdue` is given the store's time, and says whether running out is enough to lose a lease."""
        presence = self._database.presence
        dead = presence.dead()
        for job in self.transact(
            lambda tx: leases.sweep(tx, self.name, dead, overdue(tx.now), self.lease_ms)
        ):
            events.announce(job, None)
        for name in dead:
            presence.forget(name)

    def wake(self) -> int | None:
        """Returns the milliseconds until the next timer: 0 if some are still due."""
        return self.transact(lambda tx: None if (at := claiming.wake(tx)) is None else at - tx.now)

    def fire(self, resolve: Any, now: int | None = None) -> tuple[list[Row], int | None]:
        """Returns the jobs that schedules pushed, and the milliseconds until the next is due."""

        def work(tx: Tx) -> tuple[list[Row], list[str], int | None]:
            at = tx.now if now is None else now
            pushed, dropped, following = scheduling.fire(tx, at, resolve)
            return pushed, dropped, None if following is None else following - at

        pushed, dropped, wait = self.transact(work)
        for job in pushed:
            message = f"schedule {job['schedule_id']} pushed job {job['id']}"
            events.say(logging.INFO, "scheduled", message, job=str(job["id"]), schedule=job["schedule_id"])
        for line in dropped:
            events.say(logging.WARNING, "skipped", line)
        return pushed, wait

    def report(self) -> None:
        """Stores the output and progress of running jobs, and the sums of those that ended."""
        runs = [(run, dict(run.notes)) for _, run in sorted(self.runs.items()) if _has_news(run)]

        def work(tx: Tx) -> None:
            for run, _ in runs:
                if leases.lock(tx, run.lease):
                    self._store_reports(tx, run)
            self.sums.store(tx)

        if runs or self.sums.unstored:
            self.transact(work)
        self.sums.unstored = {}
        for run, notes in runs:
            run.stored_notes = notes
            if run.output:
                run.output.stored()

    def leave(self) -> None:
        self.report()
        self.transact(lambda tx: leases.leave(tx, self.name))

    def _store_reports(self, tx: Tx, run: Run) -> None:
        if run.output and (chunks := run.output.chunks()):
            logs.append(tx, run.lease, chunks)
        if run.notes != run.stored_notes:
            checkpoints.note(tx, run.lease[0], run.notes)

    def _offers(self) -> list[dict[str, Any]]:
        return [
            {"offer": executor.offer.plain(), "tasks": sorted(executor.described), "size": executor.size}
            for executor in self.executors
            if executor.described
        ]


def _has_news(run: Run) -> bool:
    return run.notes != run.stored_notes or bool(run.output and run.output.chunks())
