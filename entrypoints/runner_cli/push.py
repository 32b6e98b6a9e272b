"""runner push"""

from typing import Any

import click

import runner
from runner_cli import options, text


@click.command()
@click.argument("task")
@click.argument("input", required=False, metavar="[JSON]")
@options.job_options("push")
@click.option("--wait", is_flag=True, help="Wait for the job, and print its result in place of its id.")
@options.reporting
def push(task: str, input: str | None, wait: bool, db: str | None, as_json: bool, **chosen: Any) -> int:
    """Add one job, and print its id. A JSON of - is read from stdin.

    \b
    Example:
      runner push ingest '"data/a.csv"' --timeout 10m --wait
    """
    value = options.json_argument(input)
    with runner.Jobs.open(db, service=False) as jobs:
        job = jobs.push(task, value, **chosen)
        if job.deduplicated:
            text.say(f"job {job.id} already holds that key, so nothing was pushed")
        if wait:
            text.say(f"waiting for job {job.id}")
            return text.outcome(jobs.wait(job.id), as_json)
    if as_json:
        text.emit(job)
    else:
        text.out(job.id)
    return 0
