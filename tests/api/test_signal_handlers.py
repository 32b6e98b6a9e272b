"""Calls from signal handlers, and interrupts, at chosen points of the caller's own calls."""

import itertools
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from runner import Jobs, PoolError, StoreError
from runner.store import grouping, ops
from runner.store.transitions import pushing, recounting
from tests.api.common import echo
from tests.support import until


@pytest.fixture
def in_handler():
    """Makes a call from a signal handler, now."""

    def call(function):
        signal.signal(signal.SIGUSR1, lambda *_: function())
        signal.raise_signal(signal.SIGUSR1)

    before = signal.getsignal(signal.SIGUSR1)
    yield call
    signal.signal(signal.SIGUSR1, before)


@pytest.fixture
def during_push(monkeypatch, in_handler):
    """Has a handler make a call in the middle of the next push's transaction."""
    push = pushing.push

    def arm(function):
        def interrupted(tx, job):
            monkeypatch.setattr(pushing, "push", push)
            row = push(tx, job)
            in_handler(function)
            return row

        monkeypatch.setattr(pushing, "push", interrupted)

    return arm


def test_a_handler_reads_during_a_push_and_its_write_is_refused(manual, during_push):
    def handler():
        assert manual.stats().value.total == 0
        with pytest.raises(StoreError, match="signal handler"):
            manual.push("nested")

    during_push(handler)
    manual.push("outer")
    assert [job.task for job in manual.list()] == ["outer"] and manual.stats().value.total == 1


def test_a_handler_writes_during_a_read(manual, in_handler):
    manual._store.transact(ops.READ, lambda tx: in_handler(lambda: manual.push("t")))
    assert len(manual.list()) == manual.stats().value.total == 1


@pytest.mark.parametrize("service", [True, False])
def test_stop_in_a_handler_lets_the_interrupted_push_finish(db, during_push, service):
    with Jobs.open(tasks=[echo], service=service) as jobs:
        during_push(jobs.stop)
        job = jobs.push("t")
        until(lambda: jobs._store.closed)
    with Jobs.open(service=False) as jobs:
        assert jobs.get(job.id).status == "pending"


def test_an_interrupt_at_any_call_of_a_push_blocks_no_other_thread():
    group = grouping.GroupCommit(lambda jobs: jobs)

    def interrupt_at(point):
        events = itertools.count()

        def profile(frame, event, _):
            is_ours = frame.f_code.co_filename == grouping.__file__
            if is_ours and event in ("call", "c_return") and next(events) == point:
                raise KeyboardInterrupt

        sys.setprofile(profile)
        try:
            group.push({"task": "t"})
        except KeyboardInterrupt:
            return True
        finally:
            sys.setprofile(None)

    for point in itertools.takewhile(interrupt_at, itertools.count()):
        other = threading.Thread(target=group.push, args=[{"task": "t"}], daemon=True)
        other.start()
        other.join(30)
        assert not other.is_alive(), point
    assert point > 3


def test_threads_that_share_commits_each_get_their_own_job(client):
    with ThreadPoolExecutor(8) as threads:
        assert [job.input for job in threads.map(lambda n: client.push("t", n), range(400))] == [*range(400)]
    assert client.stats().value.total == 400


def test_a_wait_ends_after_a_drain(db):
    with Jobs.open(tasks=[echo]) as jobs:
        done, left = jobs.map("echo", [1]), jobs.map("unserved", [1])
        done.wait()
        jobs.drain()
        with pytest.raises(PoolError, match="drained"):
            left.wait()
        with pytest.raises(PoolError, match="drained"):
            list(left.results())
        assert list(done.results()) == [1]


@pytest.mark.parametrize(
    "damage",
    ["DELETE FROM tallies", "UPDATE tallies SET n = -n", "DELETE FROM tallies WHERE batch <> ''"],
)
def test_drifted_counts_hide_no_job_and_are_repaired(manual, damage):
    manual.process([echo])
    manual.push("echo"), manual.push("echo", delay="1h"), manual.map("echo", [1, 2])
    assert not manual._store.transact(ops.READ, recounting.has_drifted)
    manual._store.transact(ops.WRITE, lambda tx: tx.execute(damage))
    assert manual.poll() == 3
    stats = manual.stats().value
    assert (stats.done, stats.total) == (3, 4)


def test_a_service_repairs_counts_of_jobs_that_are_gone(db, client):
    client.push("echo", delay="1h")
    client._store.transact(ops.WRITE, lambda tx: tx.execute("DELETE FROM jobs"))
    with Jobs.open(lease_ms="1s"):
        until(lambda: client.stats().value.total == 0)
