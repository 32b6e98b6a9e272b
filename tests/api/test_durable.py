import asyncio
import random

import pytest

from runner import Conflict, Jobs, SignalTimeout, task
from tests.api.common import halve, query, run


def test_steps_run_once_and_a_park_is_free(manual, clock):
    ran = []

    def effect(n):
        ran.append(n)
        return (n,)

    def plain(input, ctx):
        seen = [repr(ctx.step("effect", effect, n)) for n in range(2)]
        try:
            ctx.sleep("nap", "1h")
        except Exception:
            return "swallowed"
        return [*seen, ctx.wait_for_signal("go")]

    async def coroutine(input, ctx):
        seen = [repr(await ctx.step("effect", asyncio.to_thread, effect, n)) for n in range(2)]
        await ctx.sleep("nap", "1h")
        return [*seen, await ctx.wait_for_signal("go")]

    for handler in (plain, coroutine):
        ran.clear()
        job = run(manual, task(durable=True, max_attempts=1)(handler))
        assert (job.status, job.waiting_on, job.claimed_by) == ("waiting", "sleep:nap", None)
        clock.advance("59m")
        assert manual.poll() == 0
        clock.advance("1m")
        assert manual.poll() == 1
        manual.signal(job.id, "go", "yes")
        manual.poll()
        job = manual.get(job.id)
        assert (job.result, job.attempts, ran) == (["[0]", "[1]", "yes"], 1, [0, 1])
        with pytest.raises(Conflict, match="already finished"):
            manual.signal(job.id, "go")


def test_no_signal_is_missed_before_the_check_before_the_park_or_after_it(manual):
    @task(durable=True)
    def listens(input, ctx):
        early = [ctx.wait_for_signal("early") for _ in range(2)]
        try:
            between = ctx.wait_for_signal("between")
        except BaseException:
            manual.signal(ctx.job.id, "between", 3)
            raise
        return [*early, between, ctx.wait_for_signal("late")]

    job = manual.push(listens)
    manual.signal(job.id, "early", 1)
    manual.signal(job.id, "early", 2)
    manual.process([listens])
    manual.poll()
    assert manual.get(job.id).waiting_on == "signal:late"
    manual.signal(job.id, "late", 4)
    manual.poll()
    assert manual.get(job.id).result == [1, 2, 3, 4]


def test_a_time_out_is_replayed_and_a_late_signal_goes_to_the_next_wait(manual, clock):
    @task(durable=True)
    def impatient(input, ctx):
        with pytest.raises(SignalTimeout):
            ctx.wait_for_signal("go", timeout="1m")
        ctx.sleep("replay", "1s")
        return ctx.wait_for_signal("go")

    job = run(manual, impatient)
    clock.advance("2m")
    manual.signal(job.id, "go", "late")
    manual.poll()
    clock.advance("1s")
    manual.poll()
    assert manual.get(job.id).result == "late"


def test_a_signal_is_taken_after_the_clock_goes_back(manual, clock):
    job = run(manual, task(name="t", durable=True)(lambda _, ctx: ctx.wait_for_signal("go", timeout="1m")))
    start = clock.now()
    clock.advance("1h")
    manual.signal(job.id, "go", 1)
    clock.set(start)
    assert (manual.poll(), manual.get(job.id).result) == (1, 1)


def test_what_cannot_work_is_not_retried(manual):
    @task(durable=True, retry=0)
    def diverges(input, ctx):
        if ctx.attempt == 1:
            raise RuntimeError(ctx.step("a", int))
        ctx.sleep("a", "1s")

    job = run(manual, diverges)
    assert (job.status, job.error.reason, job.attempts) == ("error", "replay", 2)
    job = run(manual, task(name="sets", durable=True)(lambda _, ctx: ctx.step("s", object)))
    assert (job.status, job.error.reason) == ("error", "result")
    job = run(manual, task(name="odd", durable=True)(lambda _, ctx: ctx.step("s", halve, 1)))
    assert (job.status, job.attempts) == ("dead", 1)


@task(durable=True, children=[halve], retry=0)
def parent(numbers, ctx):
    children = ctx.map("halves", halve, numbers, queue="children")
    if ctx.attempt == 1:
        raise RuntimeError("so that the map is replayed")
    return [child.result if child.status == "done" else None for child in children]


def test_map_pushes_once_and_joins_in_input_order_with_one_slot(manual):
    job = run(manual, parent, [4, 1, 2])
    assert job.result == [2, None, 1]
    assert len(manual.list(parent_id=job.id)) == 3
    assert run(manual, parent, []).result == []


def test_cancel_and_retry_reach_the_children_and_prune_spares_them(manual):
    manual.pause("children")
    job = run(manual, parent, [2, 4])
    manual.cancel(manual.list()[0].id)
    assert (job.waiting_on, manual.prune("0s")) == ("map:halves", 0)
    manual.cancel(job.id)
    assert manual.stats().value.cancelled == 3
    manual.retry(job.id)
    manual.resume("children")
    manual.poll()
    assert manual.get(job.id).result == [1, 2]
    assert manual.prune("0s") == 3


def test_racing_workers_miss_no_signal_and_no_join(db):
    @task(durable=True, children=[halve])
    async def flow(n, ctx):
        children = await ctx.map("halves", halve, [2 * n] * 3)
        return [await ctx.wait_for_signal("go"), *(child.result for child in children)]

    with Jobs.open(tasks=[flow], concurrency=3) as jobs, Jobs.open(tasks=[flow], concurrency=3) as other:
        ids = [jobs.push(flow, n).id for n in range(20)]
        for n, id in enumerate(ids):
            other.signal(id, "go", n)
        assert [jobs.wait(id, timeout_ms="60s").result for id in ids] == [[n] * 4 for n in range(20)]
        assert jobs.stats().value.total == 80


def test_a_park_waits_for_the_steps_beside_it(manual):
    ran = []

    async def slow():
        ran.append("started")
        await asyncio.sleep(0.02)
        return len(ran)

    @task(durable=True)
    async def both(input, ctx):
        return await asyncio.gather(ctx.wait_for_signal("go"), ctx.step("slow", slow))

    manual.signal((job := run(manual, both)).id, "go", "yes")
    manual.poll()
    assert (manual.get(job.id).result, ran) == (["yes", 1], ["started"])


def test_steps_nest_deeply_under_long_names(manual):
    @task(durable=True)
    def nests(input, ctx):
        def down(depth):
            return depth and 1 + ctx.step(random.Random(depth).randbytes(120).hex(), down, depth - 1)

        return down(20)

    assert run(manual, nests).result == 20


def test_a_task_group_does_not_hide_a_refusal_to_retry(manual):
    @task(retry=0)
    async def grouped():
        async with asyncio.TaskGroup() as group:
            group.create_task(asyncio.to_thread(halve, 1))

    job = run(manual, grouped)
    assert (job.status, job.attempts) == ("dead", 1)


def test_new_limits_reach_the_children(manual):
    manual.pause("children")
    job = run(manual, parent, [2])
    manual.cancel(job.id)
    manual.retry(job.id, memory="12GB")
    assert [each.memory for each in manual.list()] == [12 << 30] * 2


def test_children_are_pruned_only_with_a_parent_that_could_be_retried(manual):
    @task(durable=True, children=[halve], max_attempts=1)
    def gives_up(input, ctx):
        raise RuntimeError(len(ctx.map("halves", halve, [2, 4])))

    manual.pause("held")
    manual.map(gives_up, [1], batch="b", queue="held")
    manual.map(gives_up, [1, 2], batch="b")
    manual.process([gives_up])
    manual.poll()
    assert (manual.stats().value.total, manual.prune("0s")) == (4, 0)
    manual.cancel_all()
    assert manual.prune("0s") == 4
    assert query(manual, "SELECT * FROM tallies") == []


def test_a_park_that_holds_a_lock_does_not_wait_for_ever(manual, monkeypatch):
    monkeypatch.setattr("runner.execution.durable.branches._LONGEST_HOLD", 0.01)

    @task(durable=True)
    async def locked(input, ctx):
        async def parks():
            async with lock:
                await ctx.wait_for_signal("go")

        lock = asyncio.Lock()
        await asyncio.gather(parks(), ctx.step("needs it", lock.acquire))

    assert run(manual, locked).waiting_on == "signal:go"


def test_a_kill_spares_a_child_that_was_retried_by_itself(manual):
    manual.pause("children")
    manual.cancel(run(manual, parent, [2]).id)
    manual.retry((child := manual.list()[0]).id)
    assert (manual.cancel_all(task=parent, kill=True), manual.get(child.id).status) == (0, "pending")
