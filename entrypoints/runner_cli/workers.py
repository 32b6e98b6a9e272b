"""runner workers, scheduler and run: the commands that host the service."""

from __future__ import annotations

import logging
import signal
import subprocess
import sys
from collections.abc import Callable
from typing import Any

import click

import runner
from runner_cli import options, text
from runner_cli.log import logger, logging_to_stderr, note
from runner_cli.serving import Service, reap_orphans

_service_options = options.stack(
    options.serving,
    click.option("--retain", type=options.DURATION, help="Delete jobs that finished this long ago."),
    click.option("--log-format", type=click.Choice(["text", "json"]), default="text"),
    options.db,
)
_until_done = click.option(
    "--until-done", is_flag=True, help="Exit once no work is left; 1 if any job failed for good."
)


@click.command()
@click.option(
    "--entry", "entries", multiple=True, required=True, help="A file or module of tasks. Repeatable."
)
@click.option("--queue", "queues", multiple=True, help="Take jobs only from this queue. Repeatable.")
@_until_done
@options.pooling
@options.job_option("memory")
@click.option(
    "--unknown", type=click.Choice(["wait", "fail"]), default="wait", help="For tasks that it lacks."
)
@click.option(
    "--chaos", type=float, default=0.0, metavar="P", help="Kill this share of attempts, such as 0.2."
)
@click.option("--seed", type=int, help="Repeat the choices of an earlier --chaos.")
@click.option("--no-scheduler", is_flag=True, help="Leave the schedules to other processes.")
@_service_options
def workers(
    entries: tuple[str, ...],
    queues: tuple[str, ...],
    until_done: bool,
    no_scheduler: bool,
    lease: str,
    grace: str,
    retain: str | None,
    log_format: str,
    db: str | None,
    **chosen: Any,
) -> int:
    """Run jobs, each in a fresh process. Ctrl-C or SIGTERM drains; SIGHUP reloads the entries.

    \b
    Example:
      runner workers --entry handlers/ingest.py --size 4
    """
    with (
        logging_to_stderr(logging.INFO, log_format),
        Service(db, lease, grace, scheduler=not no_scheduler, retain=retain) as service,
    ):
        note("store", f"using the store {service.jobs.location}")
        pool = service.workers(entries, queues=queues or None, **chosen)
        if pool is None:
            return 0
        if until_done:
            return _drain_backlog(service, lambda: [pool], show=log_format == "text")
        _serve(service)
    return 0


@click.command()
@_service_options
def scheduler(lease: str, grace: str, retain: str | None, log_format: str, db: str | None) -> None:
    """Fire schedules and recover leases, but run no job.

    \b
    Example:
      runner scheduler --db jobs.db
    """
    with logging_to_stderr(logging.INFO, log_format), Service(db, lease, grace, retain=retain) as service:
        note("store", f"scheduling for the store {service.jobs.location}")
        _serve(service)


@click.command(context_settings={"ignore_unknown_options": True, "allow_interspersed_args": False})
@click.argument("app", type=click.Path(exists=True))
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED, metavar="[ARG]...")
@_until_done
@_service_options
def run(
    app: str,
    arguments: tuple[str, ...],
    until_done: bool,
    lease: str,
    grace: str,
    retain: str | None,
    log_format: str,
    db: str | None,
) -> int:
    """Run a program whose Jobs.open() is a client of this supervisor. Its pools and schedules outlive it.

    What follows APP goes to the program, apart from --until-done.

    \b
    Example:
      runner run --until-done app.py
    """
    until_done = until_done or "--until-done" in arguments
    with logging_to_stderr(logging.INFO, log_format), Service(db, lease, grace, retain=retain) as service:
        note("store", f"using the store {service.jobs.location}")
        program = service.jobs.launch(app, *(each for each in arguments if each != "--until-done"))
        try:
            while program.poll() is None and service.pause():
                pass
        finally:
            interrupted = program.poll() is None or service.stopping
            _stop_program(program, runner.duration_ms(grace) / 1000, service)
        if interrupted:
            return 0
        until = "the work is done" if until_done else "Ctrl-C or SIGTERM"
        note("app", f"{app} exited with status {program.returncode}; serving on until {until}")
        if until_done:
            return _drain_backlog(service, lambda: service.jobs.pools, show=False) | bool(program.returncode)
        _serve(service)
    return int(bool(program.returncode))


def _stop_program(program: subprocess.Popen[bytes], grace: float, service: Service) -> None:
    # A terminal's Ctrl-C has reached the program too. A second signal would cut its own drain short.
    steps = [] if service.from_terminal else [(0.2, signal.SIGTERM)]
    steps.append((grace, signal.SIGKILL))
    for wait, number in steps:
        if not service.wait_until(lambda: program.poll() is not None, wait):
            program.send_signal(number)
    program.wait()


def _serve(service: Service) -> None:
    while service.pause(1):
        reap_orphans()


def _drain_backlog(service: Service, pools: Callable[[], list[runner.Pool]], show: bool) -> int:
    if show and sys.stderr.isatty():
        logger.setLevel(logging.WARNING)  # the bar replaces the line for each job
    before: int | None = None
    with runner.Progress("jobs", enabled=show) as bar:
        while not service.stopping:
            reap_orphans()
            try:
                backlogs = [pool.backlog() for pool in pools()]
            except runner.StoreUnavailable:
                service.pause(1)
                continue
            left, finished = sum(each.left for each in backlogs), sum(each.finished for each in backlogs)
            before = finished if before is None else min(before, finished)
            bar.update(finished - before, finished - before + left, sum(pool.failures for pool in pools()))
            if not left:
                break
            service.pause()
    if not service.stopping:
        for task, count in service.jobs.reports.overview(batches=0).unserved.items():
            note(
                "unserved",
                f"leaving {text.plural(count, 'pending job')} of {task}, which no live worker would claim",
            )
    service.jobs.stop()
    failures = sum(pool.failures for pool in pools())
    if failures:
        note(
            "failures",
            f"{text.plural(failures, 'job')} failed for good; see `runner errors`",
            logging.WARNING,
        )
    return int(bool(failures))
