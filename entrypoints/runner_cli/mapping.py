"""runner map"""

from __future__ import annotations

import logging
import shlex
import sys
from collections.abc import Iterable
from typing import Any

import click
from click.core import ParameterSource

import runner
from runner_cli import items, options, text
from runner_cli.log import logging_to_stderr
from runner_cli.serving import Service


@click.command("map")
@click.argument("task")
@click.argument("given", nargs=-1, metavar="[ITEM]...")
@click.option(
    "--from", "source", type=click.Path(exists=True, dir_okay=False, allow_dash=True), help="Read items here."
)
@click.option("--format", type=click.Choice(items.FORMATS), help="[default: by extension, else lines]")
@click.option("-0", "--null", is_flag=True, help="Items end in NUL, as from find -print0.")
@click.option(
    "--delimiter", metavar="CHAR", help="For CSV.  [default: whichever of , ; tab | the header has]"
)
@click.option("--batch", metavar="NAME", help="Name the batch. The same command then resumes it.")
@click.option(
    "--stale",
    type=click.Choice(["keep", "redo"]),
    help="For results whose code or input files have since changed.  [default: stop and say so]",
)
@click.option(
    "--entry", "entries", multiple=True, help="Also run the batch with this entry, and print its results."
)
@options.pooling
@click.option(
    "--halt-after", type=int, metavar="N", help="With --entry: stop once N jobs have failed for good."
)
@options.job_options("map")
@options.serving
@options.reporting
def map_(
    task: str,
    given: tuple[str, ...],
    source: str | None,
    format: str | None,
    null: bool,
    delimiter: str | None,
    batch: str | None,
    stale: str | None,
    entries: tuple[str, ...],
    lease: str,
    grace: str,
    db: str | None,
    as_json: bool,
    **chosen: Any,
) -> int:
    """Add a job for each item, and print the batch's name. With no items, read stdin.

    \b
    Examples:
      runner map ingest a.csv b.csv
      find data -name '*.csv' | runner map ingest --batch jan --entry handlers/ingest.py > results.jsonl
    """
    pooling = {name: chosen.pop(name) for name in ("size", "reuse", "start", "halt_after")}
    if not entries and pooling != {"size": None, "reuse": 1, "start": None, "halt_after": None}:
        raise click.UsageError("--size, --reuse, --start and --halt-after need --entry")
    inputs = _inputs(given, source, format, null, delimiter)
    if not entries:
        with runner.Jobs.open(db, service=False) as jobs:
            made = jobs.map(task, inputs, batch=batch, stale=stale, **chosen)
            stats = made.stats()
        text.say(_summary(made, stats, chosen))
        if as_json:
            text.emit({"name": made.name, "task": task, "added": made.added, **vars(stats)})
        else:
            text.out(made.name)
        return 0
    with Service(db, lease, grace, scheduler=False) as service:
        with logging_to_stderr(logging.WARNING):
            pool = service.workers(entries, for_map=True, **pooling)
            if pool is None:
                return 1
            if task not in pool.tasks:
                raise click.UsageError(f"the entry has no task {task!r}; it has: {', '.join(pool.tasks)}")
            made = service.jobs.map(task, service.until_stopped(inputs), batch=batch, stale=stale, **chosen)
            text.say(_summary(made, made.stats(), chosen))
            _run(service, pool, made)
        service.release_signals()
        if service.stopping or (pool.halted and made.stats().active):
            why = (
                "stopped"
                if service.stopping
                else f"halted after {text.plural(pooling['halt_after'], 'failure')}"
            )
            option = "" if batch else f" with --batch {shlex.quote(made.name)}"
            text.say(f"{why}; the same command{option} resumes it")
        return 1 if service.stopping else text.results(made, as_json=as_json)


def _inputs(
    given: tuple[str, ...], source: str | None, format: str | None, null: bool, delimiter: str | None
) -> Iterable[Any]:
    if given:
        if source or format or null or delimiter:
            raise click.UsageError("give items either as arguments, or through --from or stdin")
        return given
    if delimiter and format not in (None, "csv"):
        raise click.UsageError(f"--delimiter does not go with --format {format}")
    format = "csv" if delimiter else format
    if null and format not in (None, "lines"):
        raise click.UsageError(f"-0 does not go with --format {format}")
    delimiter = "\t" if delimiter in ("\\t", "tab") else delimiter
    if delimiter is not None and len(delimiter) != 1:
        raise click.UsageError("--delimiter takes one character, or the word tab")
    path = None if source == "-" else source
    if path is None and sys.stdin.isatty():
        text.say("reading items from the terminal, one a line; end with Ctrl-D")
    with open(path or sys.stdin.fileno(), "rb", closefd=bool(path)) as stream:
        format = "nul" if null else format or items.format_of(path)
        return items.checked(items.read(stream, path or "stdin", format, delimiter))


def _summary(batch: runner.Batch, stats: runner.QueueStats, chosen: Iterable[str]) -> str:
    earlier = ""
    if stats.total > batch.added:
        earlier = f" to {stats.total - batch.added:,} from before ({stats.done:,} done)"
    ctx = click.get_current_context()
    if earlier and any(ctx.get_parameter_source(name) is ParameterSource.COMMANDLINE for name in chosen):
        earlier += ", which keep the options that they were pushed with"
    return f"batch {batch.name}: added {text.plural(batch.added, 'job')}{earlier}"


def _run(service: Service, pool: runner.Pool, batch: runner.Batch) -> None:
    explained = False
    with runner.Progress(batch.name) as bar:

        def active() -> int:
            nonlocal explained
            stats = batch.stats()
            bar.update(stats.finished, stats.total, stats.failed)
            if (
                stats.active
                and not (stats.running or explained or pool.backlog().left)
                and batch.stats().active
            ):
                explained = True
                text.say("the rest wait for their delay, a signal, or a paused queue")
            return stats.active

        while active() and not pool.halted and service.pause():
            pass
        if pool.halted or service.stopping:
            pool.stop()  # its running jobs get as long as they need, or else the grace period
        explained = True
        active()
