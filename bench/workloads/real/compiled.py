import numba

from bench.workloads import stamp
from runner import task


@numba.njit(cache=True)
def collatz_steps(limit):
    steps = 0
    for n in range(1, limit):
        while n > 1:
            n, steps = (3 * n + 1 if n % 2 else n // 2), steps + 1
    return steps


def work(path):
    stamp(path)
    return collatz_steps(60_000)


job = task(work)
