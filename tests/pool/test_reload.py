"""Changing the code under a running pool."""

import os
import shutil
import signal
import time

import pytest

from tests.pool.kit import entry, let_go, pids, result, results
from tests.support import RUNNER, until, write

VERSIONED = """
    from version import VERSION

    @task
    def version(hold):
        if hold:
            note("started"), gate()
        return VERSION
"""


def deploy(folder, version):
    write(f"{folder}/version.py", f"VERSION = {version}")
    entry(VERSIONED, path=f"{folder}/entry.py")
    os.symlink(folder, "next")
    os.replace("next", "current")


def test_sighup_follows_a_symlink_to_new_code_and_refuses_broken_code(worker, client, start):
    deploy("v1", 1)
    supervisor = worker("current/entry.py", "--size", 2, "--start", start)
    old = client.push("version", True)
    pids()
    deploy("v2", 2)
    assert results(client, "version", [False] * 3) == [1] * 3
    supervisor.process.send_signal(signal.SIGHUP)
    supervisor.says("reloaded")
    assert result(client, "version") == 2
    let_go()
    assert (client.wait(old.id).result, client.get(old.id).attempts) == (1, 1)
    deploy("v3", "1 / 0")
    supervisor.process.send_signal(signal.SIGHUP)
    supervisor.says("ZeroDivisionError")
    assert results(client, "version", [False] * 4) == [2] * 4


@pytest.mark.parametrize("name", ["entry.py", "entry"])
def test_a_worker_started_inside_the_symlink_follows_it(worker, client, tmp_path, name):
    deploy("v1", 1)
    env = {**os.environ, "PWD": str(tmp_path / "current"), "RUNNER_DB": client.location}
    supervisor = worker(name, "--size", 1, cwd="current", env=env)
    deploy("v2", 2)
    shutil.rmtree("v1")
    supervisor.process.send_signal(signal.SIGHUP)
    supervisor.says("reloaded")
    assert result(client, "version") == 2


def test_code_edited_in_place_takes_effect_only_at_a_good_reload(jobs, caplog, start):
    write("version.py", "VERSION = 1")
    moment = (time.time() + 3600,) * 2
    os.utime("version.py", moment)
    pool = jobs.workers(entry(VERSIONED), size=1, start=start)
    write("version.py", "VERSION = (")
    pool.reload()
    until(lambda: "SyntaxError" in caplog.text)
    assert results(jobs, "version", [False] * 3) == [1] * 3
    # The same size and the same second, which is all that Python's own bytecode cache compares.
    write("version.py", "VERSION = 2")
    os.utime("version.py", moment)
    pool.reload()
    until(lambda: "reloaded" in caplog.text)
    assert result(jobs, "version") == 2 and "rebuilding" not in caplog.text


def test_reloads_never_take_a_pool_past_its_size(jobs, caplog):
    pool = jobs.workers(entry(), size=2)
    batch = jobs.map("held", ["go"] * 6, max_attempts=1)
    pids(count=2)
    for _ in range(3):
        pool.reload()
    entry("@task\ndef added(): return 1\n@task\ndef held(): return 0")
    pool.reload()
    until(lambda: "added" in pool.tasks)
    assert (batch.stats().running, batch.stats().done) == (2, 0)
    let_go()
    assert list(batch.results()).count(0) == 4 and result(jobs, "added") == 1


def test_a_reload_asked_for_during_the_first_import_is_not_lost(background, client):
    source = """
        import os, time
        from runner import task
        open("importing", "w").close()
        while {waits} and not os.path.exists("go"):
            time.sleep(0.01)
        version = task(name="version")(lambda: {number})
    """
    supervisor = background(
        RUNNER, "workers", "--entry", write("slow.py", source.format(waits=True, number=1))
    )
    until(lambda: os.path.exists("importing"))
    write("slow.py", source.format(waits=False, number=2))
    supervisor.process.send_signal(signal.SIGHUP)
    assert client.wait(client.push("version").id, timeout_ms="30s").result == 2
