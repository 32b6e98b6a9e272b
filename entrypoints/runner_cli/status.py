"""runner status and health"""

from __future__ import annotations

import sys
import time

import click

import runner
from runner_cli import options, text

_COUNTS = ("pending", "scheduled", "running", "waiting", "done", "error", "dead", "cancelled")


@click.command()
@click.option("--watch", is_flag=True, help="Keep it on the screen, with running jobs and failures.")
@options.reporting
def status(watch: bool, db: str | None, as_json: bool) -> None:
    """Show queues, batches and live workers.

    \b
    Example:
      runner status --watch
    """
    with options.existing(db) as jobs:
        try:
            if watch and sys.stdout.isatty() and not as_json:
                from runner_cli.live import show  # rich is slow to import

                show(jobs)
            while True:
                view = jobs.reports.overview()
                if as_json:
                    text.emit({**vars(view.stats), **vars(view)})
                else:
                    text.out("\n".join(_lines(view)))
                if not watch:
                    return
                sys.stdout.flush()
                time.sleep(2)
        except KeyboardInterrupt:
            pass


def _lines(view: runner.Overview) -> list[str]:
    lines = [f"store: {runner.printable(view.store)} ({runner.format_size(view.size)})", ""]
    queues = [
        [
            text.queue_label(queue),
            *(getattr(queue.stats, count) for count in _COUNTS),
            text.span(queue.stats.oldest_pending_at and view.now - queue.stats.oldest_pending_at),
        ]
        for queue in view.queues
    ]
    lines += text.table(["queue", *_COUNTS, "oldest"], queues) if queues else ["no jobs"]
    if view.batches:
        batches = [
            [
                b.name,
                f"{b.task} (and {b.children:,} children)" if b.children else b.task,
                b.stats.total,
                b.stats.done,
                b.stats.failed,
                b.stats.active,
                text.span(b.ms_left),
            ]
            for b in view.batches
        ]
        lines += ["", *text.table(["batch", "task", "jobs", "done", "failed", "to go", "time left"], batches)]
        if view.batch_count > len(batches):
            lines.append(f"and {view.batch_count - len(batches):,} more")
    workers = [
        [
            w.id,
            f"{len(w.running)}/{w.size}",
            text.span(view.now - w.started_at),
            text.clip(", ".join(w.tasks), 60),
        ]
        for w in view.workers
    ]
    lines += [
        "",
        *(text.table(["worker", "busy", "up", "tasks"], workers) if workers else ["no worker is running"]),
    ]
    clashes = [
        runner.printable(
            f"live workers have the task {task} from {' and '.join(files)}; a push may run either"
        )
        for task, files in view.name_clashes.items()
    ]
    return lines + text.unserved(view) + clashes


@click.command()
@options.reporting
def health(db: str | None, as_json: bool) -> int:
    """Exit 0 if the store answers and a worker is alive, else 1 with the reason.

    \b
    Example:
      runner health || echo down
    """
    count = 0
    try:
        with options.existing(db) as jobs:
            count = len(jobs.reports.workers())
            reason = None if count else f"no worker is alive on {jobs.location}"
    except runner.StoreError as error:
        reason = str(error)
    if as_json:
        text.emit({"healthy": not reason, "workers": count, "reason": reason})
    elif reason:
        text.say(f"unhealthy: {reason}")
    else:
        text.out(f"healthy: {text.plural(count, 'worker')}")
    return int(bool(reason))
