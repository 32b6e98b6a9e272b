import asyncio
import sys
import threading
from dataclasses import dataclass

import psutil
import pytest

from runner import AsyncJobs, Jobs, PoolError, task
from tests.api.common import echo, run
from tests.support import until


def test_concurrency_and_a_stop_that_leaves_nothing(db):
    together, running = threading.Barrier(3), []

    @task
    def meets(input, ctx):
        together.wait(30)
        running.append(ctx.jobs.stats().value.running)
        together.wait(30)

    threads, descriptors = set(threading.enumerate()), psutil.Process().num_fds()
    with Jobs.open(tasks=[meets], concurrency=3) as jobs:
        unsubscribe = jobs.stats().subscribe(lambda stats: None)
        assert jobs.map(meets, range(6)).wait().done == 6
        unsubscribe()
    jobs.stop()
    assert max(running) == 3
    assert set(threading.enumerate()) <= threads and psutil.Process().num_fds() <= descriptors


def test_a_time_out_cancels_a_coroutine_and_flags_a_thread(db):
    noticed = threading.Event()

    @task
    def thread(input, ctx):
        until(lambda: ctx.cancelled)
        noticed.set()
        return "dropped"

    @task
    async def coroutine():
        await asyncio.Event().wait()

    with Jobs.open(tasks=[thread, coroutine]) as jobs:
        for each in (thread, coroutine):
            job = jobs.wait(jobs.push(each, timeout_ms=500, max_attempts=1).id)
            assert (job.status, job.error.reason, job.result) == ("dead", "timeout", None)
    assert noticed.wait(30) and "in coroutine" in job.error.stack


def test_stop_puts_a_coroutine_back_and_leaves_a_thread_to_its_lease(db, client):
    started, release = threading.Barrier(3), threading.Event()

    @task
    def thread():
        started.wait(30)
        release.wait(30)

    @task
    async def coroutine():
        started.wait(30)
        await asyncio.Event().wait()

    with Jobs.open(tasks=[thread, coroutine], concurrency=2, close_timeout="0s") as jobs:
        jobs.push(thread), jobs.push(coroutine)
        started.wait(30)
    assert [(job.status, job.attempts) for job in client.list()] == [("pending", 0), ("running", 1)]
    release.set()


def test_async_tasks_run_on_the_callers_loop(db):
    @task(durable=True)
    async def where(input, ctx):
        return [input, await ctx.step("loop", lambda: id(asyncio.get_running_loop()))]

    async def main():
        expected = [[n, id(asyncio.get_running_loop())] for n in range(3)]
        async with await AsyncJobs.open(tasks=[where], concurrency=2) as jobs:
            assert (await jobs.wait((await jobs.push(where, 0)).id)).result == expected[0]
            batch = await jobs.map(where, range(3))
            assert await batch.results() == expected
            assert len([job async for job in batch.as_completed()]) == (await batch.wait()).done == 3
            assert (await jobs.stats().get()).done == 4

    asyncio.run(main())


def test_the_loop_runs_while_a_call_waits_for_the_store(db):
    async def main():
        async with await AsyncJobs.open(service=False) as jobs:
            with jobs.sync._store._lock:
                push = asyncio.create_task(jobs.push(echo))
                assert (await asyncio.wait([push], timeout=0.05))[1] == {push}
            assert (await push).status == "pending"

    asyncio.run(main())


def test_what_a_coroutine_leaves_does_not_hold_back_its_result(manual):
    release, ended, tidied = threading.Event(), [], []

    async def helper(thread):
        try:
            await asyncio.to_thread(lambda: ended.append(release.wait(30)))
        finally:
            tidied.append(thread is threading.current_thread())

    @task
    async def hasty():
        left = asyncio.create_task(helper(threading.current_thread()))
        await asyncio.sleep(0)
        return left.done() or "done"

    async def in_a_notebook():
        return run(manual, hasty)

    assert (run(manual, hasty).result, asyncio.run(in_a_notebook()).result) == ("done", "done")
    assert (ended, tidied) == ([], [True, True])
    release.set()


def test_a_schema_that_exits_costs_no_place():
    @dataclass
    class Exits:
        def __post_init__(self):
            sys.exit(3)

    with Jobs.open(tasks=[echo, task(name="exits", schema=Exits)(lambda _: 1)]) as jobs:
        job = jobs.wait(jobs.push("exits", {}, max_attempts=1).id, timeout_ms="30s")
        assert job.error.type == "SystemExit"
        assert jobs.wait(jobs.push(echo, 1).id, timeout_ms="30s").result == 1


def test_an_async_stream_ends_when_the_service_has_failed():
    async def main():
        async with await AsyncJobs.open() as jobs:
            batch = await jobs.map(echo, [1])
            jobs.sync._backend.service.loop.soon(lambda: 1 / 0)
            with pytest.raises(PoolError, match="ZeroDivisionError"):
                await asyncio.wait_for(batch.results(), 30)

    asyncio.run(main())


def test_an_async_handle_hosts_an_app_and_reports(tmp_path):
    async def main():
        async with await AsyncJobs.open() as jobs:
            app = await jobs.launch("-c", "import runner; runner.Jobs.open().push('from the app')")
            assert await asyncio.to_thread(app.wait) == 0
            assert (await jobs.reports.overview()).unserved == {"from the app": 1}
            assert (jobs.location, jobs.pools) == (str(tmp_path / ".runner/jobs.db"), [])
            await jobs.check()
            await jobs.drain()
            with pytest.raises(PoolError, match="has stopped"):
                await jobs.launch("-c", "pass")

    asyncio.run(main())
