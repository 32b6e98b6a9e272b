"""The cost of a statement, in the server's own count of pages, must not follow the size of the table."""

import psycopg
import pytest

from runner import Jobs, task

PAGES = """SELECT sum(pg_stat_get_xact_blocks_fetched(oid))::bigint AS n FROM pg_class
           WHERE relnamespace = 'runner'::regnamespace"""


@task
def noop(input):
    return input


@task(durable=True)
def parent(input, ctx):
    ctx.step("step", int)
    ctx.wait_for_signal("go")
    return len(ctx.map("children", noop, [1, 2]))


@task(max_attempts=1)
def failing():
    raise ValueError("no")


def meter(jobs, monkeypatch):
    """A dict that fills with the most pages that each statement touched."""
    costs, database = {}, jobs._backend.database
    rows = database.rows

    def metered(run):
        def call(sql, params):
            before = rows(PAGES, {})[0]["n"]
            found = run(sql, params)
            costs[sql] = max(costs.get(sql, 0), rows(PAGES, {})[0]["n"] - before)
            return found

        return call

    monkeypatch.setattr(database, "rows", metered(database.rows))
    monkeypatch.setattr(database, "each", metered(database.each))
    return costs


def exercise(jobs):
    """Every hot statement, in its forms for one row and for several."""
    keyed = jobs.push(noop, 1, key="key")
    jobs.push(noop, 2, queue="other")
    jobs.map(noop, range(3))
    jobs.signal(jobs.push(parent).id, "go")
    jobs.cancel(jobs.push(noop, delay="1h").id)
    failed = jobs.push(failing)
    jobs.schedule("often", noop, every="1ms")
    jobs.tick()
    jobs.unschedule("often")
    jobs._backend.worker.review(renew=True)
    jobs.poll()
    jobs.retry(failed.id)
    jobs.cancel_all(batch=jobs.map(noop, range(3)).name)
    jobs.attempts(failed.id)
    jobs.list(limit=5)
    jobs.poll()
    assert jobs.get(keyed.id).status == "done"
    assert jobs.stats("default").value.pending == 0


@pytest.mark.parametrize(
    "statistics", ["none", "of an empty table", "of a few rows", "of finished jobs", "of the full table"]
)
def test_plans_stay_on_their_indexes_whatever_the_statistics(postgres_url, monkeypatch, statistics):
    with (
        Jobs.open(postgres_url, service=False, tasks=[noop, parent, failing]) as jobs,
        psycopg.connect(postgres_url, autocommit=True) as admin,
    ):
        admin.execute("ALTER TABLE runner.runner_jobs SET (autovacuum_enabled = off)")
        if statistics == "of a few rows":
            exercise(jobs)
        if statistics == "of finished jobs":
            jobs.map(noop, range(20_000))
            admin.execute("UPDATE runner.runner_jobs SET state = 'done', finished_at = 1")
            admin.execute("UPDATE runner.runner_tallies SET state = 'done'")
        if statistics != "none":
            admin.execute("VACUUM ANALYZE")
        exercise(jobs)

        jobs.pause("paused")
        jobs.map(noop, range(20_000), queue="paused")
        jobs.map("unknown", range(20_000), queue="other")
        jobs.map(noop, range(20_000), delay="1h")
        if statistics == "of the full table":
            admin.execute("ANALYZE")
        costs = meter(jobs, monkeypatch)
        exercise(jobs)

    assert max(costs.values()) > 0
    costly = [f"{pages} pages: {sql}" for sql, pages in costs.items() if pages > 80]
    assert not costly, "\n".join(costly)
