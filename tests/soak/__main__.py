"""Runs jobs while their processes are killed and stopped at random, then audits the store.

The seed fixes the work and the order of the blows. Where they land still depends on timing.
"""

import argparse
import json
import random
import shutil
import signal
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import psutil

from runner import Jobs
from tests import servers
from tests.soak import audit
from tests.soak.fleet import Fleet
from tests.soak.ledger import Ledger
from tests.soak.supervisor import LEASE

KILLS_PER_STALL = 100
# Allowed for the allocator's slack. Over 100,000 jobs it comes to a small object for each that it runs.
GROWTH_MB = 3
# Sockets of thin clients, and files that SQLite opens on demand.
SPARE_DESCRIPTORS = 4


class Over(Exception):
    """There is a violation, so the run need not go on."""


class Soak:
    def __init__(self, options, jobs, ledger, fleet):
        self.options, self.jobs, self.ledger, self.fleet = options, jobs, ledger, fleet
        self.deadline = time.monotonic() + options.timeout
        self.violations = fleet.violations = ledger.violations
        self.memory = {}
        self.stalls = 0  # those that cost a supervisor a lease
        self._stalled, self._revoked_before = None, 0

    def until(self, condition, otherwise, patience=float("inf")):
        deadline = min(self.deadline, time.monotonic() + patience)
        while True:
            self.ledger.catch_up()
            self.fleet.tend()
            if self.violations:
                raise Over
            if value := condition():
                return value
            if time.monotonic() > deadline:
                self.violations.append(otherwise)
                raise Over
            time.sleep(0.02)

    def run(self):
        fleet = self.fleet
        self.until(lambda: len(self.jobs.reports.workers()) == 3, "the workers did not start")
        allowed = self.until(fleet.descriptors, "the pool did not fill") + SPARE_DESCRIPTORS
        fleet.start_producers()
        self.until(self.harm, "out of time before the last blow")
        self.memory["late"] = fleet.memory()
        fleet.end_producers()
        self.jobs.unschedule("beat")
        self.until(self.is_idle, "lost: some jobs never finished", 60)
        if self.memory["late"] > self.memory["early"] + GROWTH_MB:
            self.violations.append("leak: the supervisor's memory grew")
        self.until(fleet.descriptors, "leak: a pool has too many processes, or too few", 20)
        self.until(lambda: 0 < (fleet.descriptors() or 0) <= allowed, "leak: descriptors", 20)
        self.until(lambda: not fleet.strays(), "leak: processes outlived their killed parents", 20)
        fleet.drain()
        self.until(lambda: not fleet.strays(), "leak: processes outlived their supervisors", 20)

    def harm(self):
        """Spreads the blows evenly over the jobs. Returns whether there have been enough of both."""
        pushed = len(self.ledger.acknowledged) / self.options.jobs
        killed = self.fleet.kills.total() / self.options.kills
        if killed < min(pushed, 1):
            self.fleet.strike()
            self.fleet.strays()
        stalls = 2 + self.options.kills // KILLS_PER_STALL
        self.stall(wanted=self.stalls < min(pushed, 1) * stalls)
        if min(pushed, killed, self.stalls / stalls) >= 0.3:
            self.memory.setdefault("early", self.fleet.memory())
        return min(pushed, killed, self.stalls / stalls) >= 1 and not self._stalled

    def stall(self, wanted):
        """Stops a supervisor until its jobs are taken from it, so that it wakes with stale results."""
        fleet, victim = self.fleet, self._stalled
        if victim and not fleet.is_stopped(victim):
            self._stalled = None  # it held no job, or it held the store's lock
        elif victim and victim.pid in self.ledger.revoked[self._revoked_before :]:
            fleet.resume(victim)
            self._stalled, self.stalls = None, self.stalls + 1
        elif wanted and not victim:
            holders = {job.claimed_by.split(":")[1] for job in self.jobs.list(status="running")}
            for each in fleet.supervisors[1:]:
                if str(each.pid) in holders and not fleet.is_stopped(each):
                    self._stalled, self._revoked_before = each, len(self.ledger.revoked)
                    fleet.stop(each, "supervisor", 2 * LEASE)
                    break

    def is_idle(self):
        stats = self.jobs.stats().value
        return not (stats.pending or stats.scheduled or stats.running or stats.waiting)


def soak(options, folder, store):
    started, ledger = time.monotonic(), Ledger(folder)
    with (
        Jobs.open(store, service=False) as jobs,
        closing(Fleet(folder, store, options.launcher, random.Random(options.seed))) as fleet,
    ):
        run, stored = Soak(options, jobs, ledger, fleet), []
        try:
            run.run()
        except Over:
            with suppress(psutil.NoSuchProcess):
                Path(folder, "processes").write_text("\n".join(fleet.census()))
        else:
            stored = jobs.list(limit=10**9)
            run.violations += audit.records(jobs, stored, ledger)
    run.violations += (audit.postgres_integrity if options.postgres else audit.sqlite_integrity)(store)
    return {
        "database": "postgres" if options.postgres else "sqlite",
        "seed": options.seed,
        "seconds": round(time.monotonic() - started, 1),
        "acknowledged": len(ledger.acknowledged),
        "tasks": Counter(job.task for job in stored),
        "statuses": Counter(job.status for job in stored),
        "kills": fleet.kills,
        "stops": fleet.stops,
        "leases_revoked": len(ledger.revoked),
        "supervisor_mb": {when: round(size, 1) for when, size in run.memory.items()},
        "violation_count": len(run.violations),
        "violations": run.violations[:20],
    }


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.soak", description=__doc__)
    parser.add_argument("--jobs", type=int, default=10_000, help="at least this many acknowledged pushes")
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--postgres", action="store_true", help="use a throwaway server instead of SQLite")
    parser.add_argument("--timeout", type=float, default=600, help="seconds after which the run fails")
    parser.add_argument("--launcher", default="tests.soak.supervisor", help="the module that runs a worker")
    options = parser.parse_args()
    if min(options.jobs, options.kills) < 1:
        parser.error("--jobs and --kills must be positive")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    folder = tempfile.mkdtemp(prefix="soak-")
    with ExitStack() as stack:
        store = stack.enter_context(servers.Postgres()).url if options.postgres else f"{folder}/jobs.db"
        report = soak(options, folder, store)
    print(json.dumps(report, indent=2))
    if report["violations"]:
        sys.exit(f"the ledger, the workers' log and a list of processes are kept in {folder}")
    shutil.rmtree(folder)


if __name__ == "__main__":
    main()
