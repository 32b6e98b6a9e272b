"""Time-outs, memory limits, cancellation, and what a job leaves running."""

import pytest

from runner import Jobs
from tests.pool.kit import BASICS, entry, let_go, line_of, notes, pids, result, run
from tests.support import alive, cli, until

SLEEPERS = """
    @task
    def sleepers(stay):
        for own_session in (False, True):
            note("sleepers", subprocess.Popen(["sleep", "600"], start_new_session=own_session).pid)
        note("sleepers", int(subprocess.check_output("setsid sleep 600 >/dev/null & echo $!", shell=True)))
        if stay:
            gate()
"""
MEMORY = """
    @task(memory="300MB", max_attempts=1)
    def take(mb):
        block = b"x" * (mb << 20)
        if mb < 300:
            time.sleep(0.2)
        else:
            gate()

    @task(memory="300MB", max_attempts=1)
    def delegate(mb):
        subprocess.run([sys.executable, "-c", f"import time; block = b'x' * ({mb} << 20); time.sleep(600)"])
"""


def test_a_time_out_ends_a_job_that_is_deaf_and_holds_the_gil(jobs, start):
    source = """
        import ctypes

        @task(timeout_ms=1000, max_attempts=1)
        def stuck():
            note("started")
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
            signal.signal(signal.SIGALRM, signal.SIG_IGN)
            while True: ctypes.PyDLL(None).sleep(600)
    """
    jobs.workers(entry(source), size=1, start=start)
    job = run(jobs, "stuck")
    assert (job.status, job.error.reason) == ("dead", "timeout")
    assert f'entry.py", line {line_of("PyDLL")}' in job.error.stack
    assert not alive(pids()[0])


@pytest.mark.parametrize(
    "how",
    ["os.kill(os.getpid(), signal.SIGSTOP)", "signal.pthread_sigmask(0, signal.valid_signals()); gate()"],
)
def test_a_time_out_ends_a_job_that_cannot_report_its_stack(jobs, how):
    jobs.workers(entry(f"@task\ndef stuck():\n    {how}"), size=1)
    assert run(jobs, "stuck", timeout_ms=200, max_attempts=1).error.reason == "timeout"


def test_a_time_out_backs_off(jobs):
    jobs.workers(entry(), size=2)
    job = jobs.push("held", timeout_ms=100, retry="1h")
    failed = until(lambda: (now := jobs.get(job.id)).error and now)
    assert (failed.status, failed.attempts) == ("pending", 1)
    assert failed.run_at - failed.updated_at == 3_600_000


@pytest.mark.parametrize("reuse", [1, 0])
@pytest.mark.parametrize("ending", ["timeout", "cancel", "return"])
def test_no_subprocess_outlives_its_job(jobs, ending, reuse):
    jobs.workers(entry(SLEEPERS), size=1, reuse=reuse)
    limit = 1500 if ending == "timeout" else None
    job = jobs.push("sleepers", ending != "return", timeout_ms=limit, max_attempts=1)
    sleepers = pids("sleepers", 3)
    if ending == "cancel":
        assert jobs.cancel(job.id, kill=True)
    job = until(lambda: (now := jobs.get(job.id)).finished_at and not now.claimed_by and now)
    assert job.status == {"timeout": "dead", "cancel": "cancelled", "return": "done"}[ending]
    assert not any(map(alive, sleepers))


def test_a_job_that_forks_without_end_is_still_cleared_up(jobs):
    source = """
        @task
        def hop():
            if os.fork() == 0:
                for _ in range(5000):
                    note("hops")
                    if os.fork():
                        break
                    os.setsid()
                os._exit(0)
            gate("hops")
    """
    jobs.workers(entry(BASICS, source), size=1)
    result(jobs, "hop")
    hops = pids("hops")
    result(jobs, "pid")
    assert pids("hops") == hops and not alive(hops[-1])


def test_cancel_with_kill_reaches_a_job_from_another_process(db, jobs):
    jobs.workers(entry(), size=1)
    job = jobs.push("held")
    (pid,) = pids()
    cli("cancel", "--kill", job.id)
    until(lambda: not alive(pid))
    assert result(jobs, "pid") and jobs.get(job.id).status == "cancelled"
    assert [attempt.outcome for attempt in jobs.attempts(job.id)] == ["cancelled"]


def test_a_plain_cancel_only_tells_the_job_and_its_retry_waits(db, jobs):
    source = """
        @task
        def polite(_, ctx):
            note("started")
            while not (ctx.cancelled or os.path.exists("go")):
                time.sleep(0.01)
            note("told")
            gate()
            return os.getpid()
    """
    jobs.workers(entry(BASICS, source), size=2)
    job = jobs.push("polite")
    pids()
    with Jobs.open(service=False) as other:
        other.cancel(job.id)
        pids("told")
        other.retry(job.id)
    result(jobs, "pid")
    assert len(notes("started")) == 1
    let_go()
    assert jobs.wait(job.id).result == pids(count=2)[1]


def test_threads_and_hooks_get_to_finish_but_not_for_ever(jobs):
    source = """
        import atexit, threading

        @task
        def leaves(what):
            note("started")
            if what == "short":
                threading.Timer(0.2, note, ["late"]).start()
            elif what == "thread":
                threading.Thread(target=gate).start()
            else:
                atexit.register(gate)
            return what
    """
    jobs.workers(entry(source), size=3)
    kinds = ["short", "thread", "hook"]
    assert list(jobs.map("leaves", kinds, max_attempts=1, timeout_ms=3000).results()) == kinds
    assert notes("late") and not any(map(alive, pids(count=3)))


def test_a_memory_limit_counts_the_jobs_tree_and_not_the_template(jobs, start):
    jobs.workers(entry("ballast = b'x' * (500 << 20)", MEMORY), size=1, start=start)
    small = run(jobs, "take", 50)
    assert small.status == "done"
    assert 45 << 20 < jobs.attempts(small.id)[0].peak_memory < 100 << 20
    for task in ("take", "delegate"):
        job = run(jobs, task, 600)
        assert (job.status, job.error.reason) == ("dead", "memory")
        assert "peak of" in job.error.message and jobs.attempts(job.id)[0].peak_memory > 300_000_000


def test_writing_to_the_templates_memory_counts(jobs):
    source = """
        ballast = bytearray(b"x") * (120 << 20)

        @task(max_attempts=1)
        def touch():
            ballast[::4096] = bytes(len(ballast) // 4096)
            gate()
    """
    jobs.workers(entry(source), size=1, memory="50MB")
    assert run(jobs, "touch").error.reason == "memory"


def test_a_time_out_shows_what_a_coroutine_was_awaiting(jobs, start):
    source = """
        import asyncio

        async def fetch():
            await asyncio.Event().wait()

        @task
        async def stuck():
            await fetch()
    """
    jobs.workers(entry(source), size=1, start=start)
    assert run(jobs, "stuck", timeout_ms=500, max_attempts=1).error.reason == "timeout"
    assert jobs.reports.errors()[0].line == f"entry.py:{line_of('Event()')}"


@pytest.mark.parametrize(("file", "status"), [("open('data', 'w+b')", "done"), ("None", "dead")])
def test_mapped_memory_counts_only_if_no_file_takes_it(jobs, file, status):
    source = f"""
        import mmap

        @task(memory="40MB", max_attempts=1)
        def fill():
            size = 100 << 20
            if file := {file}:
                file.truncate(size)
            mapped = mmap.mmap(file.fileno() if file else -1, size)
            for start in range(0, size, mmap.PAGESIZE):
                mapped[start] = 1
            time.sleep(1.3)  # past the next look at private memory
    """
    jobs.workers(entry(source), size=1)
    assert run(jobs, "fill").status == status
