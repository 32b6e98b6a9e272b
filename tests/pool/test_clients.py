"""The thin client in templates, jobs and `runner run` apps, and a handle across a fork."""

import os
import signal
import sqlite3
import stat
import sys
from contextlib import closing
from pathlib import Path

import psutil
import pytest

from tests.pool.kit import BASICS, await_gone, entry, let_go, lineage, notes, pids, result, run
from tests.support import RUNNER, alive, cli, until


def test_follow_ups_from_jobs_that_are_killed_are_not_lost(jobs):
    source = """
        from runner import Jobs
        jobs = Jobs.open()

        @task
        def fan(n):
            note("acknowledged", jobs.push("follow-up", n).id)
            if n % 10 == 0 and not os.path.exists(f"died-{n}"):
                note(f"died-{n}")
                os.kill(os.getpid(), signal.SIGKILL)
    """
    assert jobs.workers(entry(source), size=4, chaos=0.1, seed=1).start == "fork"
    assert len(list(jobs.map("fan", range(500)).results())) == 500
    stored = jobs.list(task="follow-up", limit=5000)
    assert {job.id for job in stored} >= set(notes("acknowledged"))
    assert {job.input for job in stored} == set(range(500)) and len(stored) > 500
    with closing(sqlite3.connect(".runner/jobs.db")) as connection:
        assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def test_a_pools_processes_hold_no_connection_to_the_store(jobs, start):
    source = """
        from runner import Jobs
        with Jobs.open(".runner/../.runner/jobs.db", lease_ms=1) as jobs:
            jobs.push("from-import")
    """
    jobs.workers(entry(source, BASICS), size=1, start=start)
    jobs.push("held")
    for process in (psutil.Process(pids()[0]), *lineage(pids()[0])):
        assert not [file for file in process.open_files() if "jobs.db" in file.path]
    assert jobs.list(task="from-import")


def test_another_path_opens_that_store(jobs):
    source = """
        @task
        def elsewhere():
            from runner import Jobs
            with Jobs.open("other.db") as other:
                other.push("there")
                return [job.task for job in other.list()]
    """
    jobs.workers(entry(source), size=1)
    assert result(jobs, "elsewhere") == ["there"] and not jobs.list(task="there")


def test_the_whole_api_works_through_the_client(db, jobs):
    source = """
        import enum, numpy, runner
        from concurrent.futures import ThreadPoolExecutor

        class Name(enum.StrEnum):
            QUEUE, PID = "side", "pid"

        @task
        def tour(_, ctx):
            jobs = ctx.jobs
            later = jobs.push(Name.PID, queue=Name.QUEUE, delay="1h", key=Name.PID, priority=numpy.int64(2))
            jobs.signal(later.id, Name.PID, 1)
            assert jobs.stats(Name.QUEUE).value.scheduled == 1
            assert jobs.list(status=runner.Status.PENDING, queue=Name.QUEUE) == [jobs.job(later.id).value]
            assert jobs.cancel(later.id) and jobs.retry(later.id, max_attempts=2)
            assert jobs.wait(later.id).status == "done" and jobs.attempts(later.id)[0].outcome == "done"
            assert jobs.logs(later.id) == ""
            assert len(list(jobs.map(pid, range(3), batch=Name.PID).results())) == 3
            assert jobs.batch("pid").stats().done == 3
            jobs.schedule(Name.PID, pid, cron="0 3 1 1 *")
            assert [each.id for each in jobs.schedules()] == ["pid"] and jobs.unschedule("pid")
            jobs.pause(Name.QUEUE), jobs.resume(Name.QUEUE)
            assert jobs.reports.overview() and jobs.prune("1h") == 0
            with ThreadPoolExecutor(4) as threads:
                assert [job.input for job in threads.map(jobs.push, ["x"] * 40, range(40))] == list(range(40))
            assert jobs.cancel_all(task="x") == 40
            refused = []
            for call, *args in ((jobs.wait, "999"), (jobs.signal, later.id, "x"), (jobs.workers, __file__)):
                try:
                    call(*args)
                except runner.RunnerError as error:
                    refused.append(type(error).__name__)
            jobs.stop()
            return refused
    """
    jobs.workers(entry(BASICS, source), size=2)
    assert result(jobs, "tour") == ["JobNotFound", "Conflict", "PoolError"]
    assert result(jobs, "pid")


def test_a_jobs_subprocesses_can_push(jobs):
    source = f"""
        import multiprocessing

        @task
        def delegate(_, ctx):
            ctx.jobs.push("own")
            child = multiprocessing.Process(target=ctx.jobs.push, args=["forked"])
            child.start(), child.join()
            subprocess.run([{RUNNER!r}, "push", "command"], check=True)
            ctx.jobs.push("own")
    """
    jobs.workers(entry(source), size=1)
    result(jobs, "delegate")
    assert [job.task for job in jobs.list()] == ["own", "command", "forked", "own", "delegate"]


def test_only_its_owner_can_reach_the_socket(jobs):
    mask = os.umask(0)
    try:
        jobs.workers(entry("@task\ndef where(): return os.environ['RUNNER_SUPERVISOR']"), size=1)
    finally:
        os.umask(mask)
    socket = Path(result(jobs, "where"))
    assert socket.is_socket()
    assert [stat.S_IMODE(each.stat().st_mode) for each in (socket, socket.parent)] == [0o600, 0o700]
    jobs.stop()
    assert not socket.parent.exists()


def test_a_fork_of_the_supervisor_is_a_client_and_keeps_nothing_alive(db, background, client):
    source = f"""
        from runner import Jobs
        jobs = Jobs.open(lease_ms=3_600_000)
        jobs.workers({entry()!r}, size=1)
        if os.fork() == 0:
            assert jobs.wait(jobs.push("pid").id).status == "done"
            jobs.stop()
            sys.exit()
        assert os.wait()[1] == 0
        if os.fork() == 0:
            note("fork"), jobs.push("held", max_attempts=1), gate("leave")
            sys.exit()
        gate("leave")
    """
    supervisor = background(sys.executable, "-Wignore::DeprecationWarning", entry(source, path="app.py"))
    try:
        (child,) = pids()
        supervisor.process.kill()
        await_gone([child])
        background(RUNNER, "workers", "--entry", "entry.py", "--size", 1)
        assert client.wait(client.list()[0].id).error.reason == "lease" and alive(pids("fork")[0])
    finally:
        let_go("leave")
    await_gone(pids("fork"))
    assert supervisor.output == ""


APP = """
    from runner import Jobs

    @task
    def inline():
        return os.getpid()

    with Jobs.open(tasks=[inline], lease_ms=1) as jobs:
        assert jobs.wait(jobs.push(inline).id).result == os.getpid()
        assert jobs.workers("entry.py", size=1).tasks == ["held", "pid"]
        jobs.map("held", sys.argv[1:], batch="work")
    note("app")
"""


def test_run_until_done_finishes_what_the_app_left(db, background, client):
    entry()
    supervisor = background(RUNNER, "run", "--until-done", entry(APP, path="app.py"), "go", "go")
    await_gone(pids("app"))
    assert client.batch("work").stats().done == 0
    let_go()
    assert supervisor.wait() == 0 and client.batch("work").stats().done == 2


def test_pools_and_schedules_outlive_the_app_until_sigterm(background, client):
    entry()
    app = entry(APP, "Jobs.open().schedule('often', 'pid', every='100ms')", path="app.py")
    supervisor = background(RUNNER, "run", app)
    await_gone(pids("app"))
    assert run(client, "pid").status == "done"
    seen = len(client.list(schedule_id="often"))
    until(lambda: len(client.list(schedule_id="often", status="done")) > seen)
    below = supervisor.descendants()
    supervisor.process.terminate()
    assert supervisor.wait() == 0 and not any(alive(each.pid) for each in below)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_the_app_goes_with_its_supervisor(background, number):
    supervisor = background(RUNNER, "run", entry("note('app'), gate()", path="app.py"))
    pids("app")
    supervisor.process.send_signal(number)
    supervisor.wait()
    await_gone(pids("app"))


def test_an_app_that_fails_fails_the_run():
    source = "from runner import Jobs\nJobs.open().workers('broken.py')"
    entry("1 / 0", path="broken.py")
    assert "ZeroDivisionError" in cli("run", "--until-done", entry(source, path="app.py"), status=1).stderr
