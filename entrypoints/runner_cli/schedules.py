"""runner schedule, unschedule and schedules"""

from __future__ import annotations

from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

import click

import runner
from runner_cli import options, text


def _local(rule: runner.ScheduleRecord, ms: int | None) -> str:
    if ms is None:
        return "never (disabled)"
    return datetime.fromtimestamp(ms / 1000, ZoneInfo(rule.timezone)).strftime("%a %Y-%m-%d %H:%M:%S %Z")


@click.command()
@click.argument("name")
@click.argument("task")
@click.argument("input", required=False, metavar="[JSON]")
@click.option("--cron", help="Five fields, or an alias such as @daily.")
@click.option("--every", type=options.DURATION, help="An interval, aligned to the Unix epoch.")
@click.option("--timezone", default="UTC", show_default=True, help="An IANA name, or local.")
@click.option(
    "--overlap", type=click.Choice(["skip", "allow"]), default="skip", help="While its last job is active."
)
@click.option("--catchup", type=click.Choice(["skip", "one"]), default="skip", help="After downtime.")
@click.option("--enabled/--disabled", default=True)
@options.job_options("schedule")
@options.reporting
def schedule(name: str, task: str, input: str | None, db: str | None, as_json: bool, **chosen: Any) -> None:
    """Create or replace a schedule.

    \b
    Example:
      runner schedule nightly report --cron '0 3 * * *' --timezone Europe/Paris
    """
    value = options.json_argument(input)
    with runner.Jobs.open(db, service=False) as jobs:
        rule = jobs.schedule(name, task, value, **chosen)
    if as_json:
        text.emit(rule)
    else:
        text.out(runner.printable(f"{name} next runs {_local(rule, rule.next_run_at)}"))


@click.command()
@click.argument("name")
@options.db
def unschedule(name: str, db: str | None) -> int:
    """Remove a schedule. Its jobs stay.

    \b
    Example:
      runner unschedule nightly
    """
    with options.existing(db) as jobs:
        existed = jobs.unschedule(name)
    text.say(f"removed {name}" if existed else f"there is no schedule {name!r}")
    return int(not existed)


@click.command()
@click.option(
    "--next", "count", type=click.IntRange(1, 1000), default=1, metavar="N", help="Show the next N runs."
)
@options.reporting
def schedules(count: int, db: str | None, as_json: bool) -> None:
    """List the schedules, with their next runs.

    \b
    Example:
      runner schedules --next 5
    """
    with options.existing(db) as jobs:
        rules = jobs.schedules()
    if as_json:
        text.emit(*({**runner.plain_view(rule), "next": rule.upcoming(count)} for rule in rules))
        return
    rows: list[list[Any]] = []
    for rule in rules:
        rows.append(
            [
                rule.id,
                rule.task,
                rule.spec,
                rule.timezone,
                text.ago(rule.last_run_at),
                _local(rule, rule.next_run_at),
            ]
        )
        rows += [[""] * 5 + [_local(rule, ms)] for ms in rule.upcoming(count)[1:]]
    if rows:
        text.out("\n".join(text.table(["name", "task", "rule", "zone", "last run", "next run"], rows)))
    else:
        text.say("no schedules")
