"""A stored value goes only to a call with the same name and the same arguments."""

import asyncio
import functools
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pydantic
import pytest

from runner import AsyncJobs, JobFailed, Jobs, NonRetryableJobError, task
from runner.execution.durable.arguments import Digester
from tests.api.common import echo, halve, query, run
from tests.support import until

NAMES = ["ann", "bob", "cy"]


def note(value):
    """An effect that no closure carries."""
    with open("ran", "a") as file:
        print(value, file=file)
    return value


def ran():
    return Path("ran").read_text().splitlines() if Path("ran").exists() else []


def resume(jobs, job, payload=None):
    jobs.signal(job.id, "go", payload)
    jobs.poll()
    return jobs.get(job.id)


def order(ctx):
    """Reversed at every second run."""
    return NAMES[:: -1 if len(ctx.jobs.attempts(ctx.job.id)) % 2 == 0 else 1]


@dataclass
class Person:
    name: str


class Account(pydantic.BaseModel):
    name: str


class Customer:
    def __init__(self, name):
        self.name, self.connection = name, sqlite3.connect(":memory:")

    def charge(self):
        return note(self.name)


CALLS = {
    "argument": lambda n: (note, n),
    "lambda": lambda n: (lambda: note(n),),
    "default": lambda n: (lambda n=n: note(n),),
    "partial": lambda n: (functools.partial(note, value=n),),
    "method": lambda n: (Customer(n).charge,),
    "function as an argument": lambda n: (lambda f: f(), lambda: note(n)),
    "dataclass": lambda n: (lambda p: note(p.name), Person(n)),
    "model": lambda n: (lambda a: note(a.name), Account(name=n)),
    "path": lambda n: (lambda p: note(p.name), Path(n)),
    "array": lambda n: (lambda a: note(str(a[0])), np.array([n])),
    "pandas": lambda n: (lambda f: note(f.n[0]), pd.DataFrame({"n": [n], "x": [1.5]})),
    "polars": lambda n: (lambda f: note(f["n"][0]), pl.DataFrame({"n": [n], "x": [1.5]})),
    "with a connection": lambda n: (
        lambda _, d: note(d["n"]),
        sqlite3.connect(":memory:"),
        {"n": n, 1: Decimal(1)},
    ),
}


@pytest.mark.parametrize("how", CALLS)
def test_a_reordered_loop_gets_its_own_values(client, how):
    @task(durable=True)
    def loop(_, ctx):
        out = {n: ctx.step("charge", *CALLS[how](n)) for n in order(ctx)}
        ctx.wait_for_signal("go")
        return out

    assert (resume(client, run(client, loop)).result, ran()) == ({n: n for n in NAMES}, NAMES)


def test_functions_of_one_name_are_told_apart(manual):
    @task(durable=True)
    def loop(_, ctx):
        methods = {"ann": str.upper, "bob": str.title, "cy": str.lower}
        out = {n: ctx.step("case", methods[n], "aB") for n in order(ctx)}
        return [out, ctx.wait_for_signal("go")][0]

    assert resume(manual, run(manual, loop)).result == {"ann": "AB", "bob": "Ab", "cy": "ab"}


def test_changed_arguments_stop_the_job_before_the_call_and_a_retry_runs_it(manual):
    @task(durable=True)
    def pays(_, ctx):
        ctx.step("pay", note, value=Path("token").read_text())
        return ctx.wait_for_signal("go")

    Path("token").write_text("first secret")
    job = run(manual, pays)
    Path("token").write_text("second secret")
    job = resume(manual, job, 1)
    assert (job.status, job.error.reason, ran()) == ("error", "replay", ["first secret"])
    for part in (
        "step 'pay' at test_replay.py:",
        "number 1",
        "differs in: value",
        "sorted",
        "tuple",
        "retry",
    ):
        assert part in job.error.message
    assert "secret" not in job.error.message + str(query(manual, "SELECT shown, arguments FROM steps"))
    manual.retry(job.id)
    manual.poll()
    assert (manual.get(job.id).result, ran()) == (1, ["first secret", "second secret"])


def test_a_retry_excuses_only_the_replay_that_follows_it(manual):
    @task(durable=True, max_attempts=1)
    def pays(_, ctx):
        ctx.step("pay", note, Path("amount").read_text())
        Path("mended").read_text()
        ctx.wait_for_signal("go")

    Path("amount").write_text("1")
    job = run(manual, pays)
    Path("mended").touch()
    manual.retry(job.id)
    manual.poll()
    Path("amount").write_text("2")
    assert (resume(manual, job).error.reason, ran()) == ("replay", ["1"])


def test_a_tuple_is_the_whole_identity(manual):
    @task(durable=True, retry=0)
    def uploads(_, ctx):
        out = {}
        for n in order(ctx):
            out[n] = ctx.step(("upload", n), lambda token, n=n: note(n), ctx.attempt)
            assert ctx.attempt > 1  # so the loop is cut short, and then reordered
        return out

    assert (run(manual, uploads).result, ran()) == ({n: n for n in NAMES}, ["ann", "cy", "bob"])


def deploy(jobs, job, handler):
    with Jobs.open(jobs.location, service=False, tasks=[task(name="t", durable=True)(handler)]) as newer:
        return resume(newer, job)


def first_version(_, ctx):
    return [ctx.step("charge", lambda: note("charged")), ctx.wait_for_signal("go")][0]


def test_a_renamed_step_does_not_run_again(db, client):
    job = run(client, task(name="t", durable=True)(first_version))
    job = deploy(client, job, lambda _, ctx: ctx.step("pay", note, "charged"))
    assert (job.error.reason, ran()) == ("replay", ["charged"])
    assert "'pay'" in job.error.message and "'charge'" in job.error.message


def test_edits_that_leave_the_calls_alone_need_nothing(db, client):
    def edited(_, ctx):
        def renamed():
            return note("charged differently")

        charged = ctx.step("charge", renamed)
        ctx.step("added", note, "added")
        return [charged, ctx.wait_for_signal("go")][0]

    job = deploy(client, run(client, task(name="t", durable=True)(first_version)), edited)
    assert (job.result, ran()) == ("charged", ["charged", "added"])


def test_the_steps_inside_an_unfinished_one_are_not_run_again_for_other_arguments(manual):
    @task(durable=True, retry=0)
    def nests(_, ctx):
        def outer(attempt):
            ctx.step("inner", note, "inner")
            ctx.wait_for_signal("go")

        ctx.step("outer", outer, len(ctx.jobs.attempts(ctx.job.id)))

    assert (resume(manual, run(manual, nests)).error.reason, ran()) == ("replay", ["inner"])


def test_what_a_step_changes_does_not_trouble_the_replay(manual):
    class Session:
        calls = 0

        def send(self, n):
            self.calls += 1
            return note(n)

    @task(durable=True)
    def counts(_, ctx):
        session, cache, total = Session(), {}, 0

        def work(n):
            nonlocal total
            total += 1
            return cache.setdefault(n, note(n))

        out = [[ctx.step("send", session.send, n), ctx.step("work", work, n)] for n in NAMES]
        return [out, ctx.wait_for_signal("go")][0]

    assert resume(manual, run(manual, counts)).result == [[n, n] for n in NAMES]
    assert len(ran()) == 6


@pytest.mark.parametrize("make", [lambda n: [{"id": i} for i in range(n)], lambda n: dict.fromkeys(range(n))])
def test_a_loop_reads_a_large_container_only_once(make, monkeypatch):
    def visits(n):
        digester, rows, grown, seen = Digester(len), make(n), [], []
        real = digester._text
        monkeypatch.setattr(digester, "_text", lambda value: seen.append(None) or real(value))
        for i in range(n):
            grown.extend([i] * 10)
            digester.of_call(lambda: (rows, grown), (i,), {})
        return len(seen)

    assert visits(10_000) < 15 * visits(1000)


def test_a_large_buffer_that_is_filled_anew_is_read_anew():
    digester, buffer = Digester(len), list(range(5000))
    first = digester.of_call(sum, (buffer,), {}).digest
    buffer[:] = range(5000, 10_000)
    assert (
        first
        != digester.of_call(sum, (buffer,), {}).digest
        == Digester(len).of_call(sum, ([*buffer],), {}).digest
    )


def test_threads_hold_their_new_calls(manual):
    @task(durable=True, retry=0)
    def threaded(_, ctx):
        with ThreadPoolExecutor(3) as threads:
            names = NAMES[-1:] if ctx.attempt == 1 else NAMES
            out = list(threads.map(lambda n: ctx.step("charge", note, n), names))
        assert ctx.attempt > 1
        return out

    assert (run(manual, threaded).result, sorted(ran())) == (NAMES, NAMES)


def test_the_records_of_a_map_line_up_with_its_inputs_as_now_given(manual):
    @task(durable=True, children=[echo])
    def maps(_, ctx):
        names = order(ctx)
        return {n: child.result for n, child in zip(names, ctx.map("m", echo, names), strict=True)}

    job = run(manual, maps)
    assert (job.result, len(manual.list(parent_id=job.id))) == ({n: n for n in NAMES}, 3)


@pytest.mark.parametrize(("later", "result"), [("c", ["c"]), ("dcab", list("dcab")), ("cd", None)])
def test_a_map_whose_inputs_change_never_pairs_them_wrongly(manual, later, result):
    @task(durable=True, children=[echo])
    def maps(_, ctx):
        inputs = later if ctx.jobs.list(parent_id=ctx.job.id) else "abc"
        return [child.result for child in ctx.map("m", echo, list(inputs))]

    job = run(manual, maps)
    assert (job.result, job.error and job.error.reason) == (result, None if result else "replay")
    assert len(manual.list(parent_id=job.id)) == len({*"abc", *(result or ())})


@task(max_attempts=1)
def invoice(who):
    assert who != "bob" or Path("mended").exists()
    return who


@pytest.mark.parametrize("retried", ["parent", "child, then parent"])
def test_a_retried_parent_whose_child_now_succeeds(manual, retried):
    @task(durable=True, children=[invoice, echo])
    def billing(people, ctx):
        done = [each.result for each in ctx.map("invoices", invoice, people) if each.status == "done"]
        out = {who: ctx.step("charge", note, who) for who in done}
        mailed = [each.result for each in ctx.map("mails", echo, done)]
        if len(out) < len(people):
            raise NonRetryableJobError
        return [out, mailed]

    job = run(manual, billing, NAMES)
    Path("mended").touch()
    if retried != "parent":
        manual.retry_all(task=invoice)
    manual.retry(job.id)
    manual.poll()
    assert (manual.get(job.id).result, ran()) == ([{n: n for n in NAMES}, NAMES], ["ann", "cy", "bob"])
    assert len(manual.list(task=echo)) == 3


def test_reading_a_failed_childs_result_ends_the_parent_at_once(manual):
    @task(durable=True, children=[halve])
    def sums(numbers, ctx):
        children = ctx.map("halves", halve, numbers)
        ctx.step("keep", lambda: [repr(children), children])
        return sum(child.result for child in children)

    manual.process([sums])
    batch = manual.map(sums, [[2, 3]], batch="b")
    manual.poll()
    (job,) = batch.records()
    assert (job.status, job.attempts, job.error.type) == ("dead", 1, JobFailed.__name__)
    assert {group.task for group in manual.reports.errors(batch="b")} == {"sums", "halve"}
    (summary,) = manual.reports.overview().batches
    assert (summary.stats.dead, summary.children, batch.stats().total) == (2, 2, 1)
    assert batch.retry() == 2 and manual.stats().value.pending == 2


async def first_of(*awaitables):
    tasks = [asyncio.ensure_future(each) for each in awaitables]
    done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    assert len(done) == 1
    return tasks.index(done.pop())


@task(durable=True)
async def either(_, ctx):
    winner = await first_of(ctx.wait_for_signal("yes"), ctx.wait_for_signal("no"), ctx.sleep("late", "1h"))
    note(winner)
    return [winner, await ctx.wait_for_signal("go")][0]


@pytest.mark.parametrize(("sent", "winner"), [(["yes"], 0), (["no"], 1), (["no", "yes"], 1), ([], 2)])
def test_the_first_of_several_waits_wakes_the_job_and_wins_every_replay(manual, clock, sent, winner):
    job = run(manual, either)
    assert (job.waiting_on, ran()) == ("signal:yes, signal:no, sleep:late", [])
    for name in sent:
        manual.signal(job.id, name)
    clock.advance("0s" if sent else "1h")
    assert manual.poll() == 1
    manual.signal(job.id, "yes")
    clock.advance("2h")
    assert (resume(manual, job).result, set(ran())) == (winner, {str(winner)})


def test_a_branch_goes_on_beside_a_wait(manual, clock):
    @task(durable=True, children=[echo])
    async def reminds(_, ctx):
        async def reminder():
            await asyncio.sleep(0.05)  # it reaches its own wait after the other has
            await ctx.sleep("rest", "1s")
            (child,) = await ctx.map("m", echo, ["reminded"])
            await ctx.step("mail", note, child.result)

        async with asyncio.TaskGroup() as group:
            group.create_task(reminder())
            group.create_task(ctx.map("held", echo, [1], queue="held"))
            group.create_task(ctx.wait_for_signal("go"))

    manual.pause("held")
    job = run(manual, reminds)
    clock.advance("1s")
    manual.poll()
    assert ran() == ["reminded"]
    manual.resume("held")
    assert (resume(manual, job).status, ran()) == ("done", ["reminded"])


def test_waits_side_by_side_on_a_callers_own_loop(db):
    async def main():
        async with await AsyncJobs.open(tasks=[either], concurrency=4) as jobs:
            ids = [(await jobs.push(either)).id for _ in range(4)]
            await asyncio.to_thread(until, lambda: jobs.sync.stats().value.waiting == 4)
            for id in ids:
                await jobs.signal(id, "no")
                await jobs.signal(id, "go")
            return [(await jobs.wait(id, timeout_ms="30s")).result for id in ids]

    assert asyncio.run(main()) == [1] * 4


def test_an_idempotency_key_lasts_as_long_as_the_work_does(client):
    @task(retry=0, max_attempts=2)
    def keyed(_, ctx):
        note(ctx.idempotency_key)
        Path("mended").read_text()

    job = run(client, keyed)
    client.backup("copy.db")
    Path("mended").touch()
    with Jobs.open("copy.db", service=False, tasks=[keyed]) as copy:
        assert copy.retry(job.id) and copy.poll() == 1
        assert len(ran()) == 3 and len(set(ran())) == 1
        assert not copy.retry(job.id) and copy.retry(job.id, redo=True) and copy.poll() == 1
        assert [each.outcome for each in copy.attempts(job.id)] == ["failed", "failed", "done", "done"]
        assert run(copy, keyed).id == run(client, keyed).id
    client.map(keyed, [1, 2])
    client.poll()
    assert len(set(ran())) == 6
