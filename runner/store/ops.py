"""Marks the transitions and queries that a handle can run, in its own process or the supervisor's."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, Protocol, TypeVar

if TYPE_CHECKING:
    from runner.store.tx import Row, Tx

P = ParamSpec("P")
R = TypeVar("R")
F = TypeVar("F", bound=Callable[..., Any])

# A job's id, its worker and the number of its run.
Lease = tuple[int, str, int]
# Called after each commit with its hints for workers and the ids of the jobs that it changed, if known.
Listener = Callable[[str, list[int] | None], None]

READ, WRITE, SYNC = range(3)
# Hints: a job is ready; a timer or schedule has changed; a running job was cancelled.
WORK, TIMERS, CANCELS = "w", "t", "c"


class Store(Protocol):
    listeners: list[Listener]

    def run(self, op: Callable[Concatenate[Tx, P], R], /, *args: P.args, **kwargs: P.kwargs) -> R: ...
    def push(self, job: Row) -> Row: ...


def _marker(mode: int) -> Callable[[F], F]:
    def mark(function: F) -> F:
        function.mode = mode  # type: ignore[attr-defined]
        return function

    return mark


reads = _marker(READ)
# A power cut may undo it, which costs at most a repeated run.
writes = _marker(WRITE)
# It is on disk when the call returns.
syncs = _marker(SYNC)
