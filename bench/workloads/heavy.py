from bench.workloads import stamp
from runner import task

# 500 MB of small objects: each takes 240 bytes, and 8 more in the list.
TABLE = [b"%207d" % n for n in range(2_020_000)]


def work(path):
    stamp(path)
    return len(TABLE)


job = task(work)
