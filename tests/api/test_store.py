import contextlib
import multiprocessing
import os
import re
import shutil
import sqlite3
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from runner import Jobs, StoreError, task
from runner.store import schema
from runner.store.adapters import sqlite
from runner.store.queries import lookups
from tests.api.common import echo, fail, query, run
from tests.support import until


def script(path, sql):
    with contextlib.closing(sqlite3.connect(path)) as connection:
        connection.executescript(sql)


def test_a_file_that_is_not_our_store_is_refused_untouched():
    Path("text").write_text("notes\n" * 50)
    Path("byte").write_text("\n")
    script("foreign", "CREATE TABLE jobs (id)")
    script("marked", "PRAGMA application_id = 7")
    Jobs.open("newer", service=False).stop()
    script("newer", "PRAGMA user_version = 99")
    causes = {"text": "not a SQLite", "byte": "not a SQLite", "foreign": "another", "marked": "another"}
    for name, cause in {**causes, "newer": "newer version"}.items():
        before = Path(name).read_bytes()
        with pytest.raises(StoreError, match=cause) as refusal:
            Jobs.open(name)
        assert "\n" not in str(refusal.value) and Path(name).read_bytes() == before


def test_a_read_only_folder_is_refused_untouched():
    def open_as_a_user():
        if os.getuid() == 0:  # root may write anywhere
            os.setuid(65534)
        for name, cause in (("jobs.db", "read-only"), ("new.db", "Permission denied")):
            with pytest.raises(StoreError, match=cause):
                Jobs.open(Path(folder, name))

    with tempfile.TemporaryDirectory() as folder:
        Jobs.open(Path(folder, "jobs.db"), service=False).stop()
        os.chmod(folder, 0o555)
        before = sorted(os.listdir(folder))
        child = multiprocessing.get_context("fork").Process(target=open_as_a_user, daemon=True)
        child.start()
        child.join(60)
        os.chmod(folder, 0o700)
        assert (child.exitcode, sorted(os.listdir(folder))) == (0, before)


def test_a_backlog_too_large_to_sort_is_listed_and_cancelled_alike(manual, monkeypatch):
    monkeypatch.setattr(lookups, "_TOO_MANY_TO_SORT", 1)
    manual.cancel(manual.push(echo).id)
    manual.map(echo, range(3))
    assert [job.input for job in manual.list(status="pending")] == [2, 1, 0]
    assert manual.cancel_all() == 3


def test_the_files_are_private(client):
    run(client, echo)
    assert {path.stat().st_mode & 0o077 for path in [Path(".runner"), *Path(".runner").iterdir()]} == {0}


def test_an_existing_store_is_migrated_forward(db, monkeypatch):
    with Jobs.open(service=False) as jobs:
        job = jobs.push(echo, 1)
    with monkeypatch.context() as newer:
        newer.setattr(schema, "MIGRATIONS", [*schema.MIGRATIONS, "ALTER TABLE jobs ADD extra BIGINT"])
        for _ in range(2):
            with Jobs.open(service=False) as jobs:
                assert (jobs.get(job.id), query(jobs, "SELECT extra FROM jobs")) == (job, [{"extra": None}])
    with pytest.raises(StoreError, match="newer version"):
        Jobs.open()


def test_a_handle_is_safe_across_threads_and_a_fork(db):
    def push_some(_=None):
        return [jobs.push(echo, n).id for n in range(10)]

    with Jobs.open(tasks=[echo]) as jobs, ThreadPoolExecutor(3) as threads:
        pushed = threads.map(push_some, range(3))
        child = multiprocessing.get_context("fork").Process(target=push_some, daemon=True)
        child.start()
        child.join(60)
        assert (child.exitcode, len({id for ids in pushed for id in ids})) == (0, 30)
        assert [jobs.wait(job.id).status for job in jobs.list()] == ["done"] * 40


def test_prune_takes_all_that_is_a_jobs_and_ids_are_not_reused(manual, clock):
    job = run(manual, fail, "x" * 5000, max_attempts=1)
    assert manual.prune("1h") == 0
    clock.advance("1h")
    assert manual.prune("1h") == 1
    assert query(manual, "SELECT job FROM payloads") == query(manual, "SELECT job FROM attempts") == []
    assert manual.stats().value.total == 0 and manual.push(echo).id != job.id


def test_pruned_space_is_reused(client):
    pages = []
    for _ in range(4):
        client.map(echo, ["x" * 5000] * 200).cancel()
        client.prune("0s")
        pages.append(query(client, "PRAGMA page_count")[0]["page_count"])
    assert pages[-1] < 1.1 * pages[0]


def test_a_backup_is_a_private_store_and_overwrites_nothing(client):
    job = run(client, echo, 1)
    client.backup("copy.db")
    assert Path("copy.db").stat().st_mode & 0o077 == 0
    with pytest.raises(ValueError, match="already exists"):
        client.backup("copy.db")
    with Jobs.open("copy.db", service=False) as copy:
        assert copy.list() == [job]


def test_claim_wake_sweep_join_and_list_use_their_indexes(client, monkeypatch):
    plans, rows = set(), sqlite.SQLite.rows

    def explained(self, sql, params):
        if sql.startswith("SELECT") and "FROM jobs" in sql:
            plans.update(row["detail"] for row in rows(self, f"EXPLAIN QUERY PLAN {sql}", params))
        return rows(self, sql, params)

    monkeypatch.setattr(sqlite.SQLite, "rows", explained)
    parent = task(name="parent", durable=True, children=[fail])(
        lambda _, ctx: len(ctx.map("m", fail, [1], retry=0))
    )
    assert run(client, parent, key="k").result == 1
    assert len(client.list(status="dead")) == 1
    used = set(re.findall(r"INDEX (\w+)", "\n".join(plans)))
    assert used >= {"jobs_ready", "jobs_timers", "jobs_leased", "jobs_children", "jobs_aside", "jobs_keys"}
    assert [plan for plan in plans if re.match(r"SCAN (jobs|j|o)\b", plan)] == []


@pytest.mark.parametrize("replaced", [False, True])
def test_no_push_is_acknowledged_to_a_deleted_store(client, replaced):
    client.push(echo)
    shutil.rmtree(".runner")
    if replaced:
        Jobs.open(service=False).stop()
    with pytest.raises(StoreError, match="deleted or replaced"):
        client.push(echo)


def test_a_backup_has_no_workers():
    with Jobs.open(tasks=[echo]) as jobs:
        until(jobs.reports.workers)
        jobs.backup("copy.db")
    with Jobs.open("copy.db", service=False) as copy:
        assert copy.reports.workers() == []


def test_poll_recovers_a_claim_whose_answer_was_lost(manual, monkeypatch):
    def lost(tx, sync):
        if tx.changed:
            raise StoreError("no answer")

    manual.process([echo])
    job = manual.push(echo)
    with monkeypatch.context() as patch, pytest.raises(StoreError):
        patch.setattr(manual._store, "after_commit", lost)
        manual.poll()
    assert manual.get(job.id).status == "running"
    assert (manual.poll(), manual.get(job.id).attempts) == (1, 1)


def test_the_oldest_due_job_is_found_among_many_priorities(manual, clock):
    first = manual.push(echo, priority=3)
    clock.advance("1s")
    for priority in range(30):
        manual.push(echo, priority=priority)
    assert manual.stats().value.oldest_pending_at == first.run_at
