import json
import os
import sys

import pytest

from runner import Jobs, task
from tests import servers
from tests.soak import audit
from tests.soak.ledger import Ledger, note
from tests.support import ROOT, require, write

UNFENCED = """
    from runner.model.rows import Lease
    from runner.store.transitions import leases, settling
    from tests.soak import supervisor

    def settle(tx, runs, fenced=settling.settle):
        sql = "SELECT id, claimed_by, runs FROM jobs WHERE id = :id FOR UPDATE"
        held = [Lease(*tx.first(dict, sql, id=run.lease.job_id).values()) for run in runs]
        return fenced(tx, [run._replace(lease=lease) for run, lease in zip(runs, held)])

    settling.settle = settle
    leases.lock = lambda tx, lease: True
    supervisor.main()
"""
LEAKY = """
    from tests.soak import supervisor

    kept, note = [], supervisor.note
    supervisor.note = lambda *words: (kept.append(b"x" * 100_000), note(*words))
    supervisor.main()
"""


@pytest.fixture
def soak(background, tmp_path):
    def run(*flags):
        env = {**os.environ, "PYTHONPATH": f"{ROOT}{os.pathsep}{tmp_path}", "TMPDIR": str(tmp_path)}
        with open("report.json", "w") as report:
            command = sys.executable, "-m", "tests.soak", "--jobs=1000", "--timeout=200", *flags
            running = background(*command, env=env, stdout=report)
        status = running.process.wait(220)
        text = (tmp_path / "report.json").read_text()
        assert text, running.output
        return status, json.loads(text)

    return run


@pytest.mark.timeout(240)
@pytest.mark.parametrize("flags", [[], ["--postgres"]], ids=["sqlite", "postgres"])
def test_a_short_soak_finds_nothing(soak, flags):
    require(not flags or servers.postgres_programs(), "PostgreSQL's initdb")
    status, report = soak("--kills=40", *flags)
    assert (status, report["violations"]) == (0, [])
    assert report["acknowledged"] >= 1000
    assert sum(report["kills"].values()) == 40
    assert report["leases_revoked"]
    assert report["tasks"].keys() >= {"plain", "durable", "scheduled"}


@pytest.mark.timeout(240)
def test_the_soak_catches_a_build_without_lease_fencing(soak):
    write("unfenced.py", UNFENCED)
    status, report = soak("--kills=400", "--launcher=unfenced")
    assert status == 1
    assert any(line.startswith("two outcomes") for line in report["violations"]), report


@pytest.mark.timeout(240)
def test_the_soak_catches_a_supervisor_that_grows(soak):
    write("leaky.py", LEAKY)
    status, report = soak("--kills=1", "--launcher=leaky")
    assert (status, report["violations"]) == (1, ["leak: the supervisor's memory grew"])


def test_the_audit_names_each_kind_of_violation():
    ledger = Ledger(".")
    with Jobs.open(service=False, tasks=[task(name="plain")(lambda token: "n0")]) as jobs:
        for token in ("sound", "overrun", "impostor"):
            jobs.push("plain", token)
        jobs.poll()
        jobs.push("plain", "stuck")
        note("ack", "missing")
        note("run", "sound", 1, "n0")
        note("run", "impostor", 1, "n1")
        for n in range(4):
            note("run", "overrun", 1, f"n{n}")
        note("stored", "sound", "first", 2, "n0")
        note("step", "sound", "first", 1)  # an overlap, which is allowed
        note("step", "sound", "first", 3)
        note("stored", "sound", "first", 3, "n1")
        ledger.catch_up()
        assert sorted([*ledger.violations, *audit.records(jobs, jobs.list(), ledger)]) == [
            "lost: job 4 is pending after 0 attempts",
            "lost: missing is not in the store",
            "past its attempts: job 2 had 4",
            "step has two values: first of sound",
            "stored step ran again: first of sound",
            "two outcomes: job 3 has a result that its last attempt did not return",
        ]
