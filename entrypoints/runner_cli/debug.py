"""runner call, check and crashtest: trying a handler without a queue."""

from __future__ import annotations

import logging
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

import click

import runner
from runner_cli import options, text

_signals = click.option(
    "--signal",
    "signals",
    nargs=2,
    multiple=True,
    metavar="NAME JSON",
    help="Sent to the job at its start. Repeatable.",
)


def _payloads(signals: tuple[tuple[str, str], ...]) -> list[tuple[str, Any]]:
    return [(name, options.json_argument(payload, "the payload")) for name, payload in signals]


@click.command()
@click.argument("entry", metavar="ENTRY[:TASK]")
@click.argument("input", required=False, metavar="[JSON]")
@click.option(
    "--job", "id", metavar="ID", help="Take the input, and by default the task, of this stored job."
)
@click.option("--pdb", "debug", is_flag=True, help="Open the debugger where it fails.")
@_signals
@options.reporting
def call(
    entry: str, input: str | None, id: str | None, debug: bool, signals: Any, db: str | None, as_json: bool
) -> int:
    """Run one task here and now, once, and print its result.

    \b
    Example:
      runner call handlers/ingest.py --job 812 --pdb
    """
    value, task = options.json_argument(input), None
    if id is not None:
        if input is not None:
            raise click.UsageError("give either JSON or --job")
        with options.existing(db) as jobs:
            stored = jobs.get(id)
        if stored is None:
            raise runner.JobNotFound(f"there is no job {id!r}")
        try:
            value, task = stored.input, stored.task
        except ImportError as error:
            raise runner.InvalidValue(f"cannot read the input of job {id}: {error}") from None
    errors: list[BaseException] = []
    stdout = os.dup(1)
    os.dup2(2, 1)  # what the handler prints is not its result
    try:
        job = runner.call(entry, value, task=task, signals=_payloads(signals), on_error=errors.append)
    finally:
        sys.stdout.flush()
        os.dup2(stdout, 1)
    if job.error and job.error.stack:
        sys.stderr.write(runner.printable(job.error.stack, lines=True))
    elif job.status != "done":
        text.say(
            f"{job.task} " + (f"failed: {job.error}" if job.error else f"is waiting on {job.waiting_on}")
        )
    if as_json or job.status == "done":
        text.emit(job if as_json else runner.plain_view(job, "result"))
    if debug and errors and job.status != "done":
        import pdb  # slow to import

        pdb.post_mortem(errors[-1].__traceback__)
    return int(job.status != "done")


@click.command()
@click.argument("entry", metavar="ENTRY[:TASK]")
@options.pooling
@options.reporting
def check(entry: str, db: str | None, as_json: bool, **chosen: Any) -> int:
    """Say how an entry's jobs would start, what that costs, and what slows them. It runs no task.

    \b
    Example:
      runner check handlers/ingest.py
    """
    logging.getLogger("runner").setLevel(logging.ERROR)  # the notices are printed below
    found = runner.check(entry, **chosen)
    if as_json:
        text.emit(found)
        return 0
    text.out(f"tasks: {', '.join(found.tasks)}")
    text.out(f"start: {found.start}, after {runner.format_duration(found.load_ms)} to load the entry")
    text.out(f"cost: {found.job_ms:.1f} ms a job, on top of its own work, with --size {found.size}")
    for notice in found.notices or ["nothing in its import slows the pool"]:
        text.out(notice)
    return 0


@click.command()
@click.argument("entry", metavar="ENTRY[:TASK]")
@click.argument("input", required=False, metavar="[JSON]")
@click.option(
    "--copy",
    "seeds",
    multiple=True,
    type=click.Path(exists=True),
    help="A file, or a folder's contents, for each trial.",
)
@click.option(
    "--observe", metavar="COMMAND", help="Compare this shell command's output, in place of the files."
)
@click.option("--at", metavar="FILE:LINE", help="Try only the kill points here.")
@click.option(
    "--timeout",
    type=options.DURATION,
    help="For each run.  [default: 60s clean, then from the clean run's time]",
)
@click.option("--size", type=int, metavar="N", help="Trials at a time.  [default: the usable CPUs]")
@_signals
@options.reporting
def crashtest(
    entry: str,
    input: str | None,
    seeds: tuple[str, ...],
    observe: str | None,
    signals: Any,
    db: str | None,
    as_json: bool,
    **chosen: Any,
) -> int:
    """Kill a handler at each point that matters, and report where recovery changes the outcome.

    Each trial has a folder of its own. Effects outside it happen for real, on every trial.

    \b
    Example:
      runner crashtest handlers/load.py:load '{"path": "orders.csv"}' --copy handlers/fixtures/
    """
    # Slow to import, and `runner call` does not need it.
    from runner.testing import CrashTestFailed, crash_test, read_files

    def setup(folder: Path) -> None:
        for seed in seeds:
            if os.path.isdir(seed):
                shutil.copytree(seed, folder, dirs_exist_ok=True)
            else:
                shutil.copy2(seed, folder)

    def run_command(folder: Path) -> str:
        done = subprocess.run(
            observe or "",
            shell=True,
            cwd=folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="backslashreplace",
        )
        if done.returncode:
            raise ValueError(f"--observe exited with status {done.returncode}: {done.stderr.strip()}")
        return done.stdout.rstrip("\n")

    try:
        report = crash_test(
            entry,
            options.json_argument(input),
            observe=run_command if observe else read_files,
            setup=setup,
            signals=_payloads(signals),
            progress=True,
            **chosen,
        )
    except CrashTestFailed as failure:
        report = failure.report
    if as_json:
        text.emit(report)
    else:
        text.out(str(report))
    if report.failures and not (as_json or chosen["at"]):
        text.out(f"repeat it with: {shlex.join(['runner', *sys.argv[1:], '--at', report.failures[0].at])}")
    return int(not report.passed)
