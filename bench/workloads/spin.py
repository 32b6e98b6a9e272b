import time

from bench.workloads import stamp
from runner import task


def work(path):
    stamp(path)
    # By the CPU's clock, so that whatever else takes a core lowers the rate.
    end = time.process_time() + 0.05
    while time.process_time() < end:
        sum(range(2000))


job = task(work)
