"""The store against a small model of order, keys, retries and leases."""

from dataclasses import dataclass

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from runner import Conflict
from runner.model import outcomes
from runner.model.catalog import Catalog
from runner.model.claim_filter import ClaimFilter
from runner.model.rows import Lease
from runner.store import ops
from runner.store.transitions import chores, claiming, leases, settling
from tests.api.common import query

LEASE, BACK_OFF, PICK = 1000, 700, st.integers(0, 99)


@dataclass
class Job:
    id: int
    key: str | None
    priority: int
    run_at: int
    status: str = "pending"
    attempts: int = 0
    lease: tuple | None = None
    until: int | None = None


class Machine(RuleBasedStateMachine):
    def __init__(self, jobs, clock):
        super().__init__()
        self.api, self.clock, self.jobs, self.leases = jobs, clock, [], []
        self.write(lambda tx: [tx.execute(f"DELETE FROM {table}") for table in ("jobs", "tallies")])

    def write(self, work):
        return self.api._store.transact(ops.WRITE, work)

    def holder(self, key):
        return next(
            (j for j in self.jobs if key and j.key == key and j.status in ("pending", "running")), None
        )

    def end_run(self, job, outcome):
        job.lease = job.until = None
        if job.status == "running":
            job.attempts -= outcome == "released"
            job.status = "done" if outcome == "done" else "dead" if job.attempts == 2 else "pending"
            if outcome == "failed" and job.status == "pending":
                job.run_at = self.clock.now_ms() + BACK_OFF

    @rule(key=st.sampled_from([None, "a", "b"]), priority=st.integers(0, 1), delay=st.sampled_from([0, 500]))
    def push(self, key, priority, delay):
        name = f"task {len(self.jobs) % 2 if key is None else key == 'a':d}"  # a key keeps to one task
        job = self.api.push(name, key=key, priority=priority, delay=delay, retry=BACK_OFF, max_attempts=2)
        if holder := self.holder(key):
            assert int(job.id) == holder.id
        else:
            self.jobs.append(Job(int(job.id), key, priority, self.clock.now_ms() + delay))

    @precondition(lambda self: self.jobs)
    @rule(count=st.integers(1, 2))
    def claim(self, count):
        def work(tx):
            rows, _ = claiming.pick(tx, ClaimFilter(None, None), count, False)
            claiming.claim(
                tx, rows, claiming.Claimant("w", "h", LEASE), [1, 2], Catalog({}).resolve, lambda _: None
            )
            return rows

        self.write(claiming.wake)
        now, busy = self.clock.now_ms(), {job.key for job in self.jobs if job.lease and job.key}
        due = [j for j in self.jobs if j.status == "pending" and j.run_at <= now]
        free = [j for j in due if not j.lease and j.key not in busy]
        free.sort(key=lambda job: (-job.priority, job.run_at, job.id))
        for job, row in zip(free[:count], self.write(work), strict=True):
            assert row["id"] == job.id
            job.status, job.attempts, job.until = "running", job.attempts + 1, now + LEASE
            job.lease = Lease(job.id, "w", row["runs"])
            self.leases.insert(0, job.lease)

    @precondition(lambda self: self.leases)
    @rule(n=st.integers(0, 3), outcome=st.sampled_from(["done", "failed", "released"]))
    def settle_a_lease_that_may_be_stale(self, n, outcome):
        lease = self.leases[n % len(self.leases)]
        ends = {"done": outcomes.Done("1"), "failed": outcomes.failed("exception", "E", "")}
        finished = settling.Finished(lease, None, ends.get(outcome, outcomes.Released()), None, None)
        (row,) = self.write(lambda tx: settling.settle(tx, [finished]))
        job = next((job for job in self.jobs if job.lease == lease), None)
        assert (row is None) == (job is None)
        if job:
            self.end_run(job, outcome)

    @precondition(lambda self: self.jobs)
    @rule(ms=st.sampled_from([500, 1001]), then=st.sampled_from(["nothing", "renew", "sweep"]))
    def pass_time(self, ms, then):
        self.clock.advance(f"{ms}ms")
        now, held = self.clock.now_ms(), [job for job in self.jobs if job.lease]
        if then == "renew":
            self.write(lambda tx: leases.review(tx, "w", [job.lease for job in held], now + LEASE))
        elif then == "sweep":
            self.write(lambda tx: (leases.sweep(tx, "other", [], True, LEASE), chores.fold_tallies(tx)))
        for job in held:
            if then == "renew":
                job.until = now + LEASE
            elif then == "sweep" and job.until < now:
                self.end_run(job, "lost")

    @precondition(lambda self: self.jobs)
    @rule(n=PICK)
    def cancel(self, n):
        job = self.jobs[n % len(self.jobs)]
        active = job.status in ("pending", "running")
        assert self.api.cancel(str(job.id)) == active
        if active:
            job.status = "cancelled"

    @precondition(lambda self: self.jobs)
    @rule(n=PICK)
    def retry(self, n):
        job = self.jobs[n % len(self.jobs)]
        if job.status not in ("dead", "cancelled"):
            assert not self.api.retry(str(job.id))
        elif self.holder(job.key):
            with pytest.raises(Conflict):
                self.api.retry(str(job.id))
        else:
            assert self.api.retry(str(job.id))
            job.status, job.attempts, job.run_at = "pending", 0, self.clock.now_ms()

    @invariant()
    def rows_and_tallies_match(self):
        stored = [(int(j.id), j.status, j.attempts, j.run_at, j.claimed_until) for j in self.api.list()]
        assert stored[::-1] == [(j.id, j.status, j.attempts, j.run_at, j.until) for j in self.jobs]
        sql = "SELECT state, task, {0} AS n FROM {1} GROUP BY state, task HAVING {0} <> 0 ORDER BY 1, 2"
        counted = query(self.api, sql.format("count(*)", "jobs"))
        assert query(self.api, sql.format("sum(n)", "tallies")) == counted


def test_the_store_follows_the_model(manual, clock):
    run_state_machine_as_test(
        lambda: Machine(manual, clock), settings=settings(max_examples=30, stateful_step_count=40)
    )
