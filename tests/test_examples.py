"""The examples in handlers/, and the code in the docs."""

import json
import lzma
import re
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path

import pytest

import runner
import runner_cli
from handlers.approval import refund
from handlers.nightly import disk_report
from runner.testing import crash_test, read_files
from tests.support import ROOT, cli

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def test_ingest():
    Path("a.txt").write_text("One two\ntwo Zoë\n")
    (line,) = cli("map", "ingest", "a.txt", "--entry", ROOT / "handlers/ingest.py").stdout.splitlines()
    result = json.loads(line)
    assert (result["bytes"], result["tokens"], result["distinct_tokens"]) == (17, 4, 3)
    assert lzma.decompress(Path(result["output"]).read_bytes()) == Path("a.txt").read_bytes()
    assert (
        crash_test(ROOT / "handlers/ingest.py", str(Path("a.txt").resolve()), observe=read_files).tried > 10
    )


def test_nightly(jobs, jobs_clock):
    Path("out").mkdir()
    Path("out/a").write_text("12345")
    jobs_clock.set(datetime(2030, 1, 1, tzinfo=UTC))
    jobs.process([disk_report])
    jobs_clock.advance("2h")
    assert len(jobs.tick()) == jobs.poll() == 1
    assert Path("reports/2030-01-01.txt").read_text() == "1 files, 5 bytes\n"


def test_approval(jobs, jobs_clock):
    jobs.process([refund])
    answered, ignored = (jobs.push(refund, {"order": order, "amount": 2.5}) for order in (1, 2))
    jobs.poll()
    cli("signal", answered.id, "decision", '{"approved": true}', "--db", jobs.location)
    jobs_clock.advance("8d")
    jobs.poll()
    assert [jobs.get(job.id).result for job in (answered, ignored)] == ["paid", "expired"]
    assert [path.name for path in Path("out").glob("*.paid")] == ["refund-1.paid"]


def programs():
    for page in PAGES:
        for number, code in enumerate(re.findall(r"(?ms)^```python\n(.*?)^```", page.read_text()), 1):
            yield pytest.param(code, id=f"{page.stem}-{number}")


@pytest.mark.parametrize("code", list(programs()))
def test_python_in_the_docs_runs_and_prints_what_it_says(code, request, monkeypatch):
    if "psycopg" in code:
        monkeypatch.setenv("RUNNER_DB", request.getfixturevalue("postgres_url"))
    Path("handlers").symlink_to(ROOT / "handlers")
    Path("example.py").write_text(code)
    through_pytest = ["-m", "pytest"] if "def test_" in code else []
    command = [sys.executable, *through_pytest, "example.py"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    if promised := re.findall(r"print\(.*\)  # (.*)", code):
        assert done.stdout.splitlines() == promised


def test_the_reference_names_everything_and_links_lead_somewhere():
    api, commands = (ROOT / "docs/api.md").read_text(), (ROOT / "docs/cli.md").read_text()
    public = [*runner.__all__, *(name for name in vars(runner.Jobs) if name[0] != "_")]
    assert [name for name in public if not re.search(rf"\b{name}\b", api)] == []
    for name in runner_cli.cli.list_commands(None):
        flags = [
            option for param in runner_cli.cli.get_command(None, name).params for option in param.opts[:1]
        ]
        assert [each for each in (f"`{name}", *flags) if each[0] in "`-" and each not in commands] == []
    for page in PAGES:
        for target in re.findall(r"\]\(([\w./-]+)(?:#[\w-]+)?\)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
