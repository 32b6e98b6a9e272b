"""When the caller of `map` supplies the code, the results come from that code."""

import signal
import subprocess
import sys

import pytest

from runner import Conflict, Jobs, task
from runner.store import ops
from tests.pool.kit import let_go, notes
from tests.support import RUNNER, cli, cli_json, until, write

# Each job waits until both runs have mapped, so that either could take the other's.
SWEEP = """
    import os, sys, time
    from runner import Jobs, task

    RATE = sys.argv[1]

    @task
    def leaf(_):
        return RATE

    @task(durable=True, children=[leaf])
    def train(n, ctx):
        while not os.path.exists("go"):
            time.sleep(0.01)
        return RATE + ctx.map("m", leaf, [n])[0].result

    how = sys.argv[2]
    with Jobs.open(service=how != "polled", tasks=[] if how == "pool" else [train]) as jobs:
        if how == "pool":
            jobs.workers(tasks=[train], size=2)
        batch = jobs.map(train, range(6))
        print("mapped", flush=True)
        while how == "polled" and batch.stats().active:
            jobs.poll()
        print("got", *set(batch.results()))
"""
ENTRY = """
    import os, time
    from runner import task

    LETTER = os.environ.get("LETTER", {letter!r})

    @task
    def process(n):
        with open("started", "a") as file:
            print(os.environ.get("WHO"), file=file)
        while not os.path.exists("go"):
            time.sleep(0.01)
        return LETTER
"""


@pytest.mark.parametrize("how", ["pool", "inline", "polled"])
def test_two_runs_of_one_script_keep_to_their_own_globals(db, background, how):
    runs = {
        rate: background(sys.executable, write("sweep.py", SWEEP), rate, how).says("mapped") for rate in "ab"
    }
    let_go()
    for rate, each in runs.items():
        assert each.wait() == 0 and f"got {rate * 2}\n" in each.output, each.output


@pytest.mark.parametrize(
    ("file", "env", "helps"), [("a.py", {}, False), ("b.py", {"LETTER": "a"}, False), ("b.py", {}, True)]
)
def test_a_worker_helps_only_with_the_same_code(db, worker, background, monkeypatch, file, env, helps):
    for letter in "ab":
        write(f"{letter}.py", ENTRY.format(letter=letter))
    with monkeypatch.context() as patch:
        for name, value in {**env, "WHO": "helper"}.items():
            patch.setenv(name, value)
        worker(file, "--size", 2)
    mapping = background(RUNNER, "map", "process", *"123456", "--entry", "b.py", "--size", 1).says("added")
    pushed = cli("push", "process").stdout.strip()  # by name, so it shows that the worker has looked
    until(lambda: len(notes("started")) >= (3 if helps else 2))
    assert ("a.py and" in cli("status").stdout, "a push may run either" in mapping.output) == (
        file == "a.py",
    ) * 2
    let_go()
    assert mapping.wait() == 0 and mapping.output.count('"b"\n') == 6
    cli("wait", pushed)
    assert (notes("started").count("helper") > 1) == helps


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGTERM])
def test_afterwards_the_jobs_run_by_name(db, background, stop):
    for letter in "ab":
        write(f"{letter}.py", ENTRY.format(letter=letter))
    command = RUNNER, "map", "process", "1", "2", "--batch", "b", "--size", 1, "--grace", "0s", "--entry"
    mapping = background(*command, "b.py")
    until(lambda: notes("started"))
    assert "other code" in cli(*command[1:], "a.py", status=2).stderr
    mapping.process.send_signal(stop)
    mapping.wait()
    mapping.end()
    let_go()
    until(lambda: cli("workers", "--entry", "a.py", "--until-done") and cli_json("status")[0]["done"] == 2)
    assert cli("results", "--batch", "b").stdout == '"a"\n' * 2


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_scripts_pool_leaves_an_abandoned_batch_alone(db, background, stop):
    script = """
        import os, signal, sys, time
        from runner import Jobs, task
        signal.signal(signal.SIGINT, signal.default_int_handler)

        @task
        def work(text):
            with open("started", "a") as file:
                print(text, file=file)
            while not os.path.exists("go"):
                time.sleep(0.01)
            return text

        with Jobs.open(close_timeout="0s") as jobs:
            jobs.workers(tasks=[work], size=1)
            print(*jobs.map(work, list(sys.argv[1]), batch=(sys.argv[2:] or [None])[0]).results())
    """

    def run(*arguments):
        return subprocess.run(
            [sys.executable, "s.py", *arguments], capture_output=True, text=True, check=True
        )

    first = background(sys.executable, write("s.py", script), "WRONG")
    until(lambda: notes("started"))
    below = first.descendants()
    first.process.send_signal(stop)
    first.wait()
    until(lambda: not any(each.is_running() for each in below))
    let_go()
    (batch,) = cli_json("status")[0]["batches"]
    second = run("ok")
    assert (second.stdout, notes("started")) == ("o k\n", ["W", "o", "k"])
    assert second.stderr.count(f"runner cancel --batch {batch['name']}") == 1
    assert run("WRONG", batch["name"]).stdout == "W R O N G\n"
    assert run("ok").stderr == ""


@pytest.mark.parametrize("host", ["jobs.workers(tasks=[f], size=1)", "jobs.process([f])"])
def test_a_notebook_maps_the_newest_version(db, host):
    cells = f"""
import os, time
from runner import Jobs, task
SCALE, jobs = 2, Jobs.open()
@task
def f(n):
    while not os.path.exists("go"):
        time.sleep(0.01)
    return n
pool = {host}
first = jobs.map(f, [1, 2, 3])
@task
def f(n):
    return n * SCALE
second = jobs.map(f, [1, 2, 3])
open("go", "w").close()
print(*first.results(), "|", *second.results())
SCALE = 10
print(*jobs.map("f", [1, 2, 3]).results(), "|", jobs.wait(jobs.push("f", 4).id).result)
count = len(jobs.pools)
print(*jobs.map(f, [5]).results(), len(jobs.pools) == count)
while sum(worker.size for worker in jobs.reports.workers()) > 1:
    time.sleep(0.01)
"""
    done = subprocess.run([sys.executable, "-"], input=cells, capture_output=True, text=True)
    assert done.stdout == "1 2 3 | 2 4 6\n10 20 30 | 40\n50 True\n", done.stderr


def test_a_result_from_other_code_is_refused_if_a_pin_was_lost(manual):
    mine, theirs = task(name="f")(lambda: "mine"), task(name="f")(lambda: "theirs")
    manual.process([mine])
    batch = manual.map(mine, [1])
    with Jobs.open(service=False, tasks=[theirs], clock=manual._store.clock) as other:
        assert other.poll() == 0
        manual._store.transact(ops.WRITE, lambda tx: tx.execute("DELETE FROM pins"))
        assert other.poll() == 1
    with pytest.raises(Conflict, match="other code"):
        list(batch.results())


def test_children_that_the_caller_cannot_run_are_not_stranded(jobs, worker):
    entry = """
        from runner import task

        @task(durable=True)
        def parent(n, ctx):
            children = ctx.map("far", "remote", [n]) + ctx.map("near", local, [n], queue="other")
            return [child.result for child in children]

        @task
        def local(n):
            return "mine"
    """
    other = "from runner import task\na, b = (task(name=n)(lambda: 'theirs') for n in ('remote', 'local'))"
    worker(write("other.py", other))
    jobs.workers(write("entry.py", entry), queues=["default"], size=1)
    assert list(jobs.map("parent", [1]).results()) == [["theirs", "theirs"]]


def test_a_scripts_structs_reach_the_pool_whole():
    script = """
from typing import ClassVar, Generic, TypeVar
import msgspec
from runner import Jobs, task

T = TypeVar("T")

class Base(msgspec.Struct, kw_only=True, rename="camel", tag=True):
    unit_name: str = "m"
    LIMIT: ClassVar[int] = 9

    def label(self):
        return self.unit_name

class Box(msgspec.Struct, Generic[T], frozen=True):
    held: T

class Tree(Base, forbid_unknown_fields=True):
    leaf_size: int
    branches: "list[Tree]" = []
    box: Box[int] = Box(7)

    def __post_init__(self):
        if self.leaf_size > Tree.LIMIT:
            raise ValueError("too large")

    def label(self):
        return f"{self.leaf_size}{super().label()}"

SPARE = Tree(3, unit_name="km")

@task(schema=Tree)
def measure(tree):
    labels = [each.label() for each in (tree, *tree.branches, SPARE)]
    return [*labels, tree.box.held, isinstance(SPARE, Tree), Tree(1) == Tree(1)]

with Jobs.open() as jobs:
    jobs.workers(tasks=[measure], size=1)
    print(*next(iter(jobs.map(measure, [Tree(1, [Tree(2, unit_name="cm")])]).results())))
    inputs = [{"leafSize": 10}, {"leafSize": 1, "other": 1}]
    print(*[job.error.reason for job in jobs.map(measure, inputs).records()], len(jobs.pools))
"""
    done = subprocess.run([sys.executable, write("s.py", script)], capture_output=True, text=True)
    assert done.stdout == "1m 2cm 3km 7 True True\ninput input 1\n", done.stderr


def test_a_scripts_cached_function_reaches_the_pool():
    cells = """
import functools
from runner import Jobs, task
FIRST, jobs = 1, Jobs.open()
@functools.lru_cache(maxsize=50)
def fib(n):
    return FIRST if n < 2 else fib(n - 1) + fib(n - 2)
@task
def f(n):
    return fib(n), fib.cache_info().maxsize
jobs.workers(tasks=[f], size=1)
print(*jobs.map(f, [10]).results())
FIRST = 2
print(*jobs.map(f, [10]).results())
"""
    done = subprocess.run([sys.executable, "-"], input=cells, capture_output=True, text=True)
    assert done.stdout == "[89, 50]\n[178, 50]\n", done.stderr


def test_an_edit_to_a_child_that_is_mapped_by_name_makes_results_stale():
    entry = """
        from runner import task

        @task(name="render")
        def page(n):
            return {!r}

        @task(durable=True)
        def book(n, ctx):
            return ctx.map("pages", "render", [n])[0].result
    """
    command = "map", "book", "1", "--batch", "b", "--size", 1, "--entry", "entry.py"
    write("entry.py", entry.format("old"))
    assert cli(*command).stdout == '"old"\n'
    write("entry.py", entry.format("newer"))
    assert "stale" in cli(*command, status=2).stderr
    assert cli(*command, "--stale", "redo").stdout == '"newer"\n'
