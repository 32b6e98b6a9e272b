import os

import polars as pl

from bench.workloads import stamp
from bench.workloads.real import output
from runner import task


def work(path):
    stamp(path)
    sales = pl.DataFrame({"shop": [n % 89 for n in range(20_000)], "pence": range(20_000)})
    sales.group_by("shop").agg(pl.sum("pence")).write_parquet(output(f"{os.getpid()}.parquet"))


job = task(work)
