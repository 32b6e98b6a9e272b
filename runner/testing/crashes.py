"""The crash test: two clean runs, then one real SIGKILL and one real recovery for each kill point."""

from __future__ import annotations

import linecache
import os
import queue
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from runner.api.progress import Progress
from runner.child import probe
from runner.model import units, values
from runner.testing.report import CrashReport, CrashTestFailed, Failure, TrialResult
from runner.testing.rig import Rig, Subject
from runner_pool.cpus import usable_cpus
from runner_pool.scratch import Scratch

_CLEAN_LIMIT = 60.0
# A trial runs the handler nearly twice. Far beyond that, it has hung.
_HANG_FACTOR, _HANG_FLOOR = 10, 3.0


def crash_test(
    entry: str | os.PathLike[str],
    input: Any = None,
    *,
    observe: Callable[[Path], Any],
    setup: Callable[[Path], object] | None = None,
    signals: Sequence[tuple[str, Any]] = (),
    at: str | None = None,
    timeout: units.Duration | None = None,
    size: int | None = None,
    progress: bool = False,
) -> CrashReport:
    """Raises `CrashTestFailed` if any kill changes the job's status, its result or what `observe` returns.

    Each trial runs in an empty folder, which `setup` gets before and `observe` after. Effects outside
    that folder happen for real, on every trial.
    """
    values.check_value(input, "input")
    limit = None if timeout is None else units.duration_ms(timeout, "timeout", positive=True) / 1000
    size = usable_cpus() if size is None else units.count(size, "size")
    subject = Subject(os.fspath(entry), input, observe, setup, signals, datetime.now(UTC), threading.Lock())
    with ExitStack() as stack:
        stack.callback((space := Scratch()).close)
        threads = stack.enter_context(ThreadPoolExecutor(size))
        idle: queue.SimpleQueue[Rig] = queue.SimpleQueue()
        for number in range(size):
            stack.callback((rig := Rig(subject, Path(space.path, f"{number:03}").resolve())).close)
            idle.put(rig)

        def trial(target: list[Any] | None, limit: float) -> tuple[TrialResult, dict[str, Any], float]:
            rig = idle.get()
            try:
                return rig.run(target, limit)
            finally:
                idle.put(rig)

        # One after the other: the first says whether there is anything to repeat.
        clean, plan, took = trial(None, limit or _CLEAN_LIMIT)
        report = CrashReport(clean)
        if clean.status != "done":
            report.problem = f"the handler does not succeed even without a crash: {clean}"
        elif changes := clean.changes(trial(None, limit or _CLEAN_LIMIT)[0], "first run", "second run"):
            report.problem = "\n".join(["the handler is not deterministic: two clean runs differ", *changes])
        else:
            targets = _targets(plan["points"], at)
            report.sampled_out = sum(count - len(kept) for count, kept in plan["points"].values())
            limit = limit or max(_HANG_FLOOR, _HANG_FACTOR * took)
            with Progress("kill points", enabled=progress) as bar:
                trials = threads.map(lambda target: trial(target, limit), targets)
                for done, ((point, number), (outcome, after, _)) in enumerate(
                    zip(targets, trials, strict=True), 1
                ):
                    report.tried += after["killed"]
                    report.not_reached += not after["killed"]
                    if after["killed"] and (
                        changes := clean.changes(outcome, "clean run", "killed and retried")
                    ):
                        report.failures.append(
                            Failure(*_describe(point, number, plan["points"][point][0]), changes)
                        )
                    bar.update(done, len(targets), len(report.failures))
    if not report.passed:
        raise CrashTestFailed(report)
    return report


def _targets(points: dict[str, Any], at: str | None) -> list[list[Any]]:
    """[point, pass] in the order in which the clean run came to them."""
    passes = sorted((order, point, number) for point, (_, kept) in points.items() for number, order in kept)
    targets = [
        [point, n]
        for _, point, n in passes
        if at in (None, _describe(point, 1, 1)[0]) or point.endswith(f"/{at}")
    ]
    if not targets:
        raise ValueError(f"the clean run passed no kill point at {at}")
    return targets


def _describe(point: str, number: int, count: int) -> tuple[str, str]:
    """The point as `at` names it, and in words."""
    kind, _, what = point.partition(" ")
    which = f"  (pass {number:,} of {count:,})" if count > 1 else ""
    if point == probe.RETURNED:
        return point, f"after the handler returned, before its outcome was stored{which}"
    if kind != "line":
        return f"{kind}:{what}", f"{kind} the checkpoint {what!r} was stored{which}"
    path, _, line = what.rpartition(":")
    linecache.checkcache(path)
    at, source = f"{os.path.basename(path)}:{line}", linecache.getline(path, int(line)).strip()
    if source.startswith(("with ", "async with ")) and number % 2 == 0:
        which = "  (on leaving the block)"
    return at, f"after {at}  {source}{which}"
