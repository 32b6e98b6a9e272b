"""The outcome of a pool's call that never returned."""

from __future__ import annotations

import re

from runner.execution import tracebacks
from runner.model import options, outcomes
from runner.model.units import format_duration, format_size
from runner.service.runs import Run
from runner_pool.slot_handle import Ending

_FRAME = re.compile(r'  File "(.*)", line (\d+)')


def outcome_of(run: Run, ending: Ending) -> outcomes.Outcome:
    if run.refund_attempt or ending.cause == "stale_kill":
        return outcomes.Released()
    limits = options.settings(run.job["settings"])
    # faulthandler lists every thread, each from the inside out.
    stack = "".join(line for line in ending.stack.splitlines(keepends=True) if not _is_noise(line))
    current = stack.partition("Current thread")[2] or stack
    site = tracebacks.site_of([(name, int(line)) for name, line in _FRAME.findall(current)])
    if ending.cause == "timeout":
        return outcomes.timed_out(format_duration(limits["timeout_ms"] or 0), stack, site)
    if ending.cause == "memory":
        peak, limit = format_size(ending.peak_memory or 0), format_size(limits["memory"])
        return outcomes.failed(
            "memory", "MemoryLimit", f"the job reached a peak of {peak}, past its limit of {limit}"
        )
    return outcomes.failed(
        "crash", "Crash", f"the job's process {ending.how}", stack.strip(), site, outcomes.AT_ONCE
    )


def _is_noise(line: str) -> bool:
    frame = _FRAME.match(line)
    return tracebacks.is_ours(frame[1]) if frame else line.startswith("Extension modules:")
