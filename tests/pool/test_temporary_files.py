"""What the pool removes, and what it survives, in the temporary folder and in /dev/shm."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from runner_pool import scratch
from tests.pool.kit import BASICS, entry, notes, result, run
from tests.support import RUNNER, write


@pytest.fixture
def tmp(monkeypatch):
    space = scratch.Scratch(for_socket=True)  # a path so short that the supervisor's socket goes there too
    monkeypatch.setenv("TMPDIR", space.path)
    yield Path(space.path)
    space.close()


def test_only_an_abandoned_folder_of_ours_is_removed(tmp):
    abandoned, live = scratch.Scratch(), scratch.Scratch()
    os.close(abandoned.lock)
    alike, copy = tmp / f"runner-{os.getuid()}-0123abcd", tmp / f"runner-{os.getuid()}-kept"
    write(alike / "results.csv", "precious")
    shutil.copytree(abandoned.path, copy, symlinks=True)
    scratch.Scratch().close()
    assert set(tmp.glob("runner-*")) == {alike, copy, Path(live.path)}
    live.close()


def test_a_deep_and_locked_tree_is_removed_and_what_it_links_to_is_not(tmp, jobs):
    source = """
        @task
        def burrow():
            kept = os.getcwd()
            os.chdir(os.environ["TMPDIR"])
            for _ in range(3000):
                os.mkdir("deep"), os.symlink(kept, "link"), os.chmod(".", 0o500), os.chdir("deep")

        @task
        def look():
            return os.listdir(os.environ["TMPDIR"])
    """
    jobs.workers(entry(source), size=1)
    result(jobs, "burrow")
    assert result(jobs, "look") == [] and os.path.exists("entry.py")


def test_jobs_work_after_a_cleaner_has_emptied_the_temporary_folder(tmp, jobs):
    jobs.workers(entry("@task(durable=True)\ndef step(_, ctx): return ctx.step('a', int, 1)"), size=1)
    assert result(jobs, "step") == 1
    assert list(tmp.glob("*/socket"))
    for each in tmp.glob("runner-*"):
        shutil.rmtree(each)
    assert [result(jobs, "step") for _ in range(2)] == [1, 1]


def test_a_killed_job_leaves_no_shared_memory(jobs):
    source = """
        from multiprocessing import shared_memory

        @task(max_attempts=1)
        def share():
            note("names", shared_memory.SharedMemory(create=True, size=1024).name)
            os.kill(os.getpid(), signal.SIGKILL)
    """
    jobs.workers(entry(source), size=1)
    assert run(jobs, "share").error.reason == "crash"
    (name,) = notes("names")
    assert not os.path.exists(f"/dev/shm/{name}")


def test_a_handler_under_a_folder_named_runner_keeps_its_error_line():
    path = entry(BASICS, "@task(max_attempts=1)\ndef fail(): 1 / 0", path="home/runner/entry.py")
    done = subprocess.run([RUNNER, "map", "fail", "1", "--entry", path], capture_output=True, text=True)
    assert "(entry.py:" in done.stderr
