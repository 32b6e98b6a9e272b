"""Writes that are on disk when the call returns."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import pairwise
from statistics import median

from bench.figures import figure, only
from bench.processes import call, entry, expect, timed
from bench.workloads import flows
from bench.workloads.payloads import RECORD
from runner import AsyncJobs, Jobs


def pushes(lab):
    """Single durable pushes from 1 and 8 threads, and through AsyncJobs, against Huey on SQLite."""
    from bench.peers import with_huey

    count = lab.scaled(2400)

    def rate(push_all, stored):
        seconds, _ = timed(push_all)
        expect(stored(), count, "jobs stored")
        return count / seconds

    def on_threads(push, callers):
        with ThreadPoolExecutor(callers) as threads:
            list(threads.map(lambda _: [push() for _ in range(count // callers)], range(callers)))

    def ours(callers):
        with Jobs.open(lab.path()) as jobs:
            push_all = partial(on_threads, partial(jobs.push, "work"), callers)
            return rate(push_all, lambda: jobs.stats().value.pending)

    def huey(callers):
        queue, push = with_huey.connect(lab.path(), fsync=True)
        return rate(partial(on_threads, partial(push, None), callers), queue.pending_count)

    def awaited(callers):
        async def caller():
            for _ in range(count // callers):
                await jobs.push("work")

        async def together():
            await asyncio.gather(*(caller() for _ in range(callers)))

        with asyncio.Runner() as loop:
            jobs = loop.run(AsyncJobs.open(lab.path()))
            try:
                return rate(lambda: loop.run(together()), lambda: jobs.stats().value.pending)
            finally:
                loop.run(jobs.stop())

    sides = {"runner": ours, "Huey on SQLite": huey, "AsyncJobs": awaited}
    for callers, target in ((1, 1), (8, 2)):
        runs = lab.race({name: partial(side, callers) for name, side in sides.items()})
        title = f"Durable pushes, {callers} at a time"
        yield figure(title, "pushes/s", only(runs, "runner", "Huey on SQLite"), at_least=target)
        yield figure(f"{title}, awaited", "pushes/s", only(runs, "AsyncJobs", "Huey on SQLite"))


def result(jobs, task, input):
    job = jobs.wait(jobs.push(task, input, max_attempts=1).id, timeout_ms=120_000)
    expect((job.status, job.error), ("done", None), f"the outcome of {task}")
    return job.result


def steps(lab):
    """Durable steps against DBOS on SQLite, and the cost of the 10,000th against the 100th."""
    from bench.peers import with_dbos

    def inline(count):
        with Jobs.open(lab.path(), tasks=[flows.steps]) as jobs:
            return result(jobs, flows.steps, lab.scaled(count))

    def pooled(count):
        with Jobs.open(lab.path()) as jobs:
            jobs.workers(entry("flows"), size=2)
            return result(jobs, flows.steps, lab.scaled(count))

    def rate(ticks):
        steady = ticks[len(ticks) // 10 :]
        return (len(steady) - 1) / (steady[-1] - steady[0])

    def cost_ms(ticks):
        return median(later - earlier for earlier, later in pairwise(ticks)) * 1000

    ticks = lab.race(
        {
            "runner": lambda: inline(10_050),
            "runner in a pool": lambda: pooled(2000),
            "DBOS": lambda: call(with_dbos.steps, lab.path(), lab.scaled(500)),
        }
    )
    runs = {side: [rate(each) for each in values] for side, values in ticks.items()}
    yield figure("Durable steps", "steps/s", only(runs, "runner", "DBOS"), at_least=2)
    yield figure("Durable steps in a pool", "steps/s", only(runs, "runner in a pool", "DBOS"), at_least=2)
    costs = {
        "near the 10,000th": [cost_ms(each[-100:]) for each in ticks["runner"]],
        "near the 100th": [cost_ms(each[50:150]) for each in ticks["runner"]],
    }
    yield figure("The cost of a step", "ms", costs, at_most=1.2)


def payloads(lab):
    """Inputs and results of 1, 10 and 60 MB through a pool, against their JSON encoding and decoding."""

    def ms_per_mb(action, count):
        seconds, found = timed(action, count)
        expect(found, count, "records")
        return seconds * 1000 / (count * 100 / 1e6)

    with Jobs.open(lab.path()) as jobs:
        jobs.workers(entry("payloads"), size=2)
        result(jobs, "produce", 1)
        actions = {
            "input": lambda count: result(jobs, "consume", [RECORD] * count),
            "result": lambda count: len(result(jobs, "produce", count)),
            "JSON alone": lambda count: len(json.loads(json.dumps([RECORD] * count, separators=(",", ":")))),
        }
        runs = {}
        for mb in (1, 10, 60):
            count = lab.scaled(mb * 10_000)
            runs[mb] = lab.race({name: partial(ms_per_mb, f, count) for name, f in actions.items()})
    for what in ("input", "result"):
        for mb, each in runs.items():
            pair = only(each, what, "JSON alone")
            yield figure(f"A {mb} MB {what}", "ms/MB", pair, at_most=3 if mb == 10 else None)
        for small, large in pairwise(runs):
            pair = {f"{mb} MB": runs[mb][what] for mb in (large, small)}
            yield figure(f"Growth with the size of the {what}", "ms/MB", pair, at_most=1.5)
