"""Handlers with known faults, and their mended twins. A comment marks the line that must be blamed."""

import asyncio
import fcntl
import os
import sqlite3
import time
import uuid
from pathlib import Path

from runner import task


def add_line(text):
    with open("log.txt", "a") as file:  # blame: append, stepped, awaited
        file.write(text + "\n")


def put_line(ctx, name):
    with ctx.atomic_path(name) as draft:
        draft.write_text("whole\n")


@task
def append():
    add_line("once")


@task
def append_mended(_, ctx):
    put_line(ctx, "log.txt")


@task
def insert():
    db = sqlite3.connect("out.db")
    db.execute("CREATE TABLE IF NOT EXISTS t (n)")
    db.execute("INSERT INTO t VALUES (1)")
    db.commit()  # blame: insert


@task
def insert_mended():
    db = sqlite3.connect("out.db")
    db.execute("CREATE TABLE IF NOT EXISTS t (n PRIMARY KEY)")
    db.execute("INSERT OR IGNORE INTO t VALUES (1)")
    db.commit()


@task
def skip():
    if not os.path.exists("out.txt"):
        with open("out.txt", "w") as file:  # blame: skip
            file.write("whole\n")


@task
def skip_mended(_, ctx):
    if not os.path.exists("out.txt"):
        put_line(ctx, "out.txt")


@task
def lock():
    Path("lock").touch(exist_ok=False)  # blame: lock
    Path("out.txt").write_text("whole\n")
    os.unlink("lock")


@task
def lock_mended():
    with open("lock", "w") as file:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        Path("out.txt").write_text("whole\n")


@task(durable=True)
def stepped(_, ctx):
    ctx.step("write", add_line, "once")
    ctx.sleep("rest", "30d")


@task(durable=True)
def stepped_mended(_, ctx):
    ctx.step("write", put_line, ctx, "log.txt")
    ctx.sleep("rest", "30d")
    return [ctx.job.id, os.getcwd(), ctx.attempt]


@task
async def awaited():
    await asyncio.sleep(0)
    add_line("once")


@task(durable=True)
async def awaited_mended(_, ctx):
    await ctx.step("write", put_line, ctx, "log.txt")
    await ctx.sleep("rest", "1h")


@task
def square(n):
    return n * n


@task(durable=True, children=[square])
def fan(_, ctx):
    return [job.result for job in ctx.map("squares", square, [2, 3])] + [ctx.wait_for_signal("go")]


@task
def spin():
    while os.path.exists("lock"):
        time.sleep(0.01)
    os.mkdir("lock")  # blame: spin
    os.rmdir("lock")


@task
def loop():
    total = 0
    for n in range(1000):
        total += n
    return total


@task
def fickle():
    return str(uuid.uuid4())


@task
def broken(input):
    return input["missing"]
