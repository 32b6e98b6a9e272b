import duckdb

from bench.workloads import stamp
from runner import task


def work(path):
    stamp(path)
    with duckdb.connect(config={"threads": 1}) as database:
        return database.sql("SELECT avg(n % 89) FROM range(1000000) AS numbers(n)").fetchall()[0][0]


job = task(work)
