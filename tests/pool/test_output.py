"""What a job returns, raises, prints and leaves on disk."""

import math
import os
import signal
import sys

import psutil
import pytest

from runner import Jobs
from tests.pool.kit import BASICS, entry, let_go, lineage, notes, pids, result, results, run
from tests.support import until

ODD_TEXT = "a\0b\ud800c"


def test_large_values_floods_and_stdin_miss_no_renewal():
    source = """
        @task
        def echo(text):
            return text

        @task
        def flood():
            print("first")
            for _ in range(3000):
                os.write(1, b"x" * 65535 + b"\\n")
            print("last")
            return sys.stdin.read() + subprocess.check_output("cat", text=True)
    """
    with Jobs.open(lease_ms=1000, close_timeout="0s") as jobs:
        jobs.workers(entry(source, BASICS), size=2)
        witness = jobs.push("held")
        assert len(result(jobs, "echo", "x" * 50_000_000)) == 50_000_000
        flood = run(jobs, "flood")
        log = jobs.logs(flood.id)
        assert flood.result == "" and log.startswith("first\n") and log.endswith("last\n")
        assert len(log) < 1_100_000
        let_go()
        assert jobs.wait(witness.id).attempts == 1


def test_an_exception_that_cannot_be_pickled_or_printed_is_stored_as_text(jobs):
    source = """
        import threading

        @task(max_attempts=1)
        def fail(printable):
            class Odd(Exception):
                lock = threading.Lock()
                def __str__(self):
                    return "odd one" if printable else 1 / 0
            try:
                {}["root cause"]
            except KeyError as error:
                raise Odd from error
    """
    jobs.workers(entry(source), size=1)
    for printable, message in ((True, "odd one"), (False, "could not be printed")):
        error = run(jobs, "fail", printable).error
        assert (error.type, error.reason) == ("Odd", "exception") and message in error.message
        assert "KeyError: 'root cause'" in error.stack and "direct cause" in error.stack


def test_odd_values_fare_the_same_on_both_databases(db, jobs):
    source = """
        import numpy

        @task
        def odd(text):
            print(text)
            return text, float("nan"), numpy.int64(3)

        @task(max_attempts=1)
        def fail(text):
            raise ValueError(text)

        @task
        def unstorable():
            return memoryview
    """
    jobs.workers(entry(source), size=1)
    job = run(jobs, "odd", ODD_TEXT)
    assert job.result[::2] == [ODD_TEXT, 3] and math.isnan(job.result[1])
    assert jobs.logs(job.id) == "a\0b\\ud800c\n"
    assert run(jobs, "fail", ODD_TEXT).error.message == ODD_TEXT
    job = run(jobs, "unstorable")
    assert (job.status, job.attempts, job.error.reason) == ("error", 1, "result")
    assert "type" in job.error.message


@pytest.mark.parametrize("reuse", [1, 0])
def test_buffered_output_happens_once_and_exit_hooks_in_each_job(jobs, capfd, reuse):
    source = """
        import atexit, logging, logging.handlers
        log = logging.getLogger("mine")
        log.addHandler(logging.handlers.MemoryHandler(100, target=logging.FileHandler("logged")))
        file = open("written", "a")

        def chatter(name):
            print(f"<{name}>", end="")
            log.warning(name)
            file.write(name + "\\n")
            atexit.register(note, "hooks", name)

        chatter("entry")
        job = task(chatter)
    """
    assert jobs.workers(entry(source), size=1, reuse=reuse).start == "fork"
    assert [jobs.logs(run(jobs, "chatter", name).id) for name in "ab"] == ["<a>", "<b>"]
    assert notes("logged") == notes("written") == ["entry", "a", "b"]
    jobs.pools[0].stop()
    assert notes("hooks") == ["a", "entry", "b", "entry"]
    assert "".join(capfd.readouterr()).count("<entry>") == 1


def test_a_file_that_a_job_leaves_open_is_flushed(jobs, start):
    source = """
        kept = []

        @task
        def sloppy():
            kept.append(open("written", "w"))
            kept[0].write("all of it")
    """
    jobs.workers(entry(source), size=1, start=start)
    result(jobs, "sloppy")
    assert notes("written") == ["all of it"]


def test_a_spawned_import_stays_out_of_the_logs_even_when_the_supervisor_lags(background, client):
    source = (
        "print('importing')\nnote('imports')\n@task\ndef speak():\n    note('started'), gate(), print('job')"
    )
    script = (
        f"import runner, time; runner.Jobs.open().workers({entry(source, BASICS)!r}, size=1, start='spawn')"
    )
    supervisor = background(sys.executable, "-c", script + "; time.sleep(600)")
    job = client.push("speak")
    pids()
    supervisor.process.send_signal(signal.SIGSTOP)
    let_go()
    following = pids("imports", 3)[2]
    until(lambda: psutil.Process(following).status() == psutil.STATUS_SLEEPING)
    supervisor.process.send_signal(signal.SIGCONT)
    assert client.wait(job.id).status == "done" and client.logs(job.id) == "job\n"
    assert result(client, "pid") == following


def test_logs_hold_c_and_subprocess_output_live_and_after_a_crash(db, jobs, start):
    source = """
        import ctypes

        @task
        def noisy(_, ctx):
            print("python", ctx.attempt)
            ctypes.CDLL(None).printf(b"c\\n")
            subprocess.run("echo shell >&2", shell=True)
            ctx.progress(1, 4)
            gate()
            print("last words", end="")
            os.kill(os.getpid(), signal.SIGKILL)
    """
    jobs.workers(entry(source), size=1, start=start)
    job = jobs.push("noisy", max_attempts=2)
    until(lambda: jobs.logs(job.id) == "python 1\nc\nshell\n")
    until(lambda: jobs.get(job.id).progress == {"done": 1, "total": 4})
    let_go()
    jobs.wait(job.id)
    assert [jobs.logs(job.id, n) for n in (1, 2)] == [f"python {n}\nc\nshell\nlast words" for n in (1, 2)]


def test_the_last_progress_of_a_tight_loop_is_kept(db, jobs):
    jobs.workers(entry("@task\ndef count(n, ctx):\n    for i in range(n): ctx.progress(i + 1, n)"), size=1)
    assert run(jobs, "count", 100_000).progress == {"done": 100_000, "total": 100_000}


def test_the_next_attempt_removes_what_atomic_path_left(db, jobs):
    source = """
        @task
        def save(_, ctx):
            with ctx.atomic_path("out/data.txt") as path:
                path.write_text(f"attempt {ctx.attempt}")
                note("started"), gate(f"go{ctx.attempt}")
    """
    jobs.workers(entry(source), size=1)
    job = jobs.push("save")
    os.kill(pids()[0], signal.SIGKILL)
    pids(count=2)
    assert not os.path.exists("out/data.txt")
    let_go("go2")
    jobs.wait(job.id)
    assert os.listdir("out") == ["data.txt"] and notes("out/data.txt") == ["attempt 2"]


LITTER = """
    import tempfile
    tempfile.gettempdir()

    @task(max_attempts=1)
    def litter():
        folder = tempfile.mkdtemp()
        note(os.path.join(folder, "file"))
        os.chmod(folder, 0o500)
        note("folders", folder), note("started"), gate()
"""


@pytest.mark.parametrize("victim", ["job", "slot"])
def test_temporary_files_go_with_a_killed_attempt(jobs, start, victim):
    jobs.workers(entry(LITTER), size=2, start=start)
    batch = jobs.map("litter", range(2))
    pid = pids(count=2)[0]
    assert len({os.path.dirname(folder) for folder in notes("folders")}) == 2
    os.kill(pid if victim == "job" else lineage(pid)[0].pid, signal.SIGKILL)
    until(lambda: batch.stats().dead)
    assert sum(map(os.path.exists, notes("folders"))) == 1
    let_go()
    batch.wait()
    assert not any(map(os.path.exists, notes("folders")))


def test_the_entrys_own_temporary_folder_lasts_as_long_as_the_pool(jobs):
    source = """
        import tempfile
        kept = tempfile.TemporaryDirectory()

        @task
        def look():
            with tempfile.TemporaryDirectory():
                return os.path.isdir(kept.name) and kept.name
    """
    pool = jobs.workers(entry(source), size=1)
    (folder,) = set(results(jobs, "look", range(3)))
    pool.stop()
    assert folder and not os.path.exists(folder)
