"""The commands that change jobs and queues."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import click

import runner
from runner_cli import options, text


def _each_or_all(
    jobs: runner.Jobs,
    ids: tuple[str, ...],
    filters: dict[str, Any],
    one: Callable[[str], bool],
    every: Callable[[], int],
    verb: str,
    as_json: bool,
) -> int:
    if bool(ids) == any(value is not None for value in filters.values()):
        raise click.UsageError("give either job ids, or --batch, --task, --queue, --status or --reason")
    if filters["batch"]:
        jobs.batch(filters["batch"])
    for id in ids:
        if jobs.get(id) is None:
            raise runner.JobNotFound(f"there is no job {id!r}; nothing was changed")
    refused = [id for id in ids if not one(id)]
    count = len(ids) - len(refused) if ids else every()
    for job in filter(None, map(jobs.get, refused)):
        text.say(f"job {job.id} is {job.status}, so it cannot be {verb}")
    if as_json:
        text.emit({verb: count})
    else:
        text.out(f"{verb} {text.plural(count, 'job')}")
    return int(bool(refused))


@click.command()
@click.argument("ids", nargs=-1, metavar="[ID]...")
@options.filters
@click.option("--kill", is_flag=True, help="Also end the processes of running jobs.")
@options.reporting
def cancel(ids: tuple[str, ...], kill: bool, db: str | None, as_json: bool, **filters: Any) -> int:
    """Cancel active jobs, by id or by filter.

    \b
    Example:
      runner cancel --batch jan --kill
    """
    with options.existing(db) as jobs:
        one, every = lambda id: jobs.cancel(id, kill=kill), lambda: jobs.cancel_all(kill=kill, **filters)
        return _each_or_all(jobs, ids, filters, one, every, "cancelled", as_json)


@click.command()
@click.argument("ids", nargs=-1, metavar="[ID]...")
@options.filters
@options.job_options("retry")
@click.option(
    "--redo", is_flag=True, help="Rerun done jobs too, and start each afresh: no steps, no children."
)
@options.reporting
def retry(ids: tuple[str, ...], db: str | None, as_json: bool, **filters: Any) -> int:
    """Put dead, error and cancelled jobs back, by id or by filter, with any new limits.

    \b
    Example:
      runner retry --batch jan --reason memory --memory 12GB
    """
    limits = {name: filters.pop(name) for name in (*options.job_option_names("retry"), "redo")}
    with options.existing(db) as jobs:
        one, every = lambda id: jobs.retry(id, **limits), lambda: jobs.retry_all(**limits, **filters)
        waiting = not ids and filters["reason"] and jobs.list(**{**filters, "status": "pending"}, limit=1)
        status = _each_or_all(jobs, ids, filters, one, every, "retried", as_json)
    if waiting:
        text.say("some that match await a retry of their own, and are left alone; cancel them first")
    return status


@click.command()
@click.argument("id")
@click.argument("name")
@click.argument("payload", required=False, metavar="[JSON]")
@options.db
def signal(id: str, name: str, payload: str | None, db: str | None) -> None:
    """Send a signal to a durable job.

    \b
    Example:
      runner signal 812 decision '{"approved": true}'
    """
    value = options.json_argument(payload, "the payload")
    with options.existing(db) as jobs:
        jobs.signal(id, name, value)
    text.say(f"sent {name} to job {id}")


@click.command()
@click.argument("queue")
@options.db
def pause(queue: str, db: str | None) -> None:
    """Stop every worker from claiming a queue's jobs. Running jobs finish.

    \b
    Example:
      runner pause default
    """
    with runner.Jobs.open(db, service=False) as jobs:
        jobs.pause(queue)
    text.say(f"paused {queue}")


@click.command()
@click.argument("queue")
@options.db
def resume(queue: str, db: str | None) -> None:
    """Undo a pause.

    \b
    Example:
      runner resume default
    """
    with options.existing(db) as jobs:
        jobs.resume(queue)
    text.say(f"resumed {queue}")


@click.command()
@click.option("--older-than", type=options.DURATION)
@click.option("--batch", metavar="NAME", help="Delete only this batch.")
@options.reporting
def prune(older_than: str | None, batch: str | None, db: str | None, as_json: bool) -> int:
    """Delete finished jobs, but not the children of active jobs. A batch goes whole or not at all.

    \b
    Example:
      runner prune --older-than 7d
    """
    if older_than is None and batch is None:
        raise click.UsageError("give --older-than, --batch or both")
    with options.existing(db) as jobs:
        has_jobs = batch is not None and jobs.batch(batch).stats().total > 0
        count = jobs.prune(older_than, batch=batch)
    if as_json:
        text.emit({"pruned": count})
    else:
        text.out(f"pruned {text.plural(count, 'job')}")
    if has_jobs and not count:
        text.say(f"batch {batch} was kept whole: some of its jobs are unfinished, or finished too lately")
    return int(has_jobs and not count)


@click.command()
@click.argument("file")
@options.db
def backup(file: str, db: str | None) -> None:
    """Copy a SQLite store to a new file. Workers may be busy meanwhile.

    \b
    Example:
      runner backup monday.db
    """
    with options.existing(db) as jobs:
        jobs.backup(file)
        text.say(f"copied {jobs.location} to {file}")
