"""What a worker costs when it has nothing to do."""

import time
from contextlib import ExitStack

from bench import fixtures
from bench.figures import figure
from bench.processes import expect, workers
from runner import Jobs


def idle(lab):
    """The CPU of an idle worker's whole tree: with nothing, 10,000 schedules, and 100,000 parked jobs."""
    empty, scheduled, parked = lab.path(), lab.path(), lab.path()
    with Jobs.open(scheduled, service=False) as jobs:
        for number in range(lab.scaled(10_000)):
            jobs.schedule(f"leap-day-{number}", "work", cron=f"{number % 60} {number % 24} 29 2 *")
    with Jobs.open(parked, service=False) as jobs:
        fixtures.park(jobs, lab.scaled(100_000))
    cases = {
        "an empty store": (empty, 0.5),
        "10,000 schedules": (scheduled, 1),
        "100,000 parked jobs": (parked, 1),
    }
    # One long window, which takes in the rare chores that a median of short ones would hide.
    window = 1 if lab.quick else 4 * lab.rounds
    with ExitStack() as stack:
        running = [stack.enter_context(workers(store, "noop")) for store, _ in cases.values()]
        for process in running:
            process.ready()
        time.sleep(1)
        before = [process.cpu_seconds() for process in running]
        time.sleep(window)
        for (name, (_, target)), process, start in zip(cases.items(), running, before, strict=True):
            expect(len(process.tree()) > 1, True, "a living worker")
            share = (process.cpu_seconds() - start) / window * 100
            yield figure(f"An idle worker with {name}", "% of a core", {"runner": [share]}, at_most=target)


def slots(lab):
    """A pool of 64: it runs 64 jobs at once, and each idle slot adds little private memory."""

    def private_mb(size):
        store, path = lab.path(), lab.path()
        with Jobs.open(store, service=False) as jobs, workers(store, "hold", size=size) as process:
            # The supervisor, the template, and for each slot a process and the child that it forked ahead.
            process.until(lambda: len(process.tree()) >= 2 + 2 * size)
            time.sleep(0.3)
            total = sum(each.memory_full_info().uss for each in process.tree())
            jobs.map("work", [path] * size)
            expect(len({pid for _, pid in process.stamps(path, size)}), size, "jobs running at once")
        return total / 1e6

    runs = lab.race({"runner": lambda: (private_mb(64) - private_mb(2)) / 62}, rounds=1)
    yield figure("Private memory of each idle slot, from --size 2 to 64", "MB", runs, at_most=3)
