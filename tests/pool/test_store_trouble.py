"""A pool beside a store that is contended, locked, read slowly or full."""

import os
import sqlite3
import subprocess
import sys
import time
from contextlib import closing

import pytest

from runner import Jobs, StoreError
from tests.pool.kit import BASICS, entry, let_go, notes, pids, result
from tests.support import RUNNER, require, until, write

# RUNNER_TEST_SCALE=20 makes the map a million rows, and the run beside the pager 100,000 jobs.
SCALE = int(os.environ.get("RUNNER_TEST_SCALE", 1))


def test_eight_creators_push_beside_a_large_map_and_a_busy_worker(background):
    opening = "from runner import Jobs\nnote('ready'), gate('race')\njobs = Jobs.open()\n"
    pusher = entry(opening + "for n in range(50): note('pushed', jobs.push('pid').id)", path="pusher.py")
    mapper = entry(opening + f"jobs.map('bulk', range({50_000 * SCALE}), batch='bulk')", path="mapper.py")
    racers = [background(sys.executable, script) for script in [pusher] * 8 + [mapper]]
    pids("ready", 9)
    let_go("race")
    flags = "--entry", entry(), "--size", 2, "--lease", "2s"
    workers = [background(RUNNER, "workers", *flags) for _ in range(2)]
    with Jobs.open(service=False) as jobs:
        witness = jobs.push("held", priority=1, max_attempts=1)
        assert [(each.wait(), each.output) for each in racers] == [(0, "")] * 9
        let_go()
        assert jobs.wait(witness.id).status == "done"
        assert len(set(notes("pushed"))) == 400
        assert {jobs.wait(id).attempts for id in notes("pushed")} == {1}
        assert jobs.batch("bulk").stats().total == 50_000 * SCALE
    assert not any(word in each.output for each in workers for word in ("locked", "Lease", "dropped"))


def test_a_write_lock_held_past_the_lease_costs_no_job(worker, client):
    owner = worker(entry(), "--size", 2, "--lease", "1s")
    finishing, running = client.push("held", max_attempts=1), client.push("held", "later", max_attempts=1)
    pids(count=2)
    rival = worker("entry.py", "--size", 1, "--lease", "1s")
    with closing(sqlite3.connect(".runner/jobs.db", timeout=30)) as outsider:
        outsider.execute("BEGIN IMMEDIATE")
        let_go()
        for each in (owner, rival):
            each.says("write lock")
        until(lambda: client.get(running.id).claimed_until < time.time() * 1000 - 1000)
    assert client.wait(finishing.id).status == "done"
    for each in (owner, rival):
        each.says("the store is back")
    let_go("later")
    assert client.wait(running.id).status == "done" and len(notes("started")) == 2


def test_time_outs_and_a_stop_do_not_wait_for_a_locked_store(worker, client):
    supervisor = worker(entry(), "--size", 1, "--grace", "0s")
    client.push("held", timeout_ms=1000)
    (child,) = pids()
    with closing(sqlite3.connect(".runner/jobs.db", timeout=30)) as outsider:
        outsider.execute("BEGIN IMMEDIATE")
        until(lambda: not os.path.exists(f"/proc/{child}"))
        supervisor.process.terminate()
        supervisor.wait()
    assert "Traceback" not in supervisor.output


def test_the_wal_stays_small_beside_a_watch_and_a_paused_pager(background, jobs):
    batch = jobs.map("pid", range(5000 * SCALE))
    watch = background(RUNNER, "status", "--watch").says("default")
    pager = background(RUNNER, "list", "--limit", 5000, "--json", stdout=subprocess.PIPE)
    sizes = []
    with pager.process.stdout:
        assert pager.process.stdout.read(1)
        jobs.workers(entry(), size=2, reuse=0)
        until(lambda: sizes.append(os.path.getsize(".runner/jobs.db-wal")) or not batch.stats().active, 100)
        assert pager.process.poll() is watch.process.poll() is None
    assert max(sizes) < 24 << 20


@pytest.fixture
def small_disk(tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    mounted = subprocess.call(f"mount -t tmpfs -o size=4m tmpfs '{disk}'", shell=True) == 0
    require(mounted, "the right to mount a tmpfs")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def test_a_full_disk_refuses_pushes_and_pauses_the_worker(small_disk, worker):
    store, ballast = small_disk / "jobs.db", write(small_disk / "ballast", "x" * (3 << 20))
    supervisor = worker(entry(BASICS), "--db", store, "--size", 1)
    with Jobs.open(store, service=False) as jobs:
        acknowledged = [jobs.push("held")]
        pids()
        with pytest.raises(StoreError, match="disk is full"):
            while True:
                acknowledged.append(jobs.push("pid", "x" * 100))
        let_go()
        supervisor.says("disk is full")
        assert jobs.stats().value.pending > 0
        os.unlink(ballast)
        supervisor.says("the store is back")
        assert {(job.status, job.attempts) for job in (jobs.wait(each.id) for each in acknowledged)} == {
            ("done", 1)
        }
        assert result(jobs, "pid")
