"""The commands that report on jobs: list, show, wait, logs, results and errors."""

from __future__ import annotations

import sys
import textwrap
from typing import Any

import click

import runner
from runner_cli import options, text

_LOG_TAIL = 20


@click.command("list")
@options.filters
@click.option("--schedule", "schedule_id", help="Only jobs that this schedule pushed.")
@click.option("--limit", type=int, default=100, show_default=True)
@click.option("--offset", type=int, default=0)
@options.reporting
def list_(db: str | None, as_json: bool, **chosen: Any) -> None:
    """List jobs, newest first.

    \b
    Example:
      runner list --batch jan --status dead
    """
    with options.existing(db) as jobs:
        found = jobs.list(**chosen) if as_json else jobs.reports.listing(**chosen)
    if as_json:
        text.emit(*found)
    elif found:
        rows = [
            [
                j.id,
                j.status,
                j.task,
                j.queue,
                f"{j.attempts}/{j.max_attempts}",
                text.ago(j.created_at),
                text.preview(j, "input", 50),
            ]
            for j in found
        ]
        text.out(
            "\n".join(text.table(["id", "status", "task", "queue", "attempts", "pushed", "input"], rows))
        )
    else:
        text.say("no job matches")


@click.command()
@click.argument("id")
@options.reporting
def show(id: str, db: str | None, as_json: bool) -> None:
    """Show one job: its input, attempts, steps, traceback and the end of its log.

    \b
    Example:
      runner show 812
    """
    with options.existing(db) as jobs:
        attempts, job = jobs.attempts(id), jobs.get(id)
        steps, log = jobs.reports.steps(id), jobs.logs(id).splitlines()
    if job is None:
        raise runner.JobNotFound(f"job {id} has just been pruned")
    if as_json:
        text.emit({**runner.plain_view(job), "history": attempts, "steps": steps})
        return
    facts = {
        "job": job.id,
        "task": job.task,
        "status": job.status + (f" on {job.waiting_on}" if job.waiting_on else ""),
        "queue": job.queue,
        "batch": job.batch,
        "schedule": job.schedule_id,
        "parent": job.parent_id,
        "key": job.dedupe_key,
        "attempts": f"{job.attempts} of {job.max_attempts}",
        **{option.flag.lstrip("-"): shown for option, shown in runner.shown_options(job)},
        "worker": job.claimed_by,
        "progress": job.progress and " of ".join(str(n) for n in job.progress.values() if n is not None),
        "pushed": text.when(job.created_at),
        "due": job.status == "pending" and f"{text.when(job.run_at)} ({text.ago(job.run_at)})",
        "finished": job.finished_at and text.when(job.finished_at),
        "input": text.preview(job, "input", 2000),
        "result": job.status == "done" and text.preview(job, "result", 2000),
        "error": job.error and f"{text.clip(str(job.error), 2000)} ({job.error.reason})",
    }
    for name, value in facts.items():
        if value:
            text.out(f"{name:<9} {runner.printable(str(value))}")
    if attempts:
        header = ["attempt", "outcome", "started", "time", "CPU", "peak memory", "process"]
        text.out("\n".join(["", *text.table(header, map(_attempt, attempts))]))
    if steps:
        rows = [
            [s.name, s.kind, text.preview(s, "value") if s.finished_at else "(waiting)"] for s in steps[-50:]
        ]
        text.out("\n".join(["", *text.table(["step", "kind", "value"], rows)]))
    if job.error and job.error.stack:
        text.out("\n" + job.error.stack.rstrip())
    if log:
        if len(log) > _LOG_TAIL:
            text.out(f"\nlog (the last {_LOG_TAIL} lines; `runner logs {job.id}` has more)")
        else:
            text.out("\nlog")
        text.out(textwrap.indent("\n".join(line[:500] for line in log[-_LOG_TAIL:]), "  "))


def _attempt(attempt: runner.Attempt) -> list[Any]:
    return [
        attempt.number,
        attempt.outcome + (f" ({attempt.error.reason})" if attempt.error else ""),
        text.when(attempt.started_at),
        text.span(attempt.finished_at and attempt.finished_at - attempt.started_at),
        text.span(attempt.cpu_ms),
        None if attempt.peak_memory is None else runner.format_size(attempt.peak_memory),
        f"{attempt.host}:{attempt.pid or '?'}",
    ]


@click.command()
@click.argument("id")
@click.option("--timeout", type=options.DURATION, help="Give up after this long, with status 1.")
@options.reporting
def wait(id: str, timeout: str | None, db: str | None, as_json: bool) -> int:
    """Wait for a job to end, and print its result. Status 1 if it did not succeed.

    \b
    Example:
      runner wait 812 --timeout 10m
    """
    with options.existing(db) as jobs:
        return text.outcome(jobs.wait(id, timeout_ms=timeout), as_json)


@click.command()
@click.argument("id")
@click.option("--attempt", type=int, metavar="N", help="[default: the latest that wrote anything]")
@click.option("--follow", "-f", is_flag=True, help="Keep printing until the job ends.")
@options.reporting
def logs(id: str, attempt: int | None, follow: bool, db: str | None, as_json: bool) -> None:
    """Print what a job wrote to stdout and stderr.

    \b
    Example:
      runner logs 812 --follow
    """
    with options.existing(db) as jobs:
        for chunk in jobs.reports.follow(id, attempt) if follow else [jobs.logs(id, attempt)]:
            if as_json:
                text.emit({"id": id, "text": chunk})
            else:
                sys.stdout.write(runner.printable(chunk, lines=True))
            sys.stdout.flush()


@click.command()
@click.option("--batch", required=True, metavar="NAME")
@click.option(
    "--wait", is_flag=True, help="Wait for each job, where null would be printed for an unfinished one."
)
@options.reporting
def results(batch: str, wait: bool, db: str | None, as_json: bool) -> int:
    """Print a batch's results in input order, one JSON value a line: null where a job did not succeed.

    \b
    Example:
      runner results --batch jan > results.jsonl
    """
    with options.existing(db) as jobs:
        return text.results(jobs.batch(batch), as_json=as_json, wait=wait)


@click.command()
@options.lanes
@options.reporting
def errors(db: str | None, as_json: bool, **chosen: Any) -> None:
    """Group failures by type and line, with counts and an example.

    \b
    Example:
      runner errors --batch jan
    """
    with options.existing(db) as jobs:
        if chosen["batch"]:
            jobs.batch(chosen["batch"])
        groups = jobs.reports.errors(**chosen)
    if as_json:
        text.emit(*groups)
        return
    for group in groups:
        location = f" at {group.line}" if group.line else ""
        retrying = f", {group.retrying:,} to be retried" if group.retrying else ""
        text.out(
            runner.printable(
                f"{group.count:>6,}  {group.type}{location} in {group.task} ({group.reason}{retrying})"
            )
        )
        text.out(f"        such as job {group.example_id}: {text.clip(group.message, 160)}")
    if not groups:
        text.say("no failures")
