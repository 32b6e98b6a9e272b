"""Mapping over many inputs."""

import json
import os
import sys
from functools import partial
from pathlib import Path

from bench import fixtures, mapping
from bench.figures import figure
from bench.processes import RUNNER, call, entry, expect, output, timed, workers
from bench.scenarios.writes import result
from bench.workloads import wordcount
from runner import Jobs


def bulk(lab):
    """A million inputs, once: submitted beside a running job, mapped again when done, and read back."""
    count, store, path = lab.scaled(fixtures.MILLION), lab.path(), lab.path()
    with Jobs.open(store, service=False) as jobs:
        jobs.push("work", path)
    # The second worker is there to take the job over if the first cannot renew its lease.
    start = partial(workers, store, "hold", "--lease", "1s", size=1)
    with start() as first, start() as second:
        first.ready()
        second.ready()
        first.stamps(path, 1)
        rate, peak = call(mapping.submit, store, "another", count, count)
        starts = len(first.stamps(path, 1))
    yield figure("Mapping a million inputs", "jobs/s", {"runner": [rate]}, at_least=100_000)
    yield figure("Peak memory of mapping", "MB", {"runner": [peak]}, at_most=100)
    yield figure("A job that ran meanwhile on a 1 s lease", "starts", {"runner": [starts]}, at_most=1)

    done = fixtures.million(lab, "done")
    again, peak = call(mapping.submit, done, "work", count, 0)
    yield figure("Mapping a finished million", "inputs/s", {"again": [again], "at first": [rate]}, at_least=1)
    yield figure("Peak memory of mapping again", "MB", {"runner": [peak]}, at_most=100)
    tenth, whole = call(mapping.read, done, count)
    yield figure("Peak memory of results", "MB", {"a million": [whole], "100,000": [tenth]}, at_most=1.2)


def files(lab):
    """`runner map --entry` on 5,000 small files, against GNU parallel, which is timed on 150 and scaled."""
    os.mkdir(folder := lab.path())
    paths = [f"{folder}/{number}.txt" for number in range(lab.scaled(5000))]
    for number, path in enumerate(paths):
        Path(path).write_text(f"line of file {number}\n" * (50 + number % 100))

    def rate(command, some):
        seconds, printed = timed(output, command, "\n".join(some) + "\n")
        wanted = [wordcount.count(path) for path in some]
        expect([json.loads(line) for line in printed.splitlines()], wanted, "the output")
        return len(some) / seconds

    def ours():
        return rate(
            [RUNNER, "map", "count", "--entry", entry("files"), "--size", "2", "--db", lab.path()], paths
        )

    def parallel(count):
        return rate(
            ["parallel", "--jobs=2", "--keep-order", sys.executable, wordcount.__file__], paths[:count]
        )

    def scaled():
        # Its own start-up is paid once, however many files there are.
        few, more = 2, lab.scaled(150)
        base, longer = few / parallel(few), more / parallel(more)
        return len(paths) / (base + (longer - base) / (more - few) * (len(paths) - few))

    runs = lab.race({"runner": ours, "GNU parallel (scaled)": scaled})
    yield figure("5,000 small files, end to end", "files/s", runs, at_least=5)


def fanout(lab):
    """ctx.map over 10,000 children against 1,000, in reused processes."""

    def ms_per_child(count):
        with Jobs.open(lab.path()) as jobs:
            jobs.workers(entry("flows"), size=2, reuse=0)
            result(jobs, "parent", 2)
            seconds, total = timed(result, jobs, "parent", count)
        expect(total, sum(range(count)), "the children's sum")
        return seconds * 1000 / count

    sides = {f"{count:,} children": partial(ms_per_child, lab.scaled(count)) for count in (10_000, 1000)}
    yield figure("ctx.map, from push to join", "ms/child", lab.race(sides), at_most=1.2)
