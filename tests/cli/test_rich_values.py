"""Processes that lack the libraries that made a value."""

import json
import os
import subprocess
import sys

import httpx
import pytest

from runner import task
from tests.api import rich_values as rich
from tests.api.common import run
from tests.support import RUNNER, cli, cli_json, write

VALUE = {1: rich.GRID, "tables": [rich.NOTED, rich.pl.DataFrame({"a": [1]}), rich.pa.table({"a": [1]})]}
PLAIN = {"1": [[0, 1, 2], [3, 4, 5]], "tables": [[{"a": 1}]] * 3}


@pytest.fixture
def without(tmp_path, monkeypatch):
    """Makes libraries impossible to import in the processes that the test starts."""

    def hide(*names):
        write("hidden/sitecustomize.py", f"import sys; sys.modules.update(dict.fromkeys({names}))")
        monkeypatch.setenv("PYTHONPATH", str(tmp_path / "hidden"), prepend=os.pathsep)

    return hide


@pytest.fixture
def job(client, without):
    @task(durable=True)
    def keep(input, ctx):
        return ctx.step("keep", lambda: input)

    client.process([keep])
    client.map(keep, [VALUE], batch="b")
    client.schedule("s", "keep", VALUE, cron="0 0 1 1 *")
    without("numpy", "pandas", "polars", "pyarrow")
    return run(client, keep, VALUE)


def python(source):
    return subprocess.check_output([sys.executable, write("script.py", source)], text=True)


def test_commands_print_plain_json(job):
    (shown,) = cli_json("show", job.id)
    assert shown["input"] == shown["result"] == shown["steps"][0]["value"] == PLAIN
    assert cli_json("list")[0]["result"] == cli_json("schedules")[0]["input"] == PLAIN
    for command in (["wait", job.id], ["results", "--batch", "b"]):
        assert json.loads(cli(*command).stdout) == PLAIN
    assert cli("show", job.id).stdout.count('{"1": [[0, 1, 2], [3, 4, 5]]') == 3
    assert job.id in cli("list").stdout
    assert "needs numpy" in cli("call", "any.py", "--job", job.id, status=2).stderr


def test_the_dashboard_shows_plain_json(job, client, background):
    client.push("other", rich.GRID)
    link = background(RUNNER, "dashboard", "--port", 0).says("?token=").says("\n").output.splitlines()[0]
    with httpx.Client(base_url=link.partition("/?")[0], trust_env=False, timeout=60) as user:
        user.get(link)
        for page in ("/jobs", f"/jobs/{job.id}", "/schedules"):
            assert "[[0, 1, 2], [3, 4, 5]]" in user.get(page).text, page


def test_only_reading_the_value_needs_its_library(job):
    printed = python(f"""
        import pickle, runner
        with runner.Jobs.open(service=False) as jobs:
            job = jobs.wait("{job.id}")
            assert job == jobs.list()[0] == pickle.loads(pickle.dumps(job))
            jobs.job(job.id).subscribe(print)()
            print(jobs.schedules(), jobs.reports.steps(job.id))
            try:
                job.result
            except ImportError as error:
                print(error)
    """)
    assert printed.count("<needs numpy>") == 4 and "the value needs numpy" in printed


def test_pandas_and_polars_need_no_pyarrow(client, without):
    job = client.push("echo", [rich.FRAME, rich.POLARS[0]])
    without("pyarrow")
    python(f"""
        import runner
        with runner.Jobs.open(service=False) as jobs:
            jobs.push("echo", jobs.get("{job.id}").input)
    """)
    frame, table = client.list()[0].input
    assert repr(frame) == repr(rich.FRAME) and repr(frame.dtypes) == repr(rich.FRAME.dtypes)
    rich.assert_same(table, rich.POLARS[0])
