import threading

import psycopg

from runner import Jobs, task
from runner.store.adapters import vacuum
from tests.support import until


def test_a_fast_worker_vacuums_for_itself_and_leaves_no_thread(postgres_url, monkeypatch):
    monkeypatch.setattr(vacuum, "CHANGES", 100)
    count = "SELECT vacuum_count FROM pg_stat_user_tables WHERE relname = 'runner_jobs'"
    with (
        Jobs.open(postgres_url, tasks=[task(name="one")(lambda: 1)], concurrency=10) as jobs,
        psycopg.connect(postgres_url, autocommit=True) as connection,
    ):
        assert jobs.map("one", range(200)).wait().done == 200
        until(lambda: connection.execute(count).fetchone()[0])
    assert "runner-vacuum" not in [thread.name for thread in threading.enumerate()]
