"""Handlers that use real libraries."""

import os
from statistics import geometric_mean, median
from unittest import mock

from bench.draining import peer, pooled, rates, rq
from bench.figures import figure, only
from bench.peers import storeless
from bench.processes import Process, calling, workers
from runner import Jobs
from runner_pool import cpus

# The workload, and the number of fresh jobs that take a few seconds.
WORKLOADS = {
    "polars": ("grouping", 400),
    "SQLAlchemy": ("querying", 300),
    "pandas to Parquet": ("exporting", 240),
    "Pillow to WebP": ("thumbnails", 300),
    "scikit-learn forests": ("forests", 100),
    "matplotlib": ("charts", 60),
    "DuckDB": ("analytics", 120),
    "numba with its cache": ("compiled", 60),
    "Django's ORM": ("accounts", 240),
    "MiniLM": ("embedding", 60),
}
# RQ's forks share the database connection that these open at import.
UNSAFE_UNDER_RQ = ("SQLAlchemy", "Django's ORM")
FORKS = "a bare fork loop"
_SHORTEST_FOR_JOBLIB = 0.002


def real(lab):
    """Ten real libraries, against a bare fork loop, RQ and joblib. It downloads a model."""
    os.mkdir(folder := lab.path())
    # Every side gets the limits on threads that runner would set.
    env = {"BENCH_OUTPUT": folder, "NUMBA_CACHE_DIR": folder, **cpus.thread_caps(2, os.environ)}
    with mock.patch.dict(os.environ, env):
        against_rq = []
        for title, (name, count) in WORKLOADS.items():
            runs = _race(lab, f"real.{name}", count, with_rq=title not in UNSAFE_UNDER_RQ)
            yield figure(f"{title}, fresh process", "jobs/s", only(runs, "runner", FORKS), at_least=0.85)
            if "RQ" in runs:
                against_rq.append(median(runs["runner"]) / median(runs["RQ"]))
                yield figure(f"{title}, fresh process", "jobs/s", only(runs, "runner", "RQ"))
            target = 0.9 if 2 / median(runs["joblib"]) >= _SHORTEST_FOR_JOBLIB else None
            yield figure(f"{title}, reused", "jobs/s", only(runs, "--reuse 0", "joblib"), at_least=target)
        yield figure("Geometric mean against RQ", "x", {"runner": [geometric_mean(against_rq)]}, at_least=2)
        yield _long_jobs(lab, "real.large_forests")
        yield _memory(lab, "real.embedding", 8)


def _storeless(lab, workload, kind):
    return peer(lab, "storeless", "file", workload, kind)


def _race(lab, workload, count, with_rq):
    sides = {
        "runner": (pooled(lab, workload), count),
        FORKS: (_storeless(lab, workload, "preloaded forks"), count),
        "--reuse 0": (pooled(lab, workload, "--reuse", 0), 2 * count),
        "joblib": (_storeless(lab, workload, "joblib"), 2 * count),
    }
    return rates(lab, sides | ({"RQ": (rq(lab, workload), count // 2)} if with_rq else {}))


def _long_jobs(lab, workload):
    sides = {"runner": (pooled(lab, workload), 20), "joblib": (_storeless(lab, workload, "joblib"), 20)}
    return figure("Forests that take a second, fresh process", "jobs/s", rates(lab, sides), at_least=0.97)


def _memory(lab, workload, size):
    """Measured at full load, once each of the processes has had a job."""

    def megabytes(process, path):
        process.until(lambda: len({pid for _, pid in process.stamps(path, 10 * size)}) >= size, timeout=300)
        return process.pss_mb()

    with Jobs.open(store := lab.path(), service=False) as jobs:
        jobs.map("work", [path := lab.path()] * 100_000)
    with workers(store, workload, size=size) as process:
        ours = megabytes(process, path)
    storeless.fill(inputs := lab.path(), workload, [path := lab.path()] * 100_000)
    with Process(calling(storeless.serve, inputs, workload, "joblib", size)) as process:
        process.until(lambda: os.path.exists(path), timeout=300)
        theirs = megabytes(process, path)
    return figure(
        f"MiniLM at --size {size}, PSS", "MB", {"runner": [ours], "joblib": [theirs]}, at_most=1 / 3
    )
