import os

import numpy as np
import pandas as pd

from bench.workloads import stamp
from bench.workloads.real import output
from runner import task


def work(path):
    stamp(path)
    sales = pd.DataFrame({"shop": np.arange(50_000) % 89, "pence": np.arange(50_000)})
    sales.groupby("shop")["pence"].agg(["min", "mean"]).to_parquet(output(f"{os.getpid()}.parquet"))


job = task(work)
