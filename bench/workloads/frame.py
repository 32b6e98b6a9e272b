import pandas

from bench.workloads import stamp
from runner import task


def work(path):
    stamp(path)
    frame = pandas.DataFrame({"shop": [n % 10 for n in range(1000)], "sold": range(1000)})
    return int(frame.groupby("shop")["sold"].sum().max())


job = task(work)
