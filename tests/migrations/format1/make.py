"""Made the format 1 stores. It is to be run at commit b4caf28 (version 0.1.0), and at no other.

Tracebacks are stored, so use a neutral folder. Copy this folder's Python files to /srv/app, unpack that
commit into /srv/app/lib, and there, with pg_dump on the PATH and the URL of an empty database:

    PYTHONPATH=lib:lib/pool:lib/entrypoints python make.py URL

It writes sqlite.db, postgres.sql, sqlite.json and postgres.json into out/.
"""

import json
import multiprocessing
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import psycopg
import tasks
from reading import plain, read

import runner
from runner import Jobs, task
from runner.store import states
from runner.testing import ManualClock

START = datetime(2026, 1, 5, 2, 59, tzinfo=UTC)
STATES = "SELECT id, state FROM {} ORDER BY id"


def until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def run_in_pool(db, clock):
    with Jobs.open(db, clock=clock, scheduler=False) as jobs:
        job = jobs.push("chatty", "hello", retry=0, timeout_ms=60_000, memory="2GB")
        jobs.workers("tasks.py", size=1)
        assert jobs.wait(job.id, timeout_ms=30_000).status == "done"
    return job.id


def run_inline(db, clock):
    with Jobs.open(db, clock=clock, service=False) as jobs:

        @task(name="square")
        def square_then_pause(n, ctx):
            if n == 2:
                jobs.pause("parts")  # leaves the other children pending
            return tasks.square(n, ctx)

        jobs.process([square_then_pause, *(each for each in tasks.TASKS if each is not tasks.square)])
        jobs.schedule(
            "sync", "echo", {"source": "rates", 1: (2,)}, every="15m", queue="timed", overlap="allow",
            catchup="one", retry={"base_ms": 500, "jitter": True}, max_attempts=5, priority=2,
            timeout_ms=9000,
        )  # fmt: skip
        jobs.pause("held")
        named = {
            "large": jobs.push("echo", {"text": "large " * 400}),
            "sleeper": jobs.push("sleeper"),
            "gatherer": jobs.push("gatherer"),
            "listening": jobs.push("approval"),
            "answered": jobs.push("approval", "2d"),
            "unanswered": jobs.push("approval", "2d"),
            "parent": jobs.push("parent", 4),
            "dead": jobs.push("fragile"),
            "error": jobs.push("typed", {"count": "many"}),
            "retrying": jobs.push("flaky", "again"),
            "cancelled": jobs.push("echo", "unwanted"),
            "delayed": jobs.push("echo", "later", delay="3d", priority=-1),
            "keyed": jobs.push("echo", "keyed", queue="held", key="order:7", priority=5, max_attempts=7),
        }
        jobs.cancel(named["cancelled"].id)
        jobs.map("echo", tasks.inputs(), batch="whole")
        jobs.map("echo", tasks.inputs(), batch="half")
        jobs.poll()
        clock.advance("1m")
        assert len(jobs.tick()) == 2
        for name in ("listening", "answered", "unanswered"):
            jobs.signal(named[name].id, "approve", "first")
        jobs.poll()
        jobs.signal(named["sleeper"].id, "early", {"__type__": "set", "items": [1]})
        jobs.resume("parts")
        jobs.map("echo", tasks.inputs() * 2, batch="half")
        named["running"] = jobs.push("stuck", queue="slow")
    return {name: job.id for name, job in named.items()}


def serve(db, now):
    with Jobs.open(db, clock=ManualClock(now), scheduler=False) as jobs:
        jobs.process([tasks.stuck], queues=["slow"])
        time.sleep(60)


def kill_a_worker(db, clock, id):
    worker = multiprocessing.get_context("spawn").Process(target=serve, args=(db, clock.now()))
    worker.start()
    try:
        with Jobs.open(db, clock=clock, service=False) as jobs:
            until(lambda: jobs.get(id).progress and jobs.reports.workers())
    finally:
        worker.kill()
        worker.join()


def prune_the_last_job(db):
    """It ends a day before the others, so that it alone is pruned."""
    with Jobs.open(db, clock=ManualClock(START - timedelta(days=1)), service=False) as jobs:
        job = jobs.push("echo")
        jobs.cancel(job.id)
        assert jobs.prune("0s") == 1
    return job.id


def make(db):
    clock = ManualClock(START)
    named = {"chatty": run_in_pool(db, clock), **run_inline(db, clock)}
    kill_a_worker(db, clock, named["running"])
    named["pruned"] = prune_the_last_job(db)
    clock.advance("5m")  # past the lease, and short of every timer
    with Jobs.open(db, clock=clock, service=False) as jobs:
        return {"now": clock.now().isoformat(), "named": named, "read": plain(read(jobs))}


def record(name, expected, rows):
    expected["states"] = {str(id): state for id, state in rows}
    assert set(expected["states"].values()) == set(states.STATUS)
    Path(f"out/{name}.json").write_text(json.dumps(expected, indent=1) + "\n")


def main(url):
    assert runner.__version__ == "0.1.0"
    Path("out").mkdir()

    expected = make("jobs.db")
    with closing(sqlite3.connect("jobs.db")) as connection:
        record("sqlite", expected, connection.execute(STATES.format("jobs")).fetchall())
        assert connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone() == (0, 0, 0)
    shutil.copyfile("jobs.db", "out/sqlite.db")

    expected = make(url)
    with psycopg.connect(url) as connection:
        record("postgres", expected, connection.execute(STATES.format("runner.jobs")).fetchall())
    dump = subprocess.check_output(["pg_dump", "--inserts", "--no-owner", "--schema=runner", url], text=True)
    # Only psql understands the lines that start with a backslash.
    lines = [line for line in dump.splitlines() if not line.startswith("\\")]
    Path("out/postgres.sql").write_text("\n".join(lines).strip() + "\n")


if __name__ == "__main__":
    main(sys.argv[1])
