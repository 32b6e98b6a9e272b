"""Entries for the pool's tests, and ways to follow their jobs from outside the store."""

import textwrap
from pathlib import Path

import psutil

from tests.support import alive, until, write

_PRELUDE = """\
import os, signal, subprocess, sys, time
from runner import task

def note(name, value=None):
    with open(name, "a") as file:
        file.write(f"{os.getpid() if value is None else value}\\n")

def gate(name="go"):
    while not os.path.exists(name):
        time.sleep(0.01)

"""
BASICS = """
    @task
    def pid():
        return os.getpid()

    @task
    def held(name):
        note("started")
        gate(name or "go")
        return os.getpid()
"""


def entry(*sources, path="entry.py"):
    """In it, `note` appends a value (by default the pid) to a file, and `gate` waits for a file."""
    return write(path, _PRELUDE + "\n".join(map(textwrap.dedent, sources or [BASICS])))


def notes(name):
    return Path(name).read_text().splitlines() if Path(name).exists() else []


def pids(name="started", count=1):
    """Waits until that many have been noted."""
    until(lambda: len(notes(name)) >= count)
    return [int(each) for each in notes(name)]


def let_go(name="go"):
    Path(name).touch()


def line_of(text, path="entry.py"):
    return next(n for n, line in enumerate(Path(path).read_text().splitlines(), 1) if text in line)


def run(jobs, task, input=None, **options):
    return jobs.wait(jobs.push(task, input, **options).id, timeout_ms=60_000)


def result(jobs, task, input=None, **options):
    job = run(jobs, task, input, **{"max_attempts": 1, **options})
    assert job.status == "done", job.error
    return job.result


def results(jobs, task, inputs):
    return list(jobs.map(task, inputs, max_attempts=1).results())


def lineage(pid):
    """The slot, template and guard above a job's process."""
    return psutil.Process(pid).parents()[:3]


def await_gone(processes):
    until(lambda: not any(alive(getattr(each, "pid", each)) for each in processes))


def send(processes, number):
    for each in processes:
        try:
            each.send_signal(number)
        except psutil.NoSuchProcess:
            pass
