"""Tasks sent from a script, which only a real script can show."""

import subprocess
import sys

import pytest

from runner import Jobs, Realm, task
from tests.support import write

HEAD = """
    from __future__ import annotations
    import sys
    from concurrent.futures import ProcessPoolExecutor
    from dataclasses import dataclass
    from pathlib import Path
    from runner import Jobs, task

    def run(jobs, task, input=None):
        return jobs.wait(jobs.push(task, input, max_attempts=1).id)
"""


def script(body):
    done = subprocess.run([sys.executable, write("script.py", HEAD + body)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_a_traceback_names_the_scripts_line():
    stack = script("""
    @task
    def divide(n):
        return 1 / n
    with Jobs.open() as jobs:
        jobs.workers(tasks=[divide], size=1)
        print(run(jobs, divide, 0).error.stack)
    """)
    assert 'script.py", line 14, in divide' in stack and "return 1 / n" in stack


@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_a_schema_with_string_annotations_that_was_used_inline(start):
    assert (
        script(f"""
    @dataclass
    class Inner:
        path: Path
    @dataclass
    class Outer:
        inner: Inner | None
    @task(schema=Outer)
    def suffix(outer):
        return outer.inner.path.suffix
    with Jobs.open() as jobs:
        jobs.process([suffix], queues=["inline"])
        print(jobs.wait(jobs.push(suffix, {{"inner": {{"path": "a.x"}}}}, queue="inline").id).result)
        jobs.workers(tasks=[suffix], size=1, start={start!r})
        print(run(jobs, suffix, {{"inner": {{"path": "a.y"}}}}).result)
    """)
        == ".x\n.y\n"
    )


def test_a_job_hands_a_function_of_the_script_to_its_own_subprocesses():
    printed = script("""
    def square(n):
        return n * n
    @task
    def squares():
        with ProcessPoolExecutor(2) as pool:
            return list(pool.map(square, [2, 3]))
    with Jobs.open() as jobs:
        jobs.workers(tasks=[squares], size=1)
        print(run(jobs, squares).result)
    """)
    assert printed == "[4, 9]\n"


def test_a_redefined_task_needs_its_old_pool_stopped():
    printed = script("""
    with Jobs.open() as jobs:
        old = jobs.workers(tasks=[task(name="version")(lambda: 1)], size=1)
        new = task(name="version")(lambda: 2)
        try:
            jobs.workers(tasks=[new], size=1)
        except ValueError as error:
            print(error)
        old.stop()
        jobs.workers(tasks=[new], size=1)
        print(run(jobs, new).result)
    """)
    assert printed.endswith("stop that pool first\n2\n")


def test_wrong_arguments_leave_the_service_running():
    one = task(name="one")(lambda: 1)
    with Jobs.open(tasks=[one]) as jobs:
        for wrong, cause in [
            ({"entry": one}, "tasks="),
            ({"entry": [one]}, "tasks="),
            ({"tasks": [one], "realm": {"cwd": "."}}, "Realm"),
            ({"tasks": [one], "realm": Realm(env={"A=": "\0"})}, "env"),
        ]:
            with pytest.raises(ValueError, match=cause):
                jobs.workers(**wrong)
        assert jobs.wait(jobs.push(one).id).result == 1
