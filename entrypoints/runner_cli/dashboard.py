"""runner dashboard"""

import os

import click

from runner_cli import options


@click.command()
@click.option("--host", default="127.0.0.1", show_default=True)
@click.option(
    "--port", type=click.IntRange(0, 65535), default=8765, show_default=True, help="0 picks a free one."
)
@options.db
def dashboard(host: str, port: int, db: str | None) -> None:
    """Serve the web dashboard and /metrics. $RUNNER_DASHBOARD_TOKEN fixes its token.

    \b
    Example:
      runner dashboard --port 8765
    """
    try:
        from runner_web import serve  # slow to import, and needs an optional extra
    except ModuleNotFoundError as error:
        raise click.UsageError(
            f"the dashboard needs {error.name}: install runner-jobs with its [web] extra"
        ) from None
    with options.existing(db) as jobs:
        serve(jobs, host, port, os.environ.get("RUNNER_DASHBOARD_TOKEN") or None)
