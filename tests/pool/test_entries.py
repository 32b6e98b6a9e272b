"""How entries are found and imported, and which tasks they export."""

import subprocess
import sys

import pytest

from runner import EntryError, task
from tests.pool.kit import BASICS, entry, let_go, pids, result, results, run
from tests.support import until, write

TREE = """
    @task
    def leaf(): ...

    @task(children=[leaf], name="trunk")
    def renamed(): ...

    @task
    def other(): ...
"""
# Spawned workers of multiprocessing find a function by its module's name.
IMPORTABLE = """
    def value():
        return VALUE

    @task
    def look():
        import multiprocessing
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            return pool.apply(value)
"""


@pytest.mark.parametrize(
    ("name", "extra", "expected"),
    [
        ("app/tree.py", "", ["leaf", "other", "trunk"]),
        ("app.tree", "", ["leaf", "other", "trunk"]),
        ("app/tree.py:trunk", "", ["leaf", "trunk"]),
        ("app.tree:renamed", "", ["leaf", "trunk"]),
        ("app/tree.py", "__all__ = ['renamed']", ["leaf", "trunk"]),
    ],
)
def test_which_tasks_an_entry_exports(jobs, name, extra, expected):
    entry(TREE, extra, path="app/tree.py")
    assert jobs.workers(name, size=1).tasks == expected


@pytest.mark.parametrize(
    ("path", "packages", "imports"),
    [
        ("app/work.py", [], "from sibling import VALUE"),
        ("app/work.py", [], "from .sibling import VALUE"),
        ("app/work.py", ["app"], "from .sibling import VALUE"),
        ("app/work.py", ["app"], "from sibling import VALUE"),
        ("app/work.py", ["app"], "from app.sibling import VALUE"),
        ("app/deep/work.py", ["app", "app/deep"], "from ..sibling import VALUE"),
        ("app/__init__.py", [], "from .sibling import VALUE"),
        ("app/my-work.py", [], "from sibling import VALUE"),
        ("app/pool.py", [], "from sibling import VALUE"),
        ("app/runner.py", [], "from sibling import VALUE"),
        ("app/email.py", [], "import smtplib; from sibling import VALUE"),
    ],
)
def test_an_entry_reaches_its_siblings_and_can_be_imported_by_name(jobs, path, packages, imports):
    write("app/sibling.py", "VALUE = 42")
    for package in packages:
        write(f"{package}/__init__.py", "")
    jobs.workers(entry(imports, IMPORTABLE, path=path), size=1)
    assert result(jobs, "look", timeout_ms=20_000) == 42


def test_one_pool_serves_several_entries_even_of_one_file_name(jobs, start):
    paths = [entry(f"@task\ndef {name}(): return __file__", path=f"{name}/tasks.py") for name in "ab"]
    jobs.workers([*paths, paths[0]], size=1, start=start)
    assert result(jobs, "a").endswith("a/tasks.py") and result(jobs, "b").endswith("b/tasks.py")


def test_two_tasks_of_one_name_are_refused(jobs):
    with pytest.raises(EntryError, match="two different tasks are named 'pid', in one and two"):
        jobs.workers([entry(path="one.py"), entry(path="two.py")])


def test_names_may_not_clash_between_the_pools_and_threads_of_a_service(jobs):
    pools = [jobs.workers(entry(path="one.py"), size=1, queues=[queue]) for queue in "ab"]
    with pytest.raises(EntryError, match=r"two different tasks are named 'pid'.*one\.py.*two\.py"):
        jobs.workers(entry(path="two.py"))
    with pytest.raises(ValueError, match="two different tasks are named 'pid'"):
        jobs.process([task(name="pid")(lambda: 0)])
    for pool in pools:
        pool.stop()
    jobs.workers("two.py", size=1)
    assert result(jobs, "pid")


@pytest.mark.parametrize(
    ("source", "name", "said"),
    [
        ("1 / 0", "entry.py", r'(?s)entry.py", line \d+.*ZeroDivisionError'),
        ("def (", "entry.py", "SyntaxError"),
        ("import not_installed", "entry", "No module named 'not_installed'"),
        ("sys.exit(0)", "entry.py", "SystemExit"),
        ("os._exit(3)", "entry.py", "exited with code 3"),
        ("import ctypes; ctypes.string_at(0)", "entry.py", "SIGSEGV"),
        ("__all__ = []", "entry.py", "exports no task"),
        ("", "entry.py:missing", "no task 'missing'; it has: pid, held"),
        ("", "missing.py", "does not exist"),
        ("", "missing.module", "neither a file nor a module"),
    ],
)
def test_a_broken_entry_stops_the_start_and_costs_no_attempt(jobs, source, name, said):
    job = jobs.push("pid")
    entry(BASICS, source)
    with pytest.raises(EntryError, match=said) as caught:
        jobs.workers(name)
    assert "runner_pool" not in str(caught.value) and "entries.py" not in str(caught.value)
    assert jobs.get(job.id).attempts == 0
    jobs.check()


def test_nothing_is_claimed_while_the_entry_imports_for_several_leases(background, client):
    path = entry("note('importing'), gate()", BASICS)
    job = client.push("pid", max_attempts=1)
    script = (
        f"import runner; jobs = runner.Jobs.open(lease_ms=100); jobs.workers({path!r}); jobs.wait({job.id!r})"
    )
    supervisor = background(sys.executable, "-c", script)
    pids("importing")
    # Only the supervisor's timers can make this job due.
    clock = client.push("other", delay="1s")
    until(lambda: client.stats().value.pending == 2 and client.get(clock.id))
    assert (client.get(job.id).status, client.get(job.id).attempts) == ("pending", 0)
    let_go()
    assert supervisor.wait() == 0 and client.get(job.id).status == "done" and len(pids("importing")) == 1


def test_unknown_tasks_wait_by_default(jobs):
    jobs.workers(entry(), size=1)
    stranger = jobs.push("stranger", priority=9)
    result(jobs, "pid")
    assert (jobs.get(stranger.id).status, jobs.get(stranger.id).attempts) == ("pending", 0)


def test_unknown_tasks_can_be_made_to_fail(db, jobs):
    jobs.workers(entry(), size=2, unknown="fail")
    job = run(jobs, "stranger", max_attempts=2, retry="1ms")
    assert (job.status, job.attempts, job.error.reason) == ("dead", 2, "unknown_task")
    results(jobs, "pid", range(10))
    jobs.pause("default")
    jobs.push("stranger")
    known = jobs.push("pid")
    jobs.resume("default")
    assert jobs.wait(known.id).result == jobs.attempts(known.id)[0].pid


@pytest.mark.parametrize(
    "how", [["app.py"], ["-c", "exec(open('app.py').read())"]], ids=["script", "notebook"]
)
def test_tasks_of_a_script_are_shipped_to_the_pool(start, how):
    write("sibling.py", "def double(n): return 2 * n")
    source = f"""
        import dataclasses, sibling
        from runner import Jobs
        note("ran")
        OFFSET, jobs = 100, Jobs.open()

        @dataclasses.dataclass
        class Order:
            n: int

        @task(schema=Order)
        def child(order):
            return sibling.double(order.n) + OFFSET

        @task(children=[child])
        def parent(n):
            return jobs.push(child, {{"n": n}}).id

        jobs.workers(tasks=[parent], size=1, start={start!r})
        print(jobs.wait(jobs.wait(jobs.push(parent, 4).id).result).result)
    """
    entry(source, path="app.py")
    assert subprocess.check_output([sys.executable, *how], text=True) == "108\n"
    assert len(pids("ran")) == 1
