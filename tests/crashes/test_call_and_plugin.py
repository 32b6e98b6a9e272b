import os
import subprocess
import sys

from tests.crashes.test_crash_test import SUBJECTS
from tests.support import cli, write


def test_call_prints_only_the_converted_result_and_makes_no_store():
    entry = write(
        "one.py",
        """
        from pathlib import Path
        from runner import task

        @task(durable=True)
        def one(name, ctx):
            print("working")
            ctx.sleep("rest", "7d")
            return (Path(name), ctx.wait_for_signal("go"))
        """,
    )
    done = cli("call", entry, '"a"', "--signal", "go", "2")
    assert done.stdout == '["a", 2]\n' and "working" in done.stderr
    assert "waiting on signal:go" in cli("call", entry, '"a"', status=1).stderr
    assert not os.path.exists(".runner")
    assert "pick one" in cli("call", SUBJECTS, status=2).stderr


def test_call_debugs_a_stored_job(client):
    job = client.push("broken", {"present": 41})
    done = cli("call", SUBJECTS, "--job", job.id, "--pdb", input="p input['present'] + 1\nq\n", status=1)
    assert "KeyError: 'missing'" in done.stderr and "42" in done.stdout
    assert client.get(job.id).attempts == 0


def test_the_plugin_gives_a_store_and_costs_other_tests_nothing():
    write(
        "test_user.py",
        """
        import sys, threading

        def test_unrelated():
            assert "runner" not in sys.modules

        def test_delay(jobs, jobs_clock):
            from runner import task
            jobs.process([task(name="one")(lambda: 1)])
            job = jobs.push("one", delay="1h")
            assert jobs.poll() == 0
            jobs_clock.advance("1h")
            assert jobs.poll() == 1 and jobs.get(job.id).result == 1
            assert threading.active_count() == 1
        """,
    )
    done = subprocess.run([sys.executable, "-m", "pytest", "-q"], capture_output=True, text=True)
    assert "2 passed" in done.stdout, done.stdout


def test_call_keeps_a_handlers_own_pushes_from_the_real_store(client):
    source = """
        from runner import Jobs, task
        jobs = Jobs.open()

        @task
        def one():
            return jobs.push("next").task
    """
    assert cli("call", write("one.py", source)).stdout == '"next"\n'
    assert client.list() == []
