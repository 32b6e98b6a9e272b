import os

from runner import task


def test_a_parent_recovers_the_job_that_its_forked_copy_died_with(jobs, jobs_clock):
    parent = os.getpid()
    jobs.process([task(name="risky")(lambda: os.getpid() == parent or os._exit(0))])
    job = jobs.push("risky")
    if (child := os.fork()) == 0:
        try:
            jobs.poll()
        finally:
            os._exit(1)
    assert os.waitpid(child, 0)[1] == 0
    jobs_clock.advance("31s")
    assert jobs.poll() == 1 and jobs.get(job.id).attempts == 2
