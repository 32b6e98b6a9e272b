"""Tasks for these tests. They note each run in the working folder, and may wait there for a file."""

import os
import time
from pathlib import Path

from runner import task


def note(name, line):
    with open(f"{name}.runs", "a") as file:
        file.write(f"{line}\n")


def runs(name):
    path = Path(f"{name}.runs")
    return path.read_text().splitlines() if path.exists() else []


def await_file(name):
    while not os.path.exists(name):
        time.sleep(0.01)


@task
def quick(input):
    note("quick", input)
    return input


@task
def held(name, ctx):
    note(name, os.getpid())
    print("holding", flush=True)
    ctx.progress(1, 2)
    await_file(name)
    note(f"{name}-end", os.uname().nodename)
    return {"host": os.uname().nodename, "time": time.time()}


@task(durable=True)
def held_step(name, ctx):
    def hold():
        note(name, os.getpid())
        await_file(name)
        note(f"{name}-end", "")
        return "stored"

    return ctx.step("hold", hold)


@task(durable=True)
def signalled(input, ctx):
    return ctx.wait_for_signal("go")


@task(durable=True)
def fan(inputs, ctx):
    return [child.result for child in ctx.map("children", quick, inputs)]
