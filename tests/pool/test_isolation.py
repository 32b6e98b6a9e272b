"""What jobs must not share, and when the pool repeats an import to keep it so."""

import ctypes.util
import os
import random
import subprocess
import sys
from pathlib import Path

import numpy
import pytest

from runner import Realm
from runner_pool import cpus
from tests.pool.kit import BASICS, entry, let_go, notes, pids, result, results
from tests.support import require, until, write

DRAW = """
    @task
    def draw():
        return random.random(), numpy.random.rand()
"""
UNSAFE = {
    "polars": (
        "import polars\n"
        "def use(): return polars.DataFrame({'a': [1, 2] * 9999}).group_by('a').len().height\nuse()",
        "thread",
    ),
    "executor": (
        "import concurrent.futures as f\npool = f.ThreadPoolExecutor(1)\n"
        "def use(): return pool.submit(int, 2).result()\nuse()",
        "thread",
    ),
    "socket": ("import socket\nends = socket.socketpair()\ndef use(): return ends[0].send(b'ab')", "socket"),
    "sqlite": (
        "import sqlite3\ndb = sqlite3.connect('own.db')\n"
        "def use(): return db.execute('SELECT 2').fetchone()[0]",
        "own.db",
    ),
    "lock": (
        "import multiprocessing\nlock = multiprocessing.Lock()\ndef use(): return 1 + lock.acquire(False)",
        "lock",
    ),
}


def test_each_job_has_its_own_process_and_state(jobs, start):
    source = """
        seen = []

        @task
        def look(n):
            tmp = os.environ["TMPDIR"]
            found = os.getpid(), seen[:], os.getenv("MARK"), os.getcwd(), os.listdir(tmp), os.get_blocking(1)
            os.set_blocking(1, False)
            seen.append(n)
            os.environ["MARK"] = "set"
            os.chdir(tmp)
            note("litter")
            return found
    """
    jobs.workers(entry(source), size=2, start=start)
    found = results(jobs, "look", range(10))
    assert len({pid for pid, *_ in found} - {os.getpid()}) == 10
    assert [rest for _, *rest in found] == [[[], None, os.getcwd(), [], True]] * 10


def test_the_entry_is_imported_once_and_not_by_the_supervisor(jobs):
    assert jobs.workers(entry("note('imports')", BASICS), size=2).start == "fork"
    results(jobs, "pid", range(10))
    assert len(pids("imports")) == 1 and pids("imports") != [os.getpid()]


@pytest.mark.parametrize("kind", UNSAFE)
def test_an_import_that_is_unsafe_to_share_is_repeated(jobs, caplog, kind):
    source, reason = UNSAFE[kind]
    pool = jobs.workers(entry(source, "job = task(use, name='use')"), size=1)
    assert pool.start == "reimport"
    assert results(jobs, "use", range(2)) == [2, 2]
    said = [record.message for record in caplog.records if record.event == "slow"]
    assert said == pool.notices and reason in said[0] and "entry.py:" in said[0]


def test_openmp_used_at_import_works_in_a_fork(jobs):
    require(library := ctypes.util.find_library("gomp"), "libgomp")
    source = f"""
        import ctypes

        @task
        def team():
            members = []
            body = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(members.append)
            ctypes.CDLL({library!r}).GOMP_parallel(body, None, 2, 0)
            return len(members)

        team()
    """
    assert jobs.workers(entry(source), size=1).start == "fork"
    assert result(jobs, "team") == 2


@pytest.mark.parametrize(
    "source",
    [
        "import pandas",
        "import joblib",
        "import polars",
        "import sklearn.ensemble",
        "import numpy, random; a, b = numpy.random.default_rng(7), random.Random()",
        "import numpy; numpy.ones((300, 300)) @ numpy.ones((300, 300))",
        "import logging; logging.basicConfig(filename='log'); out = open('out', 'w')",
        "import tempfile, uuid, secrets, asyncio, multiprocessing; folder = tempfile.TemporaryDirectory()",
        "import threading; thread = threading.Thread(); thread.start(); thread.join(); open(__file__).read()",
        "from runner import Jobs; jobs = Jobs.open(); jobs.list()",
    ],
)
def test_a_harmless_import_still_forks(jobs, source):
    realm = Realm(env={"OPENBLAS_NUM_THREADS": "2"})
    assert jobs.workers(entry(source, BASICS), size=1, realm=realm).start == "fork"
    assert result(jobs, "pid")


def test_jobs_draw_different_random_numbers(jobs):
    assert jobs.workers(entry("import random, numpy.random", DRAW), size=2).start == "fork"
    ours, numpys = zip(*results(jobs, "draw", range(20)), strict=True)
    assert len(set(ours)) == len(set(numpys)) == 20


def test_every_job_starts_from_the_seed_that_the_entry_set(jobs, start):
    seeding = "import random, numpy\nrandom.seed(7)\nnumpy.random.seed(8)"
    assert jobs.workers(entry(seeding, DRAW), size=2, start=None if start == "fork" else start).start == start
    expected = [random.Random(7).random(), numpy.random.RandomState(8).rand()]
    assert results(jobs, "draw", range(4)) == [expected] * 4


@pytest.mark.parametrize(
    ("source", "different"),
    [
        ("import numpy; rng = numpy.random.default_rng()", 3),
        ("import numpy; rng = numpy.random.RandomState()", 3),
        (
            "import numpy.random as r, types; seeds = r.SeedSequence()\n"
            "rng = types.SimpleNamespace(random=lambda: r.default_rng(seeds).random())",
            3,
        ),
        ("import random; rng = random.Random()", 3),
        ("import random; rng = random.Random(5)", 1),
        ("import random as rng, time; rng.seed(time.time())", 3),
        ("import random as rng; saved = rng.getstate(); rng.seed(1); rng.setstate(saved)", 3),
    ],
)
def test_a_generator_in_the_users_modules_behaves_as_under_spawn(jobs, source, different):
    write("noise.py", source)
    jobs.workers(entry("import noise\n@task\ndef draw(): return noise.rng.random()"), size=1)
    assert len(set(results(jobs, "draw", range(3)))) == different


@pytest.mark.parametrize("own", [None, "OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"])
def test_blas_threads_are_shared_out_unless_the_user_chose(jobs, monkeypatch, own):
    for name in [name for name in os.environ if name.endswith("_THREADS")]:
        monkeypatch.delenv(name)
    source = """
        import numpy, threadpoolctl

        @task
        def threads():
            return threadpoolctl.threadpool_info()[0]["num_threads"]
    """
    chosen = min(2, cpus.usable_cpus())
    jobs.workers(entry(source), size=4, realm=Realm(env={own: str(chosen)} if own else {}))
    assert result(jobs, "threads") == (chosen if own else max(1, cpus.usable_cpus() // 4))


PARALLEL = {
    "fork": "return multiprocessing.get_context('fork').Pool(2).map(meet, 'ab', 1)",
    "spawn": "return multiprocessing.get_context('spawn').Pool(2).map(meet, 'ab', 1)",
    "forkserver": "return multiprocessing.get_context('forkserver').Pool(2).map(meet, 'ab', 1)",
    "futures": "return list(concurrent.futures.ProcessPoolExecutor(2).map(meet, 'ab'))",
    "joblib": "import joblib; return joblib.Parallel(2)(joblib.delayed(meet)(n) for n in 'ab')",
}


@pytest.mark.parametrize("library", PARALLEL)
def test_a_job_can_run_the_entrys_functions_in_parallel(jobs, library):
    source = f"""
        import concurrent.futures, multiprocessing

        def meet(name):
            note(name), gate("a"), gate("b")
            return os.getpid()

        @task
        def fan_out():
            {PARALLEL[library]}
    """
    jobs.workers(entry(source), size=1)
    assert len(set(result(jobs, "fan_out"))) == 2


def test_a_realm_sets_the_folder_environment_path_and_data(jobs, start):
    write("lib/extra.py", "VALUE = 5")
    Path("home").mkdir()
    source = """
        import extra
        AT_IMPORT = os.getcwd(), os.environ["FLAVOUR"]

        @task
        def look(_, ctx):
            ctx.jobs.push("other")
            return *AT_IMPORT, os.getcwd(), extra.VALUE, ctx.data
    """
    realm = Realm(cwd="home", env={"FLAVOUR": "mint"}, path=["lib"], data={"k": [1]})
    jobs.workers(entry(source), size=1, start=start, realm=realm)
    home = os.path.abspath("home")
    assert result(jobs, "look") == [home, "mint", home, 5, {"k": [1]}]
    assert jobs.list(task="other") and "FLAVOUR" not in os.environ


def test_sixty_four_jobs_run_at_once_and_no_more_are_claimed(jobs):
    jobs.workers(entry(), size=64)
    batch = jobs.map("held", ["go"] * 70)
    pids(count=64)
    until(lambda: batch.stats().running == 64)
    assert (batch.stats().pending, len(notes("started"))) == (6, 64)
    let_go()
    assert len(set(batch.results())) == 70


@pytest.mark.parametrize(
    "setting",
    [
        "import socket; socket.setdefaulttimeout(0.001)",
        "signal.signal(signal.SIGCHLD, signal.SIG_IGN)",
        "signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGIO, signal.SIGCHLD, signal.SIGURG])",
        "import warnings; warnings.simplefilter('error')",
        "import gc; gc.disable(); sys.stdout = sys.stderr = None",
        "os.umask(0o077); os.environ.pop('TMPDIR', None); sys.argv.clear()",
    ],
)
def test_process_wide_settings_of_the_app_and_the_entry_do_not_upset_the_pool(start, setting):
    entry(setting, BASICS, "@task\ndef chain(_, ctx): return ctx.jobs.push('pid').id")
    app = f"""
        from runner import Jobs
        with Jobs.open() as jobs:
            jobs.workers("entry.py", size=1, start={start!r})
            late = jobs.wait(jobs.push("held", timeout_ms=100, max_attempts=1).id)
            assert "entry.py" in late.error.stack
            assert jobs.wait(jobs.wait(jobs.push("chain", max_attempts=1).id).result).status == "done"
    """
    done = subprocess.run(
        [sys.executable, entry(setting, app, path="app.py")], capture_output=True, text=True
    )
    assert done.returncode == 0 and "pool" not in done.stderr, done.stderr


@pytest.mark.parametrize(("early", "start"), [("", "fork"), ("rng = random.Random()", "spawn")])
def test_streams_that_were_loaded_as_python_started_behave_like_any_other(jobs, early, start):
    write("site/sitecustomize.py", f"import random, numpy.random\n{early}")
    path = os.pathsep.join([os.path.abspath("site"), *sys.path])
    realm = Realm(env={"PYTHONPATH": path, "OPENBLAS_NUM_THREADS": "2"})
    pool = jobs.workers(entry("import random, numpy\nrandom.seed(7)", DRAW), size=1, realm=realm)
    ours, numpys = zip(*results(jobs, "draw", range(4)), strict=True)
    assert (pool.start, set(ours), len(set(numpys))) == (start, {random.Random(7).random()}, 4)
