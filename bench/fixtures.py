"""Large stores. Their jobs are pushed as usual, and then moved by one statement instead of being run."""

import json
import os
import shutil

from bench.processes import expect
from runner import Jobs
from runner.model import states
from runner.store import ops

MILLION = 1_000_000
# The name of the batch and of the queue that hold a fixture's rows.
BULK = "bulk"


def million(lab, kind):
    """The path of a store that holds a million rows. Scenarios share it, and may add to it."""
    if kind not in lab.fixtures:
        path = lab.path()
        if kind in ("due", "paused", "done"):
            shutil.copy(million(lab, "untouched"), path)
        with Jobs.open(path, service=False) as jobs:
            count = lab.scaled(MILLION)
            if kind == "untouched":
                fill(jobs, count)
            elif kind == "not yet due":
                fill(jobs, count, delay="7d", priority=100)
            elif kind == "for another task":
                fill(jobs, count, task="another")
            elif kind == "paused":
                jobs.pause(BULK)
            elif kind == "done":
                finish(jobs)
        with open(path, "rb") as file:
            os.fsync(file)  # or the kernel would write it out during a race
        lab.fixtures[kind] = path
    return lab.fixtures[kind]


def fill(jobs, count, task="work", batch=BULK, **options):
    added = jobs.map(task, numbers(count), batch=batch, queue=BULK, **options).added
    expect(added, count, "jobs added")


def numbers(count):
    return (f"data/{number:07}.csv" for number in range(count))


def finish(jobs):
    _move(jobs, BULK, states.DONE, "result = input, started_at = :now, finished_at = :now")


def fail(jobs, count):
    fill(jobs, count, batch="failed")
    error = {"message": "bad row", "stack": "", "type": "ValueError", "reason": "exception"}
    changes = "reason = 'exception', error = :error, error_site = :site, finished_at = :now"
    site = json.dumps(["ValueError", "load.py:7"])
    _move(jobs, "failed", states.DEAD, changes, error=json.dumps(error), site=site)


def park(jobs, count):
    """Half wait for a signal, and half sleep for a week."""
    for state, call, wake_at in (
        (states.LISTENING, "signal:approval", "NULL"),
        (states.SLEEPING, "sleep:week", ":now + id + 604800000"),
    ):
        fill(jobs, count // 2, batch=state)
        _move(jobs, state, state, f"durable = 1, waiting_on = :call, wake_at = {wake_at}", call=call)
    expect(jobs.stats().value.waiting, count, "parked jobs")


def _move(jobs, batch, state, changes, **values):
    @ops.syncs
    def move(tx):
        lane = tx.first(dict, "SELECT queue, task, batch FROM jobs WHERE batch = :batch LIMIT 1", batch=batch)
        sql = f"UPDATE jobs SET state = :state, attempts = 1, runs = 1, {changes} WHERE batch = :batch"
        tx.execute(sql, state=state, batch=batch, now=tx.now, **values)
        tx.count(lane, states.READY, -count)
        tx.count(lane, state, count)

    count = jobs.batch(batch).stats().pending
    jobs._store.run(move)
