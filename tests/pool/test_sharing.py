"""Which installed packages a template holds, and what the pool says or refuses at the start."""

import json
import os
import subprocess
import tempfile
from pathlib import Path

import pytest

from runner import EntryError, Realm
from tests.pool.kit import BASICS, entry, let_go, line_of, notes, pids, result, results, run
from tests.servers import free_port
from tests.support import RUNNER, until, write

INSTALLED = Realm(path=["site-packages"])
THREAD = "import threading; threading.Thread(target=threading.Event().wait, daemon=True).start()"
LAZY = """
    @task
    def lazily(_):
        was_visible = "lib" in sys.modules
        import lib
        return lib.PID == os.getpid(), was_visible, os.getenv("SET_BY_LIB")
"""


def install(name, source=""):
    write(
        f"site-packages/{name}.py",
        "import os\nPID, FLAVOUR = os.getpid(), os.getenv('FLAVOUR')\n"
        f"os.environ['SET_BY_LIB'] = '1'\n{source}",
    )


def until_preloaded(jobs, task="lazily"):
    until(lambda: not result(jobs, task)[0])


def test_an_entry_that_is_repeated_still_shares_its_safe_packages(jobs):
    install("safe"), install("threaded", THREAD), install("after"), install("curious", "import own")
    write("own.py", "")
    source = """
        import safe, threaded, curious
        os.environ["FLAVOUR"] = "mint"
        import after

        @task
        def look(_):
            return [each.PID == os.getpid() for each in (safe, threaded, curious, after)], after.FLAVOUR
    """
    pool = jobs.workers(entry(source), size=1, realm=INSTALLED)
    assert results(jobs, "look", range(2)) == [[[False, True, True, False], "mint"]] * 2
    assert f"entry.py:{line_of('import safe')}" in pool.notices[0]
    assert "the package threaded leaves a thread" in pool.notices[1]


@pytest.mark.parametrize("setup", ["", THREAD])
def test_what_jobs_import_is_preloaded_unseen(jobs, setup):
    install("lib")
    other = "@task\ndef other(): return 'lib' in sys.modules, os.getenv('SET_BY_LIB')"
    pool = jobs.workers(entry(setup, LAZY, other), size=1, realm=INSTALLED)
    assert result(jobs, "lazily") == [True, False, "1"]
    until_preloaded(jobs)
    assert result(jobs, "lazily") == [False, False, "1"] and result(jobs, "other") == [False, None]
    assert len(pool.notices) == bool(setup)


def test_preloading_leaves_a_running_job_alone(jobs):
    install("lib")
    jobs.workers(entry(BASICS, LAZY), size=2, realm=INSTALLED)
    held = jobs.push("held")
    (pid,) = pids()
    until_preloaded(jobs)
    let_go()
    assert jobs.wait(held.id).result == pid


@pytest.mark.parametrize("source", [THREAD, "print('hello')", "import random; random.seed(1)"])
def test_a_package_that_jobs_would_notice_is_not_preloaded(jobs, source):
    install("lib", f"import time; time.sleep(0.03)\n{source}")
    pool = jobs.workers(entry(LAZY), size=1, realm=INSTALLED)
    until(lambda: result(jobs, "lazily")[0] and pool.notices)
    assert all(own for own, *_ in results(jobs, "lazily", range(3)))
    (notice,) = pool.notices
    assert "each job imports lib for itself" in notice


@pytest.mark.parametrize("change", ["os.environ['FLAVOUR'] = flavour", "setter.choose(flavour)"])
def test_a_job_that_changes_its_environment_gets_the_import_that_it_asked_for(jobs, change):
    install("lib"), install("setter", "def choose(value): os.environ['FLAVOUR'] = value")
    source = f"""
        import setter

        @task
        def taste(flavour):
            if flavour:
                {change}
            import lib
            return lib.PID == os.getpid(), lib.FLAVOUR
    """
    jobs.workers(entry(source), size=1, realm=INSTALLED)
    if "setter" in change:  # which the pool cannot foresee
        until_preloaded(jobs, "taste")
    results(jobs, "taste", [None] * 5)
    job = run(jobs, "taste", "mint", max_attempts=1)
    assert (job.result, job.attempts) == ([True, "mint"], 1)


def test_a_jobs_subprocess_gets_the_import_that_it_asked_for(jobs):
    install("lib"), install("setter", "def choose(value): os.environ['FLAVOUR'] = value")
    source = """
        import concurrent.futures, setter

        def taste(flavour):
            setter.choose(flavour)
            import lib
            return lib.FLAVOUR

        @task
        def delegate(flavour):
            return concurrent.futures.ProcessPoolExecutor(1).submit(taste, flavour).result()
    """
    jobs.workers(entry(source, LAZY), size=1, realm=INSTALLED)
    until_preloaded(jobs)
    assert result(jobs, "delegate", "mint") == "mint"


def test_a_port_bound_at_import_serves_one_slot_and_is_refused_for_two(jobs):
    source = f"import socket\nserver = socket.create_server(('127.0.0.1', {free_port()}))"
    with pytest.raises(EntryError, match=r"(?s)line \d+.*create_server.*--size 1"):
        jobs.workers(entry(source, BASICS), size=2)
    jobs.workers("entry.py", size=1)
    assert len(set(results(jobs, "pid", range(3)))) == 3


def test_a_port_that_the_kernel_chose_is_no_conflict(jobs):
    jobs.workers(entry("import socket\nserver = socket.create_server(('127.0.0.1', 0))", BASICS), size=2)
    assert len(set(results(jobs, "pid", range(3)))) == 3


def test_a_compressed_file_opened_at_import_is_refused_for_two_slots(jobs):
    path = entry("import gzip\nout = gzip.open('rows', 'at')", BASICS)
    with pytest.raises(EntryError, match=f"entry.py:{line_of('gzip.open')} .*would corrupt it"):
        jobs.workers(path, size=2)


def test_jobs_exclude_each_other_with_a_lock_file_opened_at_import(jobs):
    source = """
        import fcntl
        lock = open("lock", "w")

        @task(max_attempts=1)
        def hold():
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            note("started"), gate()
    """
    assert jobs.workers(entry(source), size=2).start == "fork"
    jobs.push("hold"), pids()
    assert run(jobs, "hold").error.type == "BlockingIOError"


def test_a_timed_log_is_rotated_once_and_not_by_every_job(jobs):
    source = """
        import logging.handlers
        log = logging.Logger("app")
        log.addHandler(logging.handlers.TimedRotatingFileHandler("app.log", "H"))
        job = task(lambda n: log.error(n), name="say")
    """
    os.utime(write("app.log", "old\n"), (0, 0))
    jobs.workers(entry(source), size=1)
    results(jobs, "say", list("abc"))
    assert [notes(path) for path in sorted(Path().glob("app.log*"))] == [list("abc"), ["old"]]


def test_a_job_can_make_a_socket_wherever_plain_python_could(jobs, monkeypatch):
    source = "import multiprocessing\n@task\ndef share():\n    with multiprocessing.Manager(): return True"
    with tempfile.TemporaryDirectory(prefix="x" * 55, dir="/tmp") as folder:
        monkeypatch.setenv("TMPDIR", folder)
        pool = jobs.workers(entry(source), size=1)
        assert result(jobs, "share")
        pool.stop()


def test_check_names_the_line_and_the_cost_and_runs_no_task():
    path = entry(THREAD, "@task\ndef work(): note('ran')")
    found = json.loads(subprocess.check_output([RUNNER, "check", path, "--json"]))
    assert (found["tasks"], found["start"], notes("ran")) == (["work"], "reimport", []) and found[
        "job_ms"
    ] > 0
    assert f"entry.py:{line_of('threading')}" in found["notices"][0]
    assert found["notices"][0] in subprocess.check_output([RUNNER, "check", path], text=True)
