from bench.workloads import stamp
from runner import task


def work(path):
    stamp(path)
    print("a line for the log")


job = task(work)
