"""The loader of a crash test's pool: counts the kill points that a job passes, and dies at one.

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
import threading
from collections.abc import Callable
from dis import opmap
from types import FrameType
from typing import Any

from runner.child import loader
from runner.execution import tracebacks
from runner.execution.requests import LoadRequest, RunRequest
from runner.execution.state import Runtime
from runner.service.rpc import client, operations
from runner.store import ops
from runner.store.ops import Operation, P, R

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
            client.request(operations.refund_attempt)
            os.kill(self._pid, 9)

    def save(self) -> None:
        if os.getpid() == self._pid:
            with open(os.environ[PLAN], "w") as file:
                json.dump({**self.plan, "points": dict(self.plan["points"])}, file)

    def trace(self, frame: FrameType, event: str, _: Any) -> Any:
        filename = frame.f_code.co_filename
        if self.plan["killed"] or not (filename == self._entry or tracebacks.is_users(filename)):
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


class _ProbedStore(client.RemoteStore):
    """Has a kill point on each side of every checkpoint, which are an attempt's only synced writes."""

    def __init__(self, probe: _Probe) -> None:
        super().__init__()
        self._probe = probe

    def run(self, op: Operation[P, R], /, *args: P.args, **kwargs: P.kwargs) -> R:
        if op.mode != ops.SYNC:
            return super().run(op, *args, **kwargs)
        first: Any = args[0][0] if isinstance(args[0], list) else args[0]  # a call, or requests for waits
        name = first.get("call", first)["name"]
        self._probe.passed(f"before {name}")
        answer = super().run(op, *args, **kwargs)
        self._probe.passed(f"after {name}")
        return answer


class _ProbedHandler(loader.Handler):
    def __init__(self, request: LoadRequest) -> None:
        super().__init__(request)
        self._entry = request["entries"][0]["target"]
        self._probe: _Probe | None = None

    def runtime(self) -> Runtime:
        runtime = super().runtime()
        if self._probe:
            runtime.store = _ProbedStore(self._probe)
        return runtime

    def handle(self, request: RunRequest | None) -> tuple[Any, ...]:
        if request is None:
            return super().handle(request)
        probe = self._probe = _Probe(self._entry)
        threading.settrace(probe.trace)
        sys.settrace(probe.trace)
        try:
            reply = super().handle(request)
        finally:
            sys.settrace(None)
        probe.passed(RETURNED)
        probe.save()
        return reply


def load(request: LoadRequest) -> tuple[Callable[[], Any], Callable[[RunRequest | None], Any]]:
    handler = _ProbedHandler(request)
    return handler.describe, handler.handle
