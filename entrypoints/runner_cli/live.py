"""runner status --watch. Every cell is a `Text`, so rich reads no markup in it."""

from __future__ import annotations

import time
from collections.abc import Iterable, Sequence
from typing import Any, NoReturn

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

import runner
from runner_cli import text


def show(jobs: runner.Jobs) -> NoReturn:
    console = Console()
    with Live(console=console, screen=True, auto_refresh=False) as live:
        while True:
            try:
                live.update(_screen(jobs, max(2, (console.height - 14) // 3)), refresh=True)
            except runner.StoreUnavailable as error:
                live.update(Text(runner.printable(str(error)), "red"), refresh=True)
            time.sleep(1)


def _screen(jobs: runner.Jobs, room: int) -> RenderableType:
    view = jobs.reports.overview(batches=room)
    failures = [job for reason in runner.Reason for job in jobs.reports.listing(reason=reason, limit=room)]
    failures.sort(key=lambda job: job.updated_at, reverse=True)
    slots = sum(worker.size for worker in view.workers)
    title = f"{text.plural(len(view.workers), 'worker')}, {view.stats.running}/{slots} slots busy"
    parts: list[RenderableType] = [
        Text.assemble(
            (title, "bold"),
            f"  {runner.format_size(view.size)}  {runner.printable(view.store)}",
            no_wrap=True,
        ),
        *(Text(line, "yellow") for line in text.unserved(view)[:2]),
    ]
    parts += _table(
        ["queue", ">pending", ">scheduled", ">running", ">waiting", ">done", ">failed"],
        (
            [text.queue_label(q), s.pending, s.scheduled, s.running, s.waiting, s.done, s.failed]
            for q in view.queues[:room]
            for s in [q.stats]
        ),
    )
    parts += _table(
        ["batch", "", ">finished", ">failed", ">time left"],
        (
            [b.name, _bar(s.finished, s.total), f"{s.finished:,}/{s.total:,}", s.failed, text.span(b.ms_left)]
            for b in view.batches
            for s in [b.stats]
        ),
    )
    running: list[tuple[runner.WorkerSummary, runner.RunningJob | None]] = [
        (worker, job) for worker in view.workers for job in worker.running
    ]
    running += [(worker, None) for worker in view.workers if not worker.running]
    parts += _table(
        ["worker", ">job", "task", "progress", ">for"],
        (
            [
                f"{w.host}:{w.pid}",
                *([j.id, j.task, _progress(j), text.span(view.now - j.started_at)] if j else ["", "idle"]),
            ]
            for w, j in running[: room + 2]
        ),
    )
    if len(running) > room + 2:
        parts.append(Text(f"and {len(running) - room - 2} more", "dim"))
    parts += _table(
        ["recent failure", ">job", ">then", ">when"],
        (
            [
                str(j.error).partition("\n")[0][:200],
                j.id,
                j.status.replace("pending", "retry"),
                text.ago(j.updated_at),
            ]
            for j in failures[:room]
        ),
    )
    return Group(*parts)


def _bar(done: float, total: float) -> ProgressBar:
    return ProgressBar(total, done, width=20)


def _progress(job: runner.RunningJob) -> Any:
    done, total = (job.progress or {}).get("done"), (job.progress or {}).get("total")
    if done is None or not (total and 0 <= done <= total < float("inf")):
        return "" if done is None else str(done)
    cell = Table.grid(padding=(0, 1))
    cell.add_row(ProgressBar(total, done, width=12), Text(f"{done / total:.0%}"))
    return cell


def _table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> list[RenderableType]:
    """A heading that starts with > is set to the right. The first column takes the room that is left."""
    table = Table(box=None, expand=True, pad_edge=False, header_style="bold cyan")
    for index, name in enumerate(header):
        right = name.startswith(">")
        table.add_column(
            name.lstrip(">"),
            justify="right" if right else "left",
            no_wrap=True,
            ratio=1 if index == 0 else None,
            max_width=None if index == 0 else 24,
        )
    for row in rows:
        cells = (f"{cell:,}" if type(cell) is int else cell for cell in row)
        table.add_row(*(Text(runner.printable(cell)) if isinstance(cell, str) else cell for cell in cells))
    return [Text(), table] if table.row_count else []
