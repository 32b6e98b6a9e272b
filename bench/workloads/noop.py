from bench.workloads import stamp
from runner import task


def work(path):
    stamp(path)


job = task(work)
