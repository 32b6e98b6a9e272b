"""Progress on stderr: a bar on a terminal, and an occasional plain line anywhere else."""

from __future__ import annotations

import sys
import time
from collections import deque
from typing import Any, Self

from runner.model.text import printable
from runner.model.units import format_duration

_LINE_EVERY = 10.0
_RATE_WINDOW = 30.0


class Progress:
    def __init__(self, label: str, *, enabled: bool = True) -> None:
        self._label, self._enabled = printable(label), enabled
        self._samples: deque[tuple[float, int]] = deque()
        self._bar: Any = None
        self._said_at, self._said, self._line = time.monotonic(), "", ""

    def __enter__(self) -> Self:
        if self._enabled and sys.stderr.isatty():
            from rich import console, progress, table

            self._bar = progress.Progress(
                progress.TextColumn("{task.description}", "bold", markup=False),
                progress.BarColumn(None),
                progress.TextColumn(
                    "{task.fields[line]}", markup=False, table_column=table.Column(no_wrap=True)
                ),
                console=console.Console(stderr=True),
                redirect_stdout=False,
                refresh_per_second=5,
            )
            self._bar.add_task(self._label[:24], total=None, line="")
            self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar:
            self._bar.stop()
        elif self._enabled and self._line != self._said:
            self._say()

    def update(self, finished: int, total: int, failed: int = 0) -> None:
        if not self._enabled:
            return
        now = time.monotonic()
        self._samples.append((now, finished))
        # The window stretches back to the last change, so that slow jobs have a rate too.
        while (
            len(self._samples) > 2
            and now - self._samples[1][0] > _RATE_WINDOW
            and self._samples[1][1] < finished - 9
        ):
            self._samples.popleft()
        if len(self._samples) > 2 and self._samples[-2][1] == self._samples[-3][1] == finished:
            del self._samples[-2]
        then, before = self._samples[0]
        parts = [f"{finished:,}/{total:,}"]
        if failed:
            parts.append(f"{failed:,} failed")
        if finished > before and now > then:
            rate = (finished - before) / (now - then)
            parts.append(
                f"{rate:,.0f}/s" if rate >= 10 else f"{rate:.1f}/s" if rate >= 0.1 else f"{rate * 3600:.0f}/h"
            )
            if finished < total:
                parts.append(f"{format_duration(max(1, round((total - finished) / rate)) * 1000)} left")
        self._line = ", ".join(parts)
        if self._bar:
            self._bar.update(self._bar.task_ids[0], completed=finished, total=total, line=self._line)
        elif now - self._said_at >= _LINE_EVERY:
            self._say()

    def _say(self) -> None:
        self._said_at, self._said = time.monotonic(), self._line
        print(f"{self._label}: {self._line}", file=sys.stderr, flush=True)
