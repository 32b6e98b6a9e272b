"""Orderly stops: SIGTERM however it is sent, Ctrl-C, and `stop()`."""

import os
import signal
import subprocess
import sys
import threading

import psutil
import pytest

from runner import Jobs
from tests.pool.kit import BASICS, await_gone, entry, let_go, notes, pids, result, send
from tests.support import RUNNER, alive, require, until

SHELLING = """
    @task
    def shelling():
        sleeper = subprocess.Popen(["sleep", "600"])
        note("started")
        assert sleeper.wait() == 0
"""


def to_group(supervisor, number):
    assert os.getpgid(supervisor.pid) == supervisor.pid != os.getpgrp()
    os.killpg(supervisor.pid, number)


@pytest.mark.parametrize("target", ["supervisor", "group", "everyone"])
def test_sigterm_drains_however_it_is_sent(worker, client, start, target):
    supervisor = worker(entry(BASICS, SHELLING), "--size", 3, "--grace", "1h", "--start", start)
    finishing, stuck, shelling = client.push("held"), client.push("held", "never"), client.push("shelling")
    pids(count=3)
    waiting, below = client.push("pid"), supervisor.descendants()
    if target == "group":
        to_group(supervisor, signal.SIGTERM)
    else:
        others = below if target == "everyone" else []
        send([psutil.Process(supervisor.pid), *others], signal.SIGTERM)
    supervisor.says("waiting up to")
    let_go()
    assert client.wait(finishing.id).status == "done"
    supervisor.process.terminate()
    assert supervisor.wait() == 0
    for job in map(client.get, (stuck.id, shelling.id, waiting.id)):
        assert (job.status, job.attempts, job.error) == ("pending", 0, None)
    assert not any(alive(each.pid) for each in below) and "Traceback" not in supervisor.output


def test_jobs_that_outlast_the_grace_period_are_put_back_with_their_leases_renewed(db, worker, client):
    supervisor = worker(entry(), "--size", 1, "--grace", "2s", "--lease", "600ms")
    job = client.push("held", max_attempts=1)
    pids()
    supervisor.process.terminate()
    supervisor.says("waiting up to")
    expiry = client.get(job.id).claimed_until
    until(lambda: client.get(job.id).claimed_until > expiry)
    assert supervisor.wait() == 0 and not alive(pids()[0])
    assert (client.get(job.id).status, client.get(job.id).attempts) == ("pending", 0)


@pytest.mark.parametrize(
    "how", ["subprocess.Popen(['sleep', '600'])", "multiprocessing.Process(target=gate)"]
)
def test_a_jobs_subprocesses_can_be_terminated(jobs, start, how):
    source = f"""
        import multiprocessing

        @task
        def boss():
            child = {how}
            if isinstance(child, subprocess.Popen):
                return child.terminate() or child.wait()
            child.start(), child.terminate(), child.join()
            return child.exitcode
    """
    jobs.workers(entry(source), size=1, start=start)
    for _ in range(3):
        assert result(jobs, "boss", timeout_ms=10_000) == -signal.SIGTERM


@pytest.mark.parametrize("times", [1, 2])
def test_ctrl_c_waits_once_and_puts_back_the_second_time(worker, client, times):
    supervisor = worker(entry(), "--size", 1, "--grace", "1h")
    job = client.push("held")
    pids()
    below = supervisor.descendants()
    to_group(supervisor, signal.SIGINT)
    supervisor.says("waiting up to")
    if times == 1:
        let_go()
    else:
        to_group(supervisor, signal.SIGINT)
    assert supervisor.wait() == 0 and "Traceback" not in supervisor.output
    job = client.get(job.id)
    assert (job.status, job.attempts) == (("done", 1) if times == 1 else ("pending", 0))
    assert not any(alive(each.pid) for each in below)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_during_the_import_leaves_nothing(background, number):
    slow = "note('sleeper', subprocess.Popen(['sleep', '600']).pid), note('importing'), gate()"
    supervisor = background(RUNNER, "workers", "--entry", entry(slow, BASICS))
    pids("importing")
    below = supervisor.descendants()
    to_group(supervisor, number)
    assert supervisor.wait() == (-number if number == signal.SIGKILL else 0)
    await_gone([*below, *pids("sleeper")])
    assert "Traceback" not in supervisor.output


def test_as_pid_1_it_leaves_no_zombie_and_obeys_sigterm(background, client):
    unshare = ["unshare", "--pid", "--fork", "--mount-proc", "--kill-child"]
    require(
        subprocess.call(" ".join([*unshare, "true"]), shell=True) == 0, "the right to make a pid namespace"
    )
    source = """
        @task
        def orphans():
            os.system("for n in 1 2 3; do true & done")
            note("started"), gate()
    """
    outside = background(*unshare, RUNNER, "workers", "--entry", entry(source), "--size", 2).says("loaded")
    (supervisor,) = psutil.Process(outside.pid).children()
    batch = client.map("orphans", range(10))

    def no_zombie():
        return all(alive(each.pid) for each in outside.descendants())

    pids(count=2)
    until(no_zombie)
    let_go()
    batch.wait()
    until(no_zombie)
    supervisor.terminate()
    assert outside.wait() == 0 and len(notes("started")) == 10


def test_a_worker_carries_on_when_nobody_reads_its_stderr(background, client):
    batch = client.map("pid", range(2500))
    flags = "--size", 2, "--reuse", 0, "--until-done"
    supervisor = background(RUNNER, "workers", "--entry", entry(), *flags, stderr=subprocess.PIPE)
    with supervisor.process.stderr:
        until(lambda: batch.stats().done == 2500, 60)
        assert supervisor.wait() == 0


def test_stop_leaves_no_thread_process_or_descriptor(db, start):
    me, path = psutil.Process(), entry(BASICS, "@task\ndef chain(_, ctx): ctx.jobs.push('held')")

    def census():
        return set(threading.enumerate()), set(me.children(recursive=True)), me.num_fds()

    before = census()
    with Jobs.open(close_timeout="0s") as jobs:
        jobs.workers(path, size=2, start=start).reload()
        result(jobs, "chain")
        pids()
    assert census() == before
    jobs.stop()


def test_a_script_that_forgets_to_stop_drains_at_exit(background, client):
    job = client.push("held")
    script = f"""if True:
        import os, time, runner
        runner.Jobs.open().workers({entry()!r}, size=1)
        while not os.path.exists("started"):
            time.sleep(0.01)
        print("leaving", flush=True)
    """
    supervisor = background(sys.executable, "-c", script).says("leaving")
    let_go()
    assert supervisor.wait() == 0 and client.get(job.id).status == "done"
