"""`push(..., connection=conn)`."""

from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from psycopg.rows import namedtuple_row

from runner import Jobs
from tests import servers
from tests.postgres.entry import quick
from tests.support import until


@pytest.fixture
def jobs(handle, sql):
    sql("CREATE TABLE orders (job text)")
    return handle(tasks=[quick], poll_interval_ms=600_000, lease_ms=3_600_000)


@pytest.mark.parametrize("input", [1, "large" * 1000], ids=["small", "large"])
def test_the_job_commits_with_the_callers_data(jobs, url, sql, input):
    with psycopg.connect(url, row_factory=namedtuple_row) as connection:
        job = jobs.push(quick, input, connection=connection)
        connection.execute("INSERT INTO orders VALUES (%s)", [job.id])
        assert jobs.get(job.id) is None
    assert jobs.wait(job.id, timeout_ms=30_000).result == input  # woken by the commit, not by a poll
    assert sql("SELECT job FROM orders") == [(job.id,)]
    assert jobs.stats().value.done == 1


def test_the_job_rolls_back_with_the_callers_data(jobs, url):
    with psycopg.connect(url) as connection:
        job = jobs.push("later", key="order", connection=connection)
        connection.rollback()
    assert jobs.get(job.id) is None
    assert jobs.stats().value.pending == 0
    assert jobs.push("later", key="order").id != job.id


def test_a_savepoint_takes_back_only_its_own_job(jobs, url):
    with psycopg.connect(url, autocommit=True) as connection, connection.transaction():
        kept = jobs.push("later", key="kept", connection=connection)
        assert jobs.push("later", key="kept", connection=connection).id == kept.id
        with connection.transaction(force_rollback=True):
            jobs.push("later", connection=connection)
    assert [job.id for job in jobs.list()] == [kept.id]
    assert jobs.stats().value.pending == 1


def test_with_autocommit_the_job_is_stored_at_once(jobs, url):
    with psycopg.connect(url, autocommit=True) as connection:
        assert jobs.get(jobs.push("later", connection=connection).id).status == "pending"


def test_an_open_transaction_holds_up_nobody_and_keeps_its_settings(jobs, url):
    with psycopg.connect(url) as connection:
        before = connection.execute("SHOW ALL").fetchall()
        jobs.push(quick, 1, connection=connection)
        assert connection.execute("SHOW ALL").fetchall() == before
        assert jobs.wait(jobs.push(quick, 2).id, timeout_ms=30_000).result == 2


def test_a_wrong_connection_is_refused(jobs, url):
    with pytest.raises(ValueError, match=r"psycopg\.Connection"):
        jobs.push(quick, connection=url)
    with Jobs.open("jobs.db") as local, psycopg.connect(url) as connection:  # noqa: SIM117
        with pytest.raises(ValueError, match="PostgreSQL store"):
            local.push(quick, connection=connection)


@pytest.mark.parametrize("has_store", [False, True])
def test_a_connection_to_another_database_is_refused(jobs, server, handle, has_store):
    with servers.database(server.url) as other, psycopg.connect(other) as connection:
        if has_store:
            handle(other, service=False)
        with pytest.raises(ValueError, match="another database"):
            jobs.push(quick, connection=connection)
        assert connection.execute("SELECT txid_current_if_assigned()").fetchone() == (None,)


def test_a_database_of_the_same_name_on_another_server_is_refused(handle):
    with servers.Postgres() as one, servers.Postgres() as other:
        jobs = handle(one.url, service=False)
        with psycopg.connect(other.url) as connection, pytest.raises(ValueError, match="another database"):
            jobs.push("later", connection=connection)


def test_the_database_is_known_after_a_restart_and_by_another_address(handle, url, server):
    jobs = handle(service=False)
    server.stop()
    server.start()
    with psycopg.connect(url, host=None, hostaddr="127.0.0.1", application_name="shop") as connection:
        job = jobs.push("later", connection=connection)
    assert jobs.get(job.id)


def test_a_job_in_a_pool_pushes_to_the_database_that_it_names(url, server, handle, worker, tmp_path):
    (tmp_path / "pushing.py").write_text("""if True:
        import psycopg
        from runner import Jobs, task

        @task
        def push(url, ctx):
            with Jobs.open(url, service=False) as named:
                named.push("opened")
            with psycopg.connect(url) as connection:
                try:
                    return ctx.jobs.push("borrowed", connection=connection).task
                except ValueError as error:
                    return str(error)""")
    tail = "?application_name=ada@corp"
    with servers.database(server.url) as other:
        running = worker("pushing.py", "--size", "1", "--db", url + tail)
        jobs = handle(service=False)
        own, foreign = (jobs.push("push", address + tail) for address in (url, other))
        assert jobs.wait(own.id, timeout_ms=30_000).result == "borrowed"
        assert "another database" in jobs.wait(foreign.id, timeout_ms=30_000).result
        running.end()
        assert sorted(job.task for job in jobs.list(status="pending")) == ["borrowed", "opened"]
        assert [job.task for job in handle(other, service=False).list()] == ["opened"]


def test_a_push_that_waits_for_a_key_holds_up_no_other(jobs, url, sql):
    with ThreadPoolExecutor(1) as thread, psycopg.connect(url) as connection:
        holder = jobs.push("later", key="k", connection=connection)
        waiting = thread.submit(jobs.push, "later", key="k")
        until(lambda: sql("SELECT 1 FROM pg_locks WHERE NOT granted"))
        assert jobs.push("later") and not waiting.done()
    assert waiting.result().id == holder.id
