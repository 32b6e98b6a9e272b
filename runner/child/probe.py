"""The host of a crash test's pool: counts the kill points that a job passes, and dies at one.

It lives outside `runner.testing`, whose imports would change what the template holds. A plan file
carries the counts from one run of a trial to the next:

    target   [point, pass] at which to die, or null
    points   for each point: how often it was passed, and [pass, order] for the passes worth trying
    killed   whether the kill has happened
"""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Callable
from dis import opmap
from types import FrameType
from typing import Any

from runner.child import loader as hosting
from runner.execution.durable import Journal
from runner.model import outcomes
from runner.service.rpc import client

PLAN = "RUNNER_CRASH_PLAN"
RETURNED = "return"


class _Probe:
    def __init__(self, entry: str) -> None:
        self._entry, self._pid = entry, os.getpid()
        with open(os.environ[PLAN]) as file:
            self.plan = json.load(file)
        self._order = sum(count for count, _ in self.plan["points"].values())

    def passed(self, point: str) -> None:
        if os.getpid() != self._pid or self.plan["killed"]:
            return
        count, samples = self.plan["points"].get(point) or (0, [])
        count, self._order = count + 1, self._order + 1
        # Kept: the first two passes, the latest that is a power of two, and the last.
        if count > 4 and (count - 1) & (count - 2) == 0:
            samples[2:] = samples[-1:]
        self.plan["points"][point] = count, [*samples[:3], [count, self._order]]
        if self.plan["target"] == [point, count]:
            self.plan["killed"] = True
            self.save()
            client.request("expect_kill")
            os.kill(self._pid, 9)

    def save(self) -> None:
        if os.getpid() == self._pid:
            with open(os.environ[PLAN], "w") as file:
                json.dump({**self.plan, "points": dict(self.plan["points"])}, file)

    def trace(self, frame: FrameType, event: str, _: Any) -> Any:
        filename = frame.f_code.co_filename
        if self.plan["killed"] or not (filename == self._entry or outcomes.is_users(filename)):
            return None
        # A line has run once the next one starts, or its function returns. A resumed frame is in mid-line.
        line = frame.f_lineno if frame.f_trace else None

        def follow(frame: FrameType, event: str, _: Any) -> Any:
            nonlocal line
            suspends = event == "return" and frame.f_code.co_code[frame.f_lasti] in (
                opmap["YIELD_VALUE"],
                opmap["RESUME"],
            )
            if event in ("line", "return") and not suspends:
                if line:
                    self.passed(f"line {filename}:{line}")
                line = frame.f_lineno
            return follow

        return follow


def load(arguments: dict[str, Any]) -> tuple[dict[str, Any], Callable[[Any], outcomes.Outcome]]:
    descriptions, handle = hosting.load(arguments)
    run_op = Journal._run

    def probed(request: Any) -> outcomes.Outcome:
        import threading

        if request is None:
            return handle(request)
        probe = _Probe(arguments["entries"][0][0])

        def around_checkpoint(journal: Journal, op: Any, *args: Any) -> Any:
            if op.mode:
                probe.passed(f"before {args[0]['name']}")
            answer = run_op(journal, op, *args)
            if op.mode:
                probe.passed(f"after {args[0]['name']}")
            return answer

        Journal._run = around_checkpoint  # type: ignore[method-assign,assignment]
        threading.settrace(probe.trace)
        sys.settrace(probe.trace)
        try:
            outcome = handle(request)
        finally:
            sys.settrace(None)
        probe.passed(RETURNED)
        probe.save()
        return outcome

    return descriptions, probed
