"""Supervisors that are killed or stopped, and the workers that take their jobs."""

import fcntl
import os
import random
import signal
import time
from collections import Counter

import psutil

from tests.pool.kit import BASICS, await_gone, entry, let_go, lineage, notes, pids, result, send
from tests.support import alive, until

# A second run beside the first finds the lock taken.
EXCLUSIVE = """
    import fcntl

    @task(max_attempts=100)
    def work(n):
        lock = os.open(f"lock-{n}", os.O_CREAT)
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            note("overlaps", n)
        note("runs", n)
        note("processes", subprocess.Popen(["sleep", "600"], start_new_session=True, pass_fds=[lock]).pid)
        note("processes")
        return n
"""


def test_killing_the_supervisor_at_random_moments_leaves_nothing_and_loses_nothing(worker, client):
    batch, path, draw = client.map("work", range(300)), entry(EXCLUSIVE), random.Random(1)
    for _ in range(6):
        supervisor = worker(path, "--size", 3, "--lease", "1h")
        time.sleep(draw.choice([0, 0.002, 0.03]) * draw.random())  # the moment is the input
        below = supervisor.descendants()
        supervisor.process.kill()
        await_gone(below)
    assert worker(path, "--size", 3, "--lease", "1h", "--until-done").wait() == 0
    assert list(batch.results()) == list(range(300))
    assert not notes("overlaps") and not any(map(alive, pids("processes")))


def test_a_restart_takes_over_from_a_tree_that_was_killed_whole(db, worker, client):
    first = worker(entry(), "--size", 2, "--lease", "1h")
    batch = client.map("held", ["go"] * 6)
    pids(count=2)
    tree = [psutil.Process(first.pid), *first.descendants()]
    send(tree, signal.SIGSTOP)
    send(tree, signal.SIGKILL)
    await_gone(tree)
    let_go()
    assert worker("entry.py", "--until-done").wait() == 0
    assert Counter((job.status, job.attempts) for job in batch.as_completed()) == {
        ("done", 1): 4,
        ("done", 2): 2,
    }


def test_an_expired_last_attempt_is_dead(db, worker, client):
    first = worker(entry(), "--size", 1)
    job = client.push("held", max_attempts=1)
    pids()
    first.process.kill()
    worker("entry.py", "--size", 1)
    job = client.wait(job.id)
    assert (job.status, job.error.reason, job.claimed_by, job.claimed_until) == ("dead", "lease", None, None)
    assert len(notes("started")) == 1


def test_without_proof_of_death_the_lease_must_run_out(worker, client):
    first = worker(entry(), "--size", 1, "--lease", "3s")
    job = client.push("held")
    pids()
    first.process.kill()
    first.wait()
    for name in os.listdir(".runner/jobs.db-workers"):
        os.unlink(f".runner/jobs.db-workers/{name}")
    expiry = client.get(job.id).claimed_until
    let_go()
    worker("entry.py", "--size", 1)
    assert client.wait(job.id).status == "done"
    assert client.attempts(job.id)[1].started_at > expiry


def test_two_workers_never_run_a_job_at_once(db, worker, client):
    path = entry(EXCLUSIVE)
    both = [worker(path, "--size", 2) for _ in range(2)]
    assert list(client.map("work", range(200)).results()) == list(range(200))
    assert sorted(pids("runs")) == list(range(200)) and not notes("overlaps")
    until(lambda: all(" done in " in each.output for each in both))


def test_a_job_that_holds_the_gil_for_several_leases_runs_once(db, worker, client):
    path = entry("import ctypes\n@task\ndef hog():\n    note('runs'), ctypes.PyDLL(None).sleep(4)")
    for _ in range(2):
        worker(path, "--size", 1, "--lease", "1s")
    result(client, "hog")
    assert len(notes("runs")) == 1


def test_a_worker_that_was_stopped_is_fenced_off_and_kills_its_child(worker, client):
    source = """
        @task(durable=True)
        def contested(mode, ctx):
            note("started")
            if ctx.attempt > 1:
                gate("finish")
                return ctx.step("who", lambda: "second")
            gate()
            if mode == "step":
                ctx.step("who", lambda: "first")
            elif mode == "push":
                ctx.jobs.push("follow-up")
            elif mode == "stay":
                gate("never")
            return "first"
    """
    first = worker(entry(source), "--size", 4, "--lease", "1s")
    batch = client.map("contested", ["return", "step", "push", "stay"])
    children = pids(count=4)
    supervisor, below = psutil.Process(first.pid), first.descendants()
    # Stopped inside a transaction, it would keep every other writer out.
    lock = os.open(".runner/jobs.db-workers", os.O_RDONLY)
    fcntl.flock(lock, fcntl.LOCK_EX)
    send([supervisor, *below], signal.SIGSTOP)
    until(lambda: supervisor.status() == psutil.STATUS_STOPPED)
    os.close(lock)
    worker("entry.py", "--size", 4, "--lease", "10s")
    pids(count=8)
    let_go()
    send(below, signal.SIGCONT)
    until(lambda: not all(map(alive, children)))
    supervisor.resume()
    await_gone(children)
    first.says("outcome is dropped", 4)
    let_go("finish")
    assert list(batch.results()) == ["second"] * 4 and not client.list(task="follow-up")


def test_a_lone_worker_that_was_suspended_keeps_its_job(worker, client):
    supervisor = worker(entry(), "--size", 1, "--lease", "300ms")
    job = client.push("held", max_attempts=1)
    pids()
    supervisor.process.send_signal(signal.SIGSTOP)
    until(lambda: client.get(job.id).claimed_until < time.time() * 1000 - 600)
    supervisor.process.send_signal(signal.SIGCONT)
    until(lambda: client.get(job.id).claimed_until > time.time() * 1000)
    let_go()
    assert client.wait(job.id).status == "done"


def test_temporary_files_go_with_the_supervisor_or_at_the_next_start(worker, client, tmp_path):
    source = """
        import tempfile

        @task
        def litter():
            note("files", tempfile.mkstemp()[1]), note("started"), gate()
    """
    os.mkdir("tmp")
    path, env = entry(source, BASICS), {**os.environ, "TMPDIR": str(tmp_path / "tmp")}
    first = worker(path, "--size", 1, env=env)
    client.push("litter", max_attempts=2)
    pids()
    first.process.kill()
    until(lambda: not os.path.exists(notes("files")[0]))
    second = worker(path, "--size", 1, env=env)
    child = pids(count=2)[1]
    tree = [psutil.Process(second.pid), psutil.Process(child), *lineage(child)]
    send(tree, signal.SIGSTOP)
    send(tree, signal.SIGKILL)
    await_gone(tree)
    assert os.path.exists(notes("files")[1])
    worker(path, "--size", 1, "--until-done", env=env).wait()
    assert os.listdir("tmp") == []
