"""Large batches, each handled in a process of its own so that its peak memory can be read."""

import itertools
import os

from bench import fixtures
from bench.processes import expect, peak_mb, timed
from runner import Jobs


def submit(store, task, count, missing):
    """Maps `count` inputs, of which the batch lacks `missing`. Returns inputs a second, and peak MB."""
    with Jobs.open(store) as jobs:
        inputs = fixtures.numbers(count)
        seconds, batch = timed(lambda: jobs.map(task, inputs, batch=fixtures.BULK, queue=fixtures.BULK))
    expect(batch.added, missing, "jobs added")
    return count / seconds, peak_mb(os.getpid())


def read(store, count):
    """Peak MB after a tenth of the results, and after all of them."""
    peaks = []
    with Jobs.open(store) as jobs:
        pairs = zip(jobs.batch(fixtures.BULK).results(), fixtures.numbers(count), strict=True)
        for part in (itertools.islice(pairs, count // 10), pairs):
            expect(sum(found != wanted for found, wanted in part), 0, "wrong results")
            peaks.append(peak_mb(os.getpid()))
    return peaks
