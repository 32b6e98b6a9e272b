import threading

from runner import Jobs, task
from tests.support import until


def test_time_left_grows_while_a_batch_is_stalled(db, clock):
    release = threading.Event()

    @task
    def stalls(n):
        if n:
            release.wait()

    with Jobs.open(tasks=[stalls], clock=clock, lease_ms="1h") as jobs:

        def left():
            return jobs.reports.overview().batches[0].ms_left

        try:
            jobs.map(stalls, range(4), batch="b")
            until(lambda: left() is not None)
            before = left()
            clock.advance("1m")
            assert abs(left() - before - 3 * 60_000) <= 1
        finally:
            release.set()
