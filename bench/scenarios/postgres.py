"""On a PostgreSQL server with its default settings, which shares the machine's cores."""

from bench import fixtures
from bench.draining import drain, peer, pooled, rates, reusing, rq, threaded
from bench.figures import figure, only
from bench.processes import timed
from runner import Jobs


def pg_fresh(lab):
    """PostgreSQL: no-op jobs, a fresh process each, against RQ."""
    sides = {"runner": (pooled(lab, "noop", store="postgres"), 1000), "RQ": (rq(lab, "noop"), 250)}
    yield figure("PostgreSQL: no-op, fresh process", "jobs/s", rates(lab, sides), at_least=5)


def pg_inline(lab):
    """PostgreSQL: inline no-op jobs, two processes at concurrency 100, against Procrastinate and PgQueuer."""
    sides = {
        "runner": (threaded(lab, 100, two_processes=True, store="postgres"), 30_000),
        "Procrastinate": (peer(lab, "with_procrastinate", "postgres"), 1500),
        "PgQueuer": (peer(lab, "with_pgqueuer", "postgres"), 30_000),
    }
    runs, title = rates(lab, sides), "PostgreSQL: no-op, inline"
    yield figure(title, "jobs/s", only(runs, "runner", "Procrastinate"), at_least=10)
    yield figure(title, "jobs/s", only(runs, "runner", "PgQueuer"), at_least=1)


def pg_bulk(lab):
    """PostgreSQL: the rate at which map submits."""

    def submit():
        count = lab.scaled(120_000)
        with lab.database() as url, Jobs.open(url, service=False) as jobs:
            return count / timed(fixtures.fill, jobs, count)[0]

    yield figure("PostgreSQL: map", "jobs/s", lab.race({"runner": submit}), at_least=50_000)


def pg_crowded(lab):
    """PostgreSQL: claims with a million due rows behind them, against none."""
    with lab.database() as url:
        with Jobs.open(url, service=False) as jobs:
            fixtures.fill(jobs, lab.scaled(fixtures.MILLION))
        ahead = {"queue": fixtures.BULK, "priority": 1}
        sides = {
            "a million rows": (reusing(lab, url, **ahead), 2500),
            "none": (reusing(lab, "postgres", **ahead), 2500),
        }
        yield figure("PostgreSQL: no-op, reused processes", "jobs/s", rates(lab, sides), at_least=0.9)


def pg_churn(lab):
    """PostgreSQL: a million jobs through one store, its end against its start. Runs only when named."""
    with lab.database() as url:
        side = threaded(lab, 100, two_processes=True, store=url)
        tenths = [drain(lab, side, fixtures.MILLION // 10) for _ in range(10)]
    runs = {"last three tenths": tenths[-3:], "first three tenths": tenths[:3]}
    yield figure("PostgreSQL: a million inline jobs, default autovacuum", "jobs/s", runs, at_least=0.9)
