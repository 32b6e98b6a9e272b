"""Several workers on one server, directly and through PgBouncer."""

import logging
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psycopg
import pytest

from runner.store.transitions import chores
from tests import servers
from tests.postgres.entry import fan, quick, runs
from tests.support import alive, require, until


@pytest.fixture(params=["direct", "pgbouncer"])
def address(request, url):
    if request.param == "direct":
        yield url
        return
    require(servers.pgbouncer_program(), "pgbouncer")
    with servers.pgbouncer(url) as pooled:
        yield pooled


def test_sixteen_workers_never_deadlock_or_run_a_job_twice(server, handle, caplog):
    log = Path(server.folder, "log")
    start = log.stat().st_size
    producer = handle(service=False)
    for _ in range(16):
        handle(tasks=[quick, fan], concurrency=2)
    parents = producer.map(fan, [list(range(n, n + 10)) for n in range(0, 500, 10)])
    batches = [producer.map(quick, range(n, n + 500), queue=f"queue-{n}") for n in (500, 1000, 1500)]
    assert [n for children in parents.results() for n in children] == list(range(500))
    assert [n for batch in batches for n in batch.results()] == list(range(500, 2000))
    assert sorted(map(int, runs("quick"))) == list(range(2000))
    stats = producer.stats().value
    assert (stats.done, stats.pending, stats.running, stats.waiting) == (2050, 0, 0, 0)
    assert b"deadlock" not in log.read_bytes()[start:]
    assert not [record.message for record in caplog.records if record.levelno >= logging.WARNING]


def test_workers_that_tidy_at_once_do_not_deadlock(server, handle):
    log = Path(server.folder, "log")
    start = log.stat().st_size
    handles = [handle(service=False) for _ in range(8)]

    def churn(jobs):
        for _ in range(10):
            jobs.push("later")
            jobs._backend.worker.transact(chores.tidy)

    with ThreadPoolExecutor(8) as threads:
        list(threads.map(churn, handles))
    assert handles[0].stats().value.pending == 80
    assert b"ERROR" not in log.read_bytes()[start:]


def test_a_running_job_is_watched_and_killed_from_elsewhere(address, handle, entry):
    handle(address, poll_interval_ms=100).workers(entry, size=1)
    elsewhere = handle(address, service=False)
    job = elsewhere.push("held", "gate")
    until(lambda: elsewhere.logs(job.id) == "holding\n")
    until(lambda: elsewhere.get(job.id).progress == {"done": 1, "total": 2})
    (pid,) = map(int, runs("gate"))
    assert alive(pid)
    assert elsewhere.cancel(job.id, kill=True)
    until(lambda: elsewhere.get(job.id).claimed_by is None)
    assert not alive(pid)
    assert [(each.outcome, each.pid) for each in elsewhere.attempts(job.id)] == [("cancelled", pid)]


def test_pauses_signals_and_schedules_cross_workers(address, handle, entry):
    first, elsewhere = handle(address, poll_interval_ms=100), handle(address, service=False)
    first.workers(entry, size=1)
    elsewhere.pause("slow")
    paused = elsewhere.push("quick", "paused", queue="slow", priority=9)
    waiter = elsewhere.push("signalled")
    until(lambda: elsewhere.get(waiter.id).status == "waiting")
    first.stop()

    handle(address, poll_interval_ms=100).workers(entry, size=1)
    elsewhere.signal(waiter.id, "go", "hello")
    assert elsewhere.wait(waiter.id, timeout_ms=30_000).result == "hello"
    assert elsewhere.get(paused.id).status == "pending"
    elsewhere.resume("slow")
    assert elsewhere.wait(paused.id, timeout_ms=30_000).result == "paused"
    assert elsewhere.wait(elsewhere.push("fan", [1, 2]).id, timeout_ms=30_000).result == [1, 2]
    elsewhere.schedule("often", "quick", "scheduled", every="100ms")
    until(lambda: "scheduled" in runs("quick"))


def test_a_poolers_sessions_are_left_as_they_were_found(url, handle):
    require(servers.pgbouncer_program(), "pgbouncer")
    state = """SELECT current_setting('enable_seqscan'), current_setting('lock_timeout'),
               (SELECT count(*) FROM pg_prepared_statements),
               (SELECT count(*) FROM pg_listening_channels())"""
    with servers.pgbouncer(url) as pooled:
        with handle(pooled, tasks=[quick], poll_interval_ms=100) as jobs:
            assert list(jobs.map(quick, range(20)).results()) == list(range(20))
        with psycopg.connect(pooled) as one, psycopg.connect(pooled) as other:
            assert [each.execute(state).fetchone() for each in (one, other)] == [("on", "0", 0, 0)] * 2
