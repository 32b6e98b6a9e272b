from bench.workloads import stamp
from runner import task


async def work(path):
    stamp(path)


job = task(work)
