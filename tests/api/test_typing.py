import re
import subprocess
import sys

import runner
from tests.support import ROOT, write

PROGRAM = """\
    from runner import AsyncJobs, Context, Jobs, task

    @task(durable=True, retry={"base_ms": 5})
    def size(input: str, ctx: Context) -> int:
        return ctx.step("measure", len, input)

    async def main() -> str:
        async with await AsyncJobs.open(tasks=[size]) as later:
            return (await later.push(size, "x", delay="5s")).id

    with Jobs.open(tasks=[size]) as jobs:
        done: int = jobs.map(size, ["a"], priority=1).wait().done
        jobs.push(size, priority="high")

    def follow_up(input: str, ctx: Context) -> str:
        return ctx.jobs.push(size, input).id
"""


def test_mypy_accepts_a_typical_program_but_for_its_wrong_call(monkeypatch):
    monkeypatch.setenv("MYPYPATH", f"{ROOT}:{ROOT / 'pool'}")
    command = [sys.executable, "-m", "mypy", "--strict", "--follow-imports=silent", write("app.py", PROGRAM)]
    report = subprocess.run(command, capture_output=True, text=True).stdout
    assert re.findall(r"app\.py:(\d+): error: .*\[(.*)\]", report) == [("13", "arg-type")], report


def test_type_checkers_see_the_same_names_as_programs():
    source = (ROOT / "runner/__init__.py").read_text()
    assert set(re.findall(r"(?m)(?: as |^    class )([A-Za-z]\w*)", source)) == set(runner.__all__)
