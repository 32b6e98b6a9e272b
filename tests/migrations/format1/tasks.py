"""The tasks that made the format 1 stores. The stores hold their names, and those of their steps."""

import asyncio
import os
import sys
import time
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from runner import NonRetryableJobError, SignalTimeout, task

LEDGER = "ran.txt"
REPAIRED = "repaired"  # `fragile` fails until this file exists


def inputs():
    """What the batch "whole" holds once, and the batch "half" twice."""
    import numpy

    return [
        {-999: 0},
        {2: "b", 10: "a", 1.5: None},
        numpy.array([[1, 2], [3, 4]]),
        numpy.float32(0.5),
        (1, "two", (3.0,)),
        float("nan"),
        {"z": float("-inf"), "a": 2**70},
        "data/2026/orders.csv",
        PurePosixPath("data/2026/refunds.csv"),
        {"$": "bytes", "v": "AA=="},
        {"__type__": "set", "items": [1]},
        "~[1]",
        "!x",
        "caf\u00e9 \x00 \udc80 '%s' \\",
        "",
        None,
        {"text": "long " * 400, 7: (1, 2)},
    ]


def note(ctx, what, value=None):
    """Records in the working folder that `what` ran, and returns `value`."""
    with open(LEDGER, "a") as file:
        file.write(f"{ctx.job.id} {what}\n")
    return value


def ran():
    """What has run for each job, in order."""
    found = {}
    for line in Path(LEDGER).read_text().splitlines():
        id, what = line.split(" ", 1)
        found.setdefault(id, []).append(what)
    return found


@task
def echo(input, ctx):
    return note(ctx, "echo", input)


@task
def square(n, ctx):
    return note(ctx, "square", n * n)


@task(cron="0 3 * * *")
def nightly(input, ctx):
    return note(ctx, "nightly", ctx.scheduled_for)


@task
def chatty(input, ctx):
    print(f"attempt {ctx.attempt}: caf\u00e9", flush=True)
    print("a warning", file=sys.stderr, flush=True)
    os.write(1, b"not text: \xff\x00\n")
    ctx.progress(3, 4)
    return flaky(input, ctx)


@task(retry="1h")
def flaky(input, ctx):
    note(ctx, f"attempt {ctx.attempt}")
    if ctx.attempt == 1:
        raise ConnectionError("the first attempt fails")
    return input


@dataclass
class Order:
    count: int


@task(schema=Order)
def typed(order):
    return order.count


@task(durable=True)
def sleeper(input, ctx):
    def outer():
        return note(ctx, "outer", ctx.step("inner", note, ctx, "inner", 20) + 1)

    def refuse():
        note(ctx, "refuse")
        raise KeyError("missing")

    loop = [ctx.step("item", note, ctx, f"item {n}", n * 10) for n in range(3)]
    nested = ctx.step("outer", outer)
    try:
        ctx.step("refuse", refuse)
    except KeyError as error:
        caught = list(error.args)
    shapes = ctx.step("shapes", note, ctx, "shapes", [(1, 2), {-999: 0}, {"$": "bytes", "v": "AA=="}, "~[1]"])
    ctx.sleep("nap", "1d")
    early = ctx.wait_for_signal("early")
    return ctx.step("last", note, ctx, "last", [loop, nested, caught, shapes, early])


@task(durable=True)
async def gatherer(input, ctx):
    async def fetch(name):
        await asyncio.sleep(0)
        return note(ctx, name, name.upper())

    values = await asyncio.gather(*(ctx.step(name, fetch, name) for name in "abc"))
    await ctx.sleep("nap", "1d")
    return [*values, await ctx.step("last", fetch, "last")]


@task(durable=True)
def approval(timeout, ctx):
    draft = ctx.step("draft", note, ctx, "draft", "text")
    ctx.sleep("settle", "1s")
    first = ctx.wait_for_signal("approve")
    try:
        second = ctx.wait_for_signal("approve", timeout=timeout)
    except SignalTimeout:
        second = "timed out"
    return ctx.step("last", note, ctx, "last", [draft, first, second])


@task(durable=True)
def parent(count, ctx):
    numbers = ctx.step("plan", note, ctx, "plan", list(range(1, count + 1)))
    children = ctx.map("squares", square, numbers, queue="parts")
    return ctx.step("last", note, ctx, "last", [child.result for child in children])


@task(durable=True)
def fragile(input, ctx):
    def last():
        if not os.path.exists(REPAIRED):
            raise NonRetryableJobError("not repaired")
        return note(ctx, "last", values)

    values = [ctx.step(name, note, ctx, name, name) for name in ("one", "two")]
    return ctx.step("last", last)


@task(durable=True)
def stuck(input, ctx):
    first = ctx.step("first", note, ctx, "first", 1)
    if ctx.attempt == 1:
        ctx.progress(1, 2)
        time.sleep(60)  # its worker is killed here
    return ctx.step("last", note, ctx, "last", first + 1)


TASKS = [echo, square, nightly, chatty, flaky, typed, sleeper, gatherer, approval, parent, fragile, stuck]
