import re
import shlex
import sys
from pathlib import Path

import pytest

from runner.testing import CrashTestFailed, crash_test, read_files
from tests.support import ROOT, cli, write

SUBJECTS = Path(__file__).with_name("subjects.py")


def run(task, input=None, **options):
    return crash_test(f"{SUBJECTS}:{task}", input, observe=read_files, **options)


def failing(task, **options):
    with pytest.raises(CrashTestFailed) as caught:
        run(task, **options)
    return caught.value


def blamed(task):
    lines = SUBJECTS.read_text().splitlines()
    return next(
        f"subjects.py:{n}" for n, line in enumerate(lines, 1) if re.search(rf"# blame:.*\b{task}\b", line)
    )


@pytest.mark.parametrize("task", ["append", "insert", "skip", "lock", "stepped", "awaited"])
def test_it_blames_the_right_line_and_passes_the_mended_twin(task):
    failure = failing(task)
    assert failure.report.failures[0].at == blamed(task) and f"after {blamed(task)}" in str(failure)
    assert run(f"{task}_mended").tried >= 3


def test_a_stored_step_is_safe_from_then_on():
    places = [failure.at for failure in failing("stepped").report.failures]
    assert places[-1] == "before:write" and "after:write" not in places


def test_children_and_signals():
    report = run("fan", signals=[("go", 1)])
    assert report.clean.result == [4, 9, 1] and not report.not_reached
    assert "waiting on signal:go" in str(failing("fan"))


def test_a_hang_after_recovery_is_a_failure():
    (failure,) = failing("spin", timeout="2s").report.failures
    assert failure.at == blamed("spin") and "hung" in "".join(failure.changes)


def test_loops_are_sampled_from_first_pass_to_last():
    report = run("loop")
    assert (report.tried, report.sampled_out) == (11, 1993)


def test_what_is_no_crash_fault_is_told_apart():
    assert "not deterministic" in str(failing("fickle"))
    assert "even without a crash: dead: TypeError" in str(failing("broken"))


def test_each_trial_starts_from_setup_alone():
    seen = []

    def setup(folder):
        seen.append(list(folder.iterdir()))
        (folder / "log.txt").write_text("seed\n")

    report = crash_test(
        f"{SUBJECTS}:append_mended", setup=setup, observe=lambda f: (f / "log.txt").read_text()
    )
    assert seen == [[]] * (report.tried + 2) and report.clean.observation == "whole\n"


def test_an_entry_that_opens_its_database_at_import():
    entry = write(
        "early.py",
        """
        import sqlite3
        from runner import task
        db = sqlite3.connect("out.db", isolation_level=None)
        db.execute("CREATE TABLE IF NOT EXISTS t (n)")

        @task
        def add():
            db.execute("INSERT INTO t VALUES (1)")
        """,
    )
    with pytest.raises(CrashTestFailed, match=r"2 of 2 kill points.*\nafter early.py:9"):
        crash_test(entry, observe=read_files)


def test_the_command_reports_and_repeats():
    script = 'import sqlite3; print(*sqlite3.connect("out.db").execute("select count(*) from orders"))'
    count = shlex.join([sys.executable, "-c", script])
    given = ['{"path": "orders.csv"}', "--copy", ROOT / "handlers/fixtures"]
    report = cli("crashtest", f"{ROOT}/handlers/load.py:load", *given, "--observe", count, status=1).stdout
    assert re.search(r"db.commit\(\)\n +clean run: +\(3,\)\n +killed and retried: +\(6,\)", report)
    again = shlex.split(report.partition("repeat it with: runner ")[2])
    assert cli(*again, status=1).stdout.startswith("1 of 1 kill points")
    assert "+INSERT INTO" in cli("crashtest", f"{ROOT}/handlers/load.py:load", *given, status=1).stdout
    assert cli("crashtest", f"{ROOT}/handlers/load.py:load_once", *given).stdout.startswith("0 of ")


def test_a_follow_up_that_is_pushed_twice_is_a_failure():
    source = "from runner import task\n@task\ndef first(key, ctx):\n    ctx.jobs.push('email', key=key)"
    with pytest.raises(CrashTestFailed, match="left 2 pending of email"):
        crash_test(write("first.py", source), observe=read_files)
    assert crash_test("first.py", "once", observe=read_files).passed
