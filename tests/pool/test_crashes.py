"""Jobs that die, and the pool's own processes dying under them."""

import os
import signal

import psutil
import pytest

from runner import PoolError
from tests.pool.kit import (
    BASICS,
    await_gone,
    entry,
    let_go,
    line_of,
    lineage,
    notes,
    pids,
    result,
    results,
    run,
    send,
)
from tests.support import alive, until

DYING = """
    @task
    def work(n):
        if n == 10:
            import ctypes
            ctypes.string_at(0)
        if n == 40:
            os._exit(0)
        if n == 70:
            write = os.write
            def half_then_die(fd, data):
                write(fd, data[: len(data) // 2])
                os.kill(os.getpid(), signal.SIGKILL)
            os.write = half_then_die
            return "x" * 5_000_000
        return n
"""


@pytest.mark.parametrize("reuse", [1, 0])
def test_three_deaths_among_a_hundred_jobs_harm_no_other(jobs, reuse):
    jobs.workers(entry(DYING), size=2, reuse=reuse)
    ended = {job.input: job for job in jobs.map("work", range(100), max_attempts=1).as_completed()}
    segfault, exited, cut = (ended.pop(n).error for n in (10, 40, 70))
    assert all(job.result == n for n, job in ended.items()) and len(ended) == 97
    assert {segfault.reason, exited.reason, cut.reason} == {"crash"}
    assert "SIGSEGV" in segfault.message
    assert f'entry.py", line {line_of("string_at")}' in segfault.stack
    assert "exited with code 0" in exited.message
    assert "SIGKILL" in cut.message


@pytest.mark.parametrize(
    "how",
    [
        "os.kill(os.getpid(), 9)",
        "os.killpg(os.getpid(), 9)",
        "os.abort()",
        "os._exit(117)",
        "os.closerange(0, 1000)",
        "os.execv('/bin/sh', ['sh', '-c', ':'])",
    ],
)
def test_a_job_that_always_kills_itself_runs_max_attempts_times(jobs, start, how):
    jobs.workers(entry(BASICS, f"@task\ndef die():\n    note('runs')\n    {how}"), size=1, start=start)
    job = run(jobs, "die", max_attempts=3)
    assert (job.status, job.error.reason, job.attempts) == ("dead", "crash", 3)
    assert [attempt.pid for attempt in jobs.attempts(job.id)] == pids("runs")
    assert result(jobs, "pid")


def test_stray_bytes_on_the_pools_socket_cost_only_that_job(jobs):
    scribble = """
        @task
        def scribble():
            import stat
            for fd in range(3, 64):
                if os.path.exists(f"/dev/fd/{fd}") and stat.S_ISSOCK(os.fstat(fd).st_mode):
                    os.write(fd, b"this is not a frame")
            gate()
    """
    jobs.workers(entry(BASICS, scribble), size=1)
    assert run(jobs, "scribble", max_attempts=1).error.reason == "crash"
    assert result(jobs, "pid")


def test_a_killed_child_is_rerun_without_a_back_off(db, jobs):
    jobs.workers(entry(), size=1)
    job = jobs.push("held", retry="1h")
    os.kill(pids()[0], signal.SIGKILL)
    second = pids(count=2)[1]
    let_go()
    job = jobs.wait(job.id)
    assert (job.result, job.attempts, job.error) == (second, 2, None)
    assert jobs.attempts(job.id)[0].error.reason == "crash"


def test_a_child_killed_before_it_has_a_job_costs_no_attempt(jobs, start):
    jobs.workers(entry(), size=1, start=start)
    jobs.push("held")
    slot = lineage(pids()[0])[0]
    let_go()
    (spare,) = until(lambda: [each for each in slot.children() if each.pid != pids()[0]])
    spare.kill()
    await_gone([slot])
    assert result(jobs, "pid")


@pytest.mark.parametrize("level", range(3), ids=["slot", "template", "guard"])
def test_the_pool_is_rebuilt_when_one_of_its_processes_is_killed(jobs, start, level):
    jobs.workers(entry(), size=2, start=start)
    batch = jobs.map("held", ["go"] * 8)
    above = lineage(pids(count=2)[0])
    above[level].kill()
    if level == 0:
        assert pids(count=3) and not alive(pids()[0]), "the rerun began beside the old run"
    let_go()
    assert len(set(batch.results())) == 8
    await_gone(above[: level + 1])
    jobs.check()


def test_a_job_dies_with_its_slot_even_when_nothing_is_left_to_kill_it(jobs, start):
    source = """
        @task(max_attempts=1)
        def parent():
            note("started"), note("started", subprocess.Popen(["sleep", "60"]).pid), time.sleep(60)
    """
    jobs.workers(entry(source), size=1, start=start)
    jobs.push("parent")
    above = lineage(pids(count=2)[0])
    send(above, signal.SIGSTOP)
    send(above, signal.SIGKILL)
    await_gone(pids())


def test_a_template_that_keeps_dying_backs_off_and_stops_with_the_cause(jobs):
    dying = """
        note("loads", time.monotonic())
        if os.path.exists("cursed"):
            os.kill(os.getpid(), signal.SIGKILL)
    """
    jobs.workers(entry(dying, BASICS), size=1)
    jobs.push("held")
    let_go("cursed")
    lineage(pids()[0])[1].kill()
    let_go()
    waiting = jobs.push("pid", delay="1h")
    with pytest.raises(PoolError, match=r"times in a row.*SIGKILL"):
        jobs.wait(waiting.id, timeout_ms=60_000)
    loads = [float(each) for each in notes("loads")]
    assert len(loads) == 6 and loads[-1] - loads[-2] >= 0.5
    os.remove("cursed")
    jobs.workers("entry.py", size=1)  # in its place
    jobs.check()
    assert result(jobs, "pid")


def test_crashes_leak_no_descriptor_process_or_folder(jobs):
    source = """
        @task
        def die():
            os._exit(1)

        @task
        def folders():
            return len(os.listdir(os.path.dirname(os.environ["TMPDIR"])))
    """
    jobs.workers(entry(source), size=1)
    me = psutil.Process()

    def census():
        return result(jobs, "folders"), me.num_fds(), len(me.children(recursive=True))

    before = census()
    assert run(jobs, "die", max_attempts=30).attempts == 30
    # The template reaps a slot when it forks the next, so one may be left.
    until(lambda: all(now <= then + 1 for now, then in zip(census(), before, strict=True)), 5)
    assert len(results(jobs, "folders", range(3))) == 3
