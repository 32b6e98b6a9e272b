"""With `reuse`, a process runs several jobs in turn, and all else holds."""

from collections import Counter

import pytest

from runner import Realm
from tests.pool.kit import BASICS, entry, line_of, notes, pids, result, results, run
from tests.support import alive, write


@pytest.mark.parametrize(("reuse", "shares"), [(3, [3, 3, 1]), (0, [7])])
def test_a_process_runs_that_many_jobs(jobs, start, reuse, shares):
    jobs.workers(entry(), size=1, reuse=reuse, start=start)
    assert list(Counter(results(jobs, "pid", range(7))).values()) == shares


def test_a_limit_binds_only_its_own_job(jobs):
    source = """
        @task
        def slow_and_large():
            block = b"x" * (60 << 20)
            time.sleep(1.2)
            return os.getpid()
    """
    jobs.workers(entry(BASICS, source), size=1, reuse=0)
    first = result(jobs, "pid", timeout_ms=1000, memory="20MB")
    assert result(jobs, "slow_and_large") == first
    assert run(jobs, "held", timeout_ms=100, max_attempts=1).error.reason == "timeout"
    assert result(jobs, "pid") != first and not alive(first)


def test_time_outs_that_race_with_results_never_hit_the_next_job(jobs):
    jobs.workers(entry("@task\ndef nap(ms):\n    time.sleep(ms / 1000)"), size=2, reuse=0)
    pairs = [
        (jobs.push("nap", 8 + n % 5, timeout_ms=10, max_attempts=1), jobs.push("nap", 3, max_attempts=1))
        for n in range(40)
    ]
    for racing, innocent in pairs:
        assert (job := jobs.wait(racing.id)).status == "done" or job.error.reason == "timeout"
        assert jobs.wait(innocent.id).status == "done"


def test_each_job_has_its_own_log_and_lease(jobs):
    source = """
        @task
        def speak(n, ctx):
            print(n, end="")
            return ctx.jobs.push("other", n).input
    """
    jobs.workers(entry(source), size=2, reuse=0)
    for job in jobs.map("speak", range(50)).as_completed():
        assert (job.result, jobs.logs(job.id)) == (job.input, str(job.input))


def test_an_exception_does_not_cost_the_process(jobs):
    jobs.workers(entry(BASICS, "@task(max_attempts=1)\ndef fail(): sys.exit(3)"), size=1, reuse=0)
    first = result(jobs, "pid")
    assert run(jobs, "fail").error.type == "SystemExit"
    assert result(jobs, "pid") == first


@pytest.mark.parametrize(
    "leftover",
    [
        "threading.Thread(target=gate, daemon=True).start()",
        "note(os.environ['TMPDIR'] + '/file')",
        "subprocess.Popen(['sleep', '600'])",
        "signal.alarm(600)",
        "sys.stdout.close()",
        "setattr(sys, 'stderr', None)",
        "os.system('sleep 600 &')",
    ],
)
def test_a_process_with_leftovers_is_not_reused(jobs, leftover):
    source = f"import threading\n@task\ndef messy():\n    note('started'), {leftover}"
    jobs.workers(entry(BASICS, source), size=1, reuse=0)
    result(jobs, "messy")
    assert not alive(pids()[0])
    assert result(jobs, "pid") == result(jobs, "pid")


def test_a_job_finds_the_realms_folder_whatever_the_last_one_did(jobs):
    source = "@task\ndef wander():\n    here = os.getcwd()\n    os.chdir('/')\n    return here"
    jobs.workers(entry(source), size=1, reuse=0)
    assert len(set(results(jobs, "wander", range(2)))) == 1


def test_what_a_done_job_wrote_survives_the_next_ones_crash(jobs, start):
    source = """
        files = {}

        @task
        def write(name):
            if name not in files:
                files.clear()
                files[name] = open(name, "a")
            print("line", file=files[name])

        @task
        def crash():
            os._exit(1)
    """
    jobs.workers(entry(source), size=1, reuse=0, start=start)
    results(jobs, "write", list("aabb"))
    run(jobs, "crash", max_attempts=1)
    assert notes("a") == notes("b") == ["line"] * 2


def test_what_a_library_keeps_for_itself_does_not_end_the_process(jobs, start):
    library = """
        import atexit, os, tempfile, threading

        def run():
            threading.Event().wait()

        os.mkdir(tempfile.gettempdir() + "/helper_ann")
        threading.Thread(target=run, daemon=True).start()
        atexit.register(int)
    """
    write("site-packages/helper.py", library)
    source = "@task\ndef use():\n    import helper\n    return os.getpid()"
    pool = jobs.workers(entry(source), size=1, reuse=0, start=start, realm=Realm(path=["site-packages"]))
    assert len(set(results(jobs, "use", range(4)))) == 1 and not pool.notices


def test_the_cause_of_an_early_end_is_said_once(jobs):
    source = "import atexit\n@task\ndef hook():\n    atexit.register(int)"
    pool = jobs.workers(entry(source), size=1, reuse=0)
    results(jobs, "hook", range(3))
    (notice,) = pool.notices
    assert f"exit hook at entry.py:{line_of('atexit.register')}" in notice


def test_a_reused_process_runs_the_entrys_exit_hooks_when_the_pool_stops(jobs, start):
    source = """
        import atexit
        rows = []
        atexit.register(lambda: [note("rows", row) for row in rows])
        keep = task(lambda row: rows.append(row), name="keep")
    """
    pool = jobs.workers(entry(source), size=1, reuse=0, start=start)
    results(jobs, "keep", list("abc"))
    pool.stop()
    assert notes("rows") == list("abc")
