"""One module for each peer. Those that drain a queue have three functions:

fill(address, workload, inputs)     makes the queue
serve(address, workload)            is the workers, in a process of its own
done(address)                       counts the jobs that are recorded as having succeeded
"""

import importlib

SETTINGS = {
    "rq": "two forking workers, imports preloaded, logging at WARNING, Redis with its defaults",
    "joblib": "two loky processes, with its automatic batching",
    "huey": "two workers, 1 ms polling, quiet, results stored; SQLite in WAL mode, with fsync on "
    "when pushes are timed and off when draining is",
    "celery": "prefork pool of two on Redis, results ignored, no gossip, mingle or heartbeat",
    "dbos": "SQLite in WAL mode with synchronous=FULL, so each step is synced, as ours are",
    "procrastinate": "two processes at concurrency 100, psycopg pool, uvloop, tables analysed",
    "pgqueuer": "two processes, batches of 100 with no cap on concurrency, asyncpg, uvloop, tables analysed",
}


def load(workload):
    return importlib.import_module(f"bench.workloads.{workload}").work
