import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from runner import BatchNotFound, JobFailed, JobNotFound, Jobs, task
from runner.api import batch as batches
from runner.api import mapping
from tests.api.common import echo, halve


def test_mapping_again_adds_only_what_is_lacking(manual):
    large = "x" * 5000
    manual.process([echo])
    assert manual.map(echo, [1, 1, {"a": 1, "b": 2}, large], batch="b").added == 4
    manual.poll()
    assert manual.map(echo, iter([1, 1, {"b": 2, "a": 1}, large, 5]), batch="b").added == 1
    reordered = [large, 6, 1, {"b": 2, "a": 1}, 1, 1]
    batch = manual.map(echo, reordered, batch="b")
    assert (batch.added, manual.poll(), list(batch.results())) == (2, 3, reordered)
    assert list(manual.batch("b").results()) == [1, 1, {"a": 1, "b": 2}, large, 5, 6, 1]
    assert manual.map(echo, [1]).name != manual.map(echo, [1]).name


def test_refusals(manual, monkeypatch):
    monkeypatch.setattr(mapping, "_CHUNK", 2)
    with pytest.raises(ValueError, match="item 4") as refusal:
        manual.map(echo, [1, 2, 3, range(4)], batch="b")
    assert "2 jobs were added" in refusal.value.__notes__[0]
    with pytest.raises(ValueError, match="belongs to task 'echo'"):
        manual.map(halve, [1], batch="b")
    with pytest.raises(ValueError, match="no key"):
        manual.map(echo, [1], key="k")
    with pytest.raises(BatchNotFound):
        manual.batch("other")


def test_concurrent_maps_make_each_job_once(manual, monkeypatch):
    monkeypatch.setattr(mapping, "_CHUNK", 7)

    def submit(step):
        inputs = [n % 40 for n in range(60)][::step]
        with Jobs.open(service=False) as jobs:
            batch = jobs.map(echo, inputs, batch="b")
            assert [job.input for job in batch.records(wait=False)] == inputs
            return batch.added

    with ThreadPoolExecutor(4) as threads:
        assert sum(threads.map(submit, [1, -1, 1, -1])) == manual.stats().value.total == 60


def test_results_completion_cancel_retry_and_prune(manual):
    manual.process([halve])
    batch = manual.map(halve, [2, 3, 4])
    assert (batch.cancel(), batch.retry()) == (3, 3)
    first = manual.list()[-1]
    manual.cancel(first.id)
    completed = batch.as_completed()
    assert (next(completed).id, manual.prune("0s")) == (first.id, 0)
    manual.retry(first.id)
    manual.poll()
    assert [job.input for job in completed] == [3, 4]
    assert (batch.wait().done, batch.stats().dead) == (2, 1)
    results = batch.results()
    assert next(results) == 1
    with pytest.raises(JobFailed, match="3 is odd"):
        next(results)
    assert manual.prune("0s") == 3


def test_a_prune_cannot_silently_shorten_the_results(manual, monkeypatch):
    monkeypatch.setattr(batches, "_CHUNK", 2)
    monkeypatch.setattr(batches, "_PAGE", 2)
    manual.process([echo])
    manual.map(echo, range(5), batch="b")
    manual.poll()
    results = manual.batch("b").results()
    assert next(results) == 0
    manual.prune("0s")
    with pytest.raises(JobNotFound, match="3 jobs of batch 'b' were pruned"):
        list(results)


def test_a_failure_is_stored_under_the_longest_names(manual):
    rng = random.Random(1)
    name, queue, batch = ("".join(chr(rng.randrange(0x4E00, 0x9FFF)) for _ in range(255)) for _ in range(3))

    def raises():
        raise type(name, (Exception,), {})

    manual.process([task(name=name, max_attempts=1)(raises)])
    mapped = manual.map(name, [1], queue=queue, batch=batch)
    assert (manual.poll(), mapped.stats().dead) == (1, 1)
