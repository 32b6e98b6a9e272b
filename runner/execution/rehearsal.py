"""Runs a durable step against no store, so that a template's forks inherit the interpreter's filled caches.

Code that first runs in a fork is rewritten there as it is specialised, which copies its pages.
"""

from __future__ import annotations

from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

from runner.execution.attempt import run_attempt
from runner.execution.state import AttemptState
from runner.model.outcomes import Done
from runner.model.tasks import Task

if TYPE_CHECKING:
    from runner.model.rows import JobRow

_ROW: JobRow = {"id": 0, "attempts": 1, "runs": 1, "created_at": 0, "folders": None, "code": ""}


def rehearse() -> None:
    runtime: Any = SimpleNamespace(store=SimpleNamespace(run=_nothing), data=None)
    outcome = run_attempt(_TASK, "null", AttemptState(_TASK, _ROW, runtime))
    assert isinstance(outcome, Done), outcome


def _handler(input: None, ctx: Any) -> None:
    ctx.step("step", _nothing, input, {"key": ["text", 1, 0.5]})


def _nothing(*arguments: Any) -> None:
    pass


_TASK = Task(_handler, durable=True)
