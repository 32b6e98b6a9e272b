"""The server restarts, or the connection breaks at the worst moment."""

import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psycopg
import pytest

from runner import StoreUnavailable
from runner.store.adapters import pipeline
from tests.postgres.entry import held, quick, runs
from tests.support import until

LEASE = 2
# The answer to a commit that moved a job from one tally to another.
CHANGE = (b"INSERT 0 2", b"COMMIT")
LISTENERS = "SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND query LIKE 'LISTEN%'"


def outcomes(jobs, job):
    jobs.wait(job.id, timeout_ms=30_000)
    return [attempt.outcome for attempt in jobs.attempts(job.id)]


@pytest.mark.parametrize("mode", ["fast", "immediate"])
def test_an_outage_longer_than_a_lease_costs_no_running_job(server, handle, entry, mode):
    owner, rival, producer = (
        handle(lease_ms=LEASE * 1000),
        handle(lease_ms=LEASE * 1000),
        handle(service=False),
    )
    owner.workers(entry, size=3)
    pushed = [producer.push("held", "ends-after"), producer.push("held", "ends-during")]
    pushed.append(producer.push("held_step", "steps-during"))
    until(lambda: all(runs(job.input) for job in pushed))
    rival.process([held])

    server.stop(mode)
    Path("ends-during").touch()
    Path("steps-during").touch()
    until(lambda: runs("ends-during-end") and runs("steps-during-end"))
    with pytest.raises(StoreUnavailable, match="cannot use postgresql://"):
        producer.push("quick")
    time.sleep(LEASE * 1.2)  # the length of the outage
    server.start()

    newcomer = handle(lease_ms=LEASE * 1000, tasks=[held, quick])  # it never saw the outage
    assert outcomes(producer, newcomer.push(quick)) == ["done"]
    Path("ends-after").touch()
    assert [outcomes(producer, job) for job in pushed] == [["done"]] * 3
    assert [len(runs(job.input)) for job in pushed] == [1] * 3


def test_a_claim_whose_answer_is_lost_is_put_back_free(proxy, handle):
    producer = handle(service=False)
    job = producer.push(quick, "once", max_attempts=1)
    proxy.lose["answer"] = CHANGE
    handle(proxy.url, tasks=[quick])
    assert outcomes(producer, job) == ["released", "done"]
    assert (proxy.cuts, runs("quick")) == (1, ["once"])


@pytest.mark.parametrize(("kind", "marks"), [("request", (b'"host"',)), ("answer", CHANGE)])
def test_a_result_is_stored_once_when_its_commit_is_cut(proxy, handle, kind, marks):
    producer = handle(service=False)
    worker = handle(proxy.url, tasks=[held, quick])
    job = producer.push(held, "gate")
    until(lambda: runs("gate"))
    proxy.lose[kind] = marks
    Path("gate").touch()
    assert outcomes(producer, job) == ["done"]
    assert outcomes(producer, producer.push(quick)) == ["done"]
    assert (proxy.cuts, len(runs("gate")), worker.stats().value.done) == (1, 1, 2)


def test_a_push_whose_answer_is_lost_says_so_and_is_not_repeated(proxy, handle):
    producer = handle(proxy.url, service=False)
    proxy.lose["answer"] = (b"INSERT", b"COMMIT")
    with pytest.raises(StoreUnavailable, match="may or may not have been stored"):
        producer.push("later", key="order")
    (stored,) = producer.list()
    assert producer.push("later", key="order").id == stored.id


def test_a_push_that_is_cut_before_its_commit_stores_nothing(proxy, handle):
    producer = handle(proxy.url, service=False)
    proxy.lose["answer"] = (b"INSERT",)
    with pytest.raises(StoreUnavailable) as caught:
        producer.push("later")
    assert "may or may not" not in str(caught.value)
    assert producer.list() == []


def test_a_producer_gives_up_on_a_silent_server(proxy, handle, monkeypatch):
    producer = handle(proxy.url + "?connect_timeout=2", service=False)
    proxy.silent = True
    with monkeypatch.context() as patch:
        patch.setattr(pipeline, "SILENCE", 0.2)
        with pytest.raises(StoreUnavailable, match="no answer"):
            producer.push("later")
    with pytest.raises(StoreUnavailable, match="timeout"):
        producer.push("later")
    proxy.silent = False
    assert producer.push("later").status == "pending"


def test_a_producer_does_not_notice_a_restart_between_calls(server, handle):
    producer = handle(service=False)
    first = producer.push("later")
    server.stop("immediate")
    server.start()
    assert [producer.push("later").id, first.id] == [job.id for job in producer.list()]


def test_a_worker_listens_again(server, handle, sql):
    handle(tasks=[quick], poll_interval_ms=600_000, lease_ms=3_600_000)
    producer = handle(service=False)

    def restart():
        server.stop()
        server.start()

    for upset in (lambda: sql(f"SELECT pg_terminate_backend(pid) FROM ({LISTENERS}) l"), restart):
        before = until(lambda: sql(LISTENERS))
        upset()
        until(lambda: sql(LISTENERS) not in ([], before))  # noqa: B023
        for _ in range(2):  # the first might be found by the poll that follows a reconnection
            assert outcomes(producer, producer.push(quick)) == ["done"]


def test_a_held_row_lock_is_waited_out(url, handle, sql):
    jobs = handle(service=False)
    job = jobs.push("later")
    with psycopg.connect(url) as other, ThreadPoolExecutor() as threads:
        other.execute("SELECT * FROM runner.runner_jobs FOR UPDATE")
        cancelled = threads.submit(jobs.cancel, job.id)
        tries = set()
        waiting = "SELECT xact_start FROM pg_stat_activity WHERE wait_event_type = 'Lock'"
        until(lambda: tries.update(sql(waiting)) or len(tries) > 1)
        other.rollback()
        assert cancelled.result()


def test_a_worker_whose_listen_fails_polls_and_listens_later(proxy, handle, sql):
    proxy.lose["request"] = (b"LISTEN",)
    handle(proxy.url, tasks=[quick], poll_interval_ms=100)
    until(lambda: proxy.cuts)
    producer = handle(service=False)
    assert outcomes(producer, producer.push(quick)) == ["done"]
    assert until(lambda: sql(LISTENERS))


def test_a_handle_leaves_a_server_that_has_become_read_only(url, handle):
    handle(service=False)
    with psycopg.connect(url, autocommit=True) as admin:
        alter = f'ALTER DATABASE "{admin.info.dbname}" SET default_transaction_read_only = '
        admin.execute(alter + "on")
        producer = handle(service=False)
        with pytest.raises(StoreUnavailable, match="read-only"):
            producer.push("later")
        admin.execute(alter + "off")  # as after a failover, only a new connection can write
    assert producer.push("later").status == "pending"
