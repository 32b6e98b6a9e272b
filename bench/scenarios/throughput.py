"""Draining a queue on SQLite."""

from bench.draining import peer, pooled, rates, reusing, rq, threaded
from bench.figures import figure, only
from bench.processes import peak_mb


def fresh(lab):
    """No-op jobs, a fresh process each, against RQ and multiprocessing."""
    peaks = []
    sides = {
        "runner": (pooled(lab, "noop"), 4000, lambda process: peaks.append(peak_mb(process.pid))),
        "RQ": (rq(lab, "noop"), 500),
        "multiprocessing.Pool": (peer(lab, "storeless", "file", "noop", "pool"), 1600),
    }
    runs, title = rates(lab, sides), "No-op, fresh process"
    yield figure(title, "jobs/s", only(runs, "runner", "RQ"), at_least=12)
    yield figure(title, "jobs/s", only(runs, "runner", "multiprocessing.Pool"), at_least=2.5)
    yield figure("The supervisor's peak resident memory", "MB", {"runner": peaks}, at_most=60)


def kinds(lab):
    """Jobs that are async, print under limits, or take a durable step: a fresh process each, against RQ."""
    limits = {"timeout_ms": "1m", "memory": "1GB"}
    for title, ours, theirs in (
        ("Async no-op", pooled(lab, "awaited"), "awaited"),
        ("Printing under limits", pooled(lab, "printing", **limits), "printing"),
        ("One durable step", pooled(lab, "stepping"), "noop"),
    ):
        runs = rates(lab, {"runner": (ours, 1000), "RQ": (rq(lab, theirs), 200)})
        yield figure(f"{title}, fresh process", "jobs/s", runs, at_least=2)


def pandas(lab):
    """A small pandas job, a fresh process each, against RQ."""
    runs = rates(lab, {"runner": (pooled(lab, "frame"), 240), "RQ": (rq(lab, "frame"), 120)})
    yield figure("Small pandas job, fresh process", "jobs/s", runs, at_least=2)


def heavy(lab):
    """An entry that holds 500 MB, against RQ."""
    runs = rates(lab, {"runner": (pooled(lab, "heavy"), 800), "RQ": (rq(lab, "heavy"), 80)})
    yield figure("Entry holding 500 MB, fresh process", "jobs/s", runs, at_least=10)


def cpu(lab):
    """Jobs of 50 ms of CPU, against a plain fork loop."""
    forks = peer(lab, "storeless", "file", "spin", "forks")
    runs = rates(lab, {"runner": (pooled(lab, "spin"), 50), "a plain fork loop": (forks, 50)})
    yield figure("50 ms of CPU a job", "jobs/s", runs, at_least=0.95)


def reuse(lab):
    """No-op jobs with --reuse 0, against PgQueuer and Huey."""
    sides = {
        "runner": (reusing(lab), 12_000),
        "PgQueuer": (peer(lab, "with_pgqueuer", "postgres"), 30_000),
        "PgQueuer at its default batch of 10": (peer(lab, "with_pgqueuer", "postgres", "noop", 10), 8000),
        "Huey on Redis": (peer(lab, "with_huey", "redis"), 6000),
        "Huey on SQLite": (peer(lab, "with_huey", "file"), 10_000),
    }
    yield figure("No-op, reused processes", "jobs/s", rates(lab, sides), at_least=2)


def inline(lab):
    """No-op jobs on threads of one process, against Huey on SQLite: at equal counts, and at its best."""
    counts, sides = (1, 2, 16), {}
    for n in counts:
        sides[f"Huey on SQLite, {n}"] = peer(lab, "with_huey", "file", "noop", "thread", n), 10_000
    for n, jobs in ((2, 12_000), (16, 30_000)):
        sides[f"runner, {n}"] = threaded(lab, n, two_processes=False), jobs
    runs = rates(lab, sides)
    for n in (2, 16):
        alike = {side: runs[f"{side}, {n}"] for side in ("runner", "Huey on SQLite")}
        yield figure(f"No-op, {n} threads each", "jobs/s", alike, at_least=2)
    best = only(runs, "runner, 16", *(f"Huey on SQLite, {n}" for n in counts))
    yield figure("No-op, 16 threads against Huey's best", "jobs/s", best, at_least=2)
