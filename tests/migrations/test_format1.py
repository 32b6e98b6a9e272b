"""A store that 0.1.0 made works under the current code."""

import re
import sqlite3
from contextlib import closing
from pathlib import Path
from pprint import pformat

import pytest

from runner import Jobs, StoreError
from runner.store import schema
from runner.testing import ManualClock
from tests import servers
from tests.migrations.format1 import tasks
from tests.migrations.format1.reading import plain, read

STATUS = {
    **dict.fromkeys(("ready", "delayed", "retrying"), "pending"),
    **dict.fromkeys(("sleeping", "listening", "joining"), "waiting"),
    **{state: state for state in ("running", "done", "error", "dead", "cancelled")},
}
CATALOG = [
    """SELECT relname, attname, format_type(atttypid, atttypmod), attnotnull, attidentity, attstorage,
              attstattarget, pg_get_expr(adbin, adrelid)
       FROM pg_attribute JOIN pg_class c ON c.oid = attrelid
       LEFT JOIN pg_attrdef ON adrelid = attrelid AND adnum = attnum
       WHERE relnamespace = 'runner'::regnamespace AND relkind = 'r' AND attnum > 0 AND NOT attisdropped
       ORDER BY relname, attnum""",
    "SELECT indexname, indexdef FROM pg_indexes WHERE schemaname = 'runner' ORDER BY 1",
    """SELECT conrelid::regclass::text, conname, pg_get_constraintdef(oid) FROM pg_constraint
       WHERE connamespace = 'runner'::regnamespace ORDER BY 1, 2""",
    """SELECT relname, relkind, reloptions FROM pg_class
       WHERE relnamespace = 'runner'::regnamespace ORDER BY 1""",
    "SELECT version FROM runner.runner_store_format",
]


@pytest.fixture
def clock(format1):
    return ManualClock(format1.now)


@pytest.fixture
def jobs(format1, clock):
    with Jobs.open(format1.address, service=False, clock=clock, create=False) as jobs:
        yield jobs


def exactly(value):
    """A form in which NaN equals itself, and 1 differs from 1.0."""
    return pformat(value).splitlines()


def schema_of(address):
    Jobs.open(address, service=False).stop()
    if address.startswith("postgres"):
        import psycopg

        with psycopg.connect(address) as connection:
            return [row for sql in CATALOG for row in connection.execute(sql)]
    with closing(sqlite3.connect(address)) as connection:
        rows = connection.execute("SELECT type, name, tbl_name, sql FROM sqlite_master ORDER BY name")
        return [*rows, *connection.execute("PRAGMA user_version")]


def test_every_recorded_field_reads_the_same(format1, jobs):
    recorded = format1.expected["read"]
    assert exactly(plain(read(jobs), recorded)) == exactly(recorded)


def test_it_has_jobs_in_every_state(format1, jobs):
    states = format1.expected["states"]
    assert set(states.values()) == set(STATUS)
    for status in set(STATUS.values()):
        listed = {job.id for job in jobs.list(status=status, limit=1000)}
        assert listed == {id for id, state in states.items() if STATUS[state] == status}


def test_new_ids_do_not_repeat_old_ones(format1, jobs):
    pruned = format1.expected["named"]["pruned"]
    assert jobs.get(pruned) is None
    assert int(jobs.push("echo").id) > int(pruned) > max(map(int, format1.expected["states"]))


def test_an_active_job_still_holds_its_key(format1, jobs):
    assert jobs.push("echo", queue="held", key="order:7").id == format1.expected["named"]["keyed"]


@pytest.mark.parametrize("order", [1, -1], ids=["in order", "reversed"])
def test_mapping_the_same_inputs_adds_nothing(jobs, order):
    assert jobs.map("echo", tasks.inputs()[::order], batch="whole").added == 0
    assert jobs.map("echo", tasks.inputs()[::order] * 2, batch="half").added == 0
    assert jobs.map("echo", [*tasks.inputs(), "new"], batch="whole").added == 1


def test_schedules_go_on_firing(jobs, clock):
    jobs.process(tasks.TASKS)
    assert jobs.tick() == []
    clock.advance("1435m")  # to 03:00 on the next day
    fired = {job.task: job for job in jobs.tick()}
    assert set(fired) == {"echo", "nightly"}
    job = fired["echo"]
    assert (job.input, job.queue, job.priority) == ({"source": "rates", "1": [2]}, "timed", 2)
    assert (job.max_attempts, job.timeout_ms, job.backoff.base_ms) == (5, 9000, 500)


def test_unfinished_jobs_finish_and_no_finished_step_runs_again(format1, jobs, clock):
    named, recorded = format1.expected["named"], format1.expected["read"]
    jobs.process(tasks.TASKS)
    jobs.poll()
    for name in ("sleeper", "gatherer", "listening", "answered", "unanswered"):
        assert jobs.get(named[name]).status == "waiting", name
    for name in ("delayed", "retrying", "keyed"):
        assert jobs.get(named[name]).status == "pending", name

    jobs.signal(named["listening"], "approve", "second")
    jobs.signal(named["answered"], "approve", "in time")
    jobs.resume("held")
    Path(tasks.REPAIRED).touch()
    assert jobs.retry(named["dead"])
    jobs.poll()
    clock.advance("7d")
    jobs.poll()

    assert jobs.stats().value.active == 0
    shapes = [[1, 2], {"-999": 0}, {"$": "bytes", "v": "AA=="}, "~[1]"]
    durable = {
        "sleeper": [[0, 10, 20], 21, ["missing"], shapes, {"__type__": "set", "items": [1]}],
        "gatherer": ["A", "B", "C", "LAST"],
        "listening": ["text", "first", "second"],
        "answered": ["text", "first", "in time"],
        "unanswered": ["text", "first", "timed out"],
        "parent": [1, 4, 9, 16],
        "dead": ["one", "two"],
        "running": 2,
    }
    results = {**durable, "retrying": "again", "delayed": "later", "keyed": "keyed"}
    assert {name: jobs.get(named[name]).result for name in results} == results
    assert exactly(list(jobs.batch("half").results())) == exactly(recorded["results"]["whole"] * 2)
    assert jobs.attempts(named["running"])[0].error.reason == "lease"
    assert tasks.ran() == {
        **{id: [job["task"]] for id, job in recorded["jobs"].items() if job["status"] == "pending"},
        **{named[name]: ["last"] for name in durable},
        named["retrying"]: ["attempt 2"],
    }


def test_its_schema_becomes_that_of_a_fresh_store(format1, request):
    if format1.address.startswith("postgres"):
        with servers.database(request.getfixturevalue("postgres_server")) as url:
            fresh = schema_of(url)
    else:
        fresh = schema_of("fresh.db")
    assert schema_of(format1.address) == fresh


def execute(address, sql):
    if address.startswith("postgres"):
        import psycopg

        with psycopg.connect(address, options="-c search_path=runner") as connection:
            if connection.execute("SELECT to_regclass('runner_jobs')").fetchone()[0]:
                sql = re.sub(r"\b(jobs|tallies)\b", r"runner_\1", sql)
            cursor = connection.execute(sql)
            return cursor.fetchall() if cursor.description else None
    with closing(sqlite3.connect(address)) as connection, connection:
        return connection.execute(sql).fetchall()


def test_it_is_not_migrated_under_a_live_worker(format1):
    execute(format1.address, f"INSERT INTO workers VALUES ('old:1:a', 'old', 1, '[]', 0, 0, {2**60})")
    with pytest.raises(StoreError, match=r"older release of runner is alive on it \(old:1:a\)"):
        Jobs.open(service=False)
    execute(format1.address, "DELETE FROM workers")
    Jobs.open(service=False).stop()


def test_a_migration_that_fails_changes_nothing(format1, monkeypatch):
    before = execute(format1.address, "SELECT * FROM jobs ORDER BY id")
    with monkeypatch.context() as patch, pytest.raises(StoreError):
        patch.setattr(schema, "MIGRATIONS", [*schema.MIGRATIONS, "SELECT * FROM missing"])
        Jobs.open(service=False)
    assert execute(format1.address, "SELECT * FROM jobs ORDER BY id") == before
    Jobs.open(service=False).stop()


def test_old_children_join_their_batch_and_the_counts_agree(format1, clock):
    parent = format1.expected["named"]["parent"]
    execute(format1.address, f"UPDATE jobs SET batch = 'whole' WHERE id = {parent}")
    execute(format1.address, "UPDATE tallies SET batch = 'whole' WHERE task = 'parent'")
    with Jobs.open(service=False, clock=clock) as jobs:
        assert jobs.list(batch="whole", task="square") == jobs.list(parent_id=parent) != []
    counted = "SELECT state, queue, task, coalesce(batch, ''), {}, {} FROM {} GROUP BY 1, 2, 3, 4, 5"
    child = "CASE WHEN parent_id IS NULL THEN 0 ELSE 1 END"
    assert sorted(execute(format1.address, counted.format("child", "sum(n)", "tallies"))) == sorted(
        execute(format1.address, counted.format(child, "count(*)", "jobs"))
    )
