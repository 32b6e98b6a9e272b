import time

from bench.workloads import stamp
from runner import task


def work(path):
    stamp(path)
    time.sleep(150)


job = task(work)
