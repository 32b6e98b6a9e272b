"""Durable tasks in a pool, through kills and restarts."""

import os
import signal
from functools import partial

import pytest

from tests.pool.kit import BASICS, await_gone, entry, let_go, notes, pids, result
from tests.support import alive, until

FLOW = """
    def effect(name):
        note("effects", name)
        return name

    @task(durable=True)
    def flow(_, ctx):
        first = ctx.step("first", effect, "first")
        note("started"), gate()
        second = ctx.step("second", effect, "second")
        answer = ctx.wait_for_signal("answer")
        ctx.sleep("pause", "10ms")
        children = ctx.map("children", "pid", range(2))
        return first, second, answer, [child.status for child in children]
"""
ASYNC_FLOW = FLOW.replace("def flow", "async def flow").replace("ctx.", "await ctx.")
EXPECTED = ["first", "second", 42, ["done", "done"]]


@pytest.mark.parametrize("source", [FLOW, ASYNC_FLOW], ids=["sync", "async"])
def test_a_kill_between_steps_repeats_no_step(db, jobs, source):
    jobs.workers(entry(BASICS, source), size=1)
    job = jobs.push("flow")
    os.kill(pids()[0], signal.SIGKILL)
    jobs.signal(job.id, "answer", 42)
    let_go()
    job = jobs.wait(job.id)
    assert (job.result, job.attempts, notes("effects")) == (EXPECTED, 2, ["first", "second"])


def test_a_parked_job_holds_no_process_and_survives_a_restart(db, worker, client, start):
    let_go()
    first = worker(entry(BASICS, FLOW), "--size", 1, "--start", start)
    job = client.push("flow", max_attempts=1)
    until(lambda: client.get(job.id).waiting_on == "signal:answer")
    assert not alive(pids()[0]) and result(client, "pid")
    below = first.descendants()
    first.process.kill()
    await_gone(below)
    client.signal(job.id, "answer", 42)
    worker("entry.py", "--size", 1)
    job = client.wait(job.id)
    assert (job.result, job.attempts, notes("effects")) == (EXPECTED, 1, ["first", "second"])


@pytest.mark.parametrize("by", ["id", "batch"])
def test_a_kill_reaches_children_that_a_plain_cancel_left_running(jobs, by):
    source = """
        @task(durable=True)
        def tree(depth, ctx):
            ctx.map("below", *((tree, [depth - 1]) if depth else (held, [None])))
    """
    jobs.workers(entry(BASICS, source), size=1)
    batch = jobs.map("tree", [1])
    running = pids()
    cancel = batch.cancel if by == "batch" else partial(jobs.cancel, jobs.list(batch=batch.name)[0].id)
    assert cancel() and not cancel(kill=True)
    await_gone(running)


def test_a_stopped_pool_has_no_backlog(jobs):
    pool = jobs.workers(entry(), size=1)
    pool.stop()
    jobs.push("pid")
    assert pool.backlog().left == 0
