"""Operations: the transitions and queries that a handle can run, in its own process or the supervisor's.

Their arguments and results are plain values, so that a thin client can send and receive them.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Concatenate, Generic, ParamSpec, Protocol, TypeVar

if TYPE_CHECKING:
    from runner.model.rows import JobRow, NewJob
    from runner.store.tx import Tx

P = ParamSpec("P")
R = TypeVar("R")

# Called after each commit with its hints for workers and the ids of the jobs that it changed, if known.
Listener = Callable[[str, list[int] | None], None]

READ, WRITE, SYNC = range(3)
DECLARED: dict[str, Operation[..., Any]] = {}


class Operation(Generic[P, R]):
    def __init__(self, function: Callable[Concatenate[Tx, P], R], mode: int) -> None:
        self.function, self.mode = function, mode
        self.name = f"{function.__module__}.{function.__name__}"
        DECLARED[self.name] = self

    def __call__(self, tx: Tx, /, *args: P.args, **kwargs: P.kwargs) -> R:
        return self.function(tx, *args, **kwargs)


def reads(function: Callable[Concatenate[Tx, P], R]) -> Operation[P, R]:
    return Operation(function, READ)


def writes(function: Callable[Concatenate[Tx, P], R]) -> Operation[P, R]:
    """A power cut may undo it, which costs at most a repeated run."""
    return Operation(function, WRITE)


def syncs(function: Callable[Concatenate[Tx, P], R]) -> Operation[P, R]:
    """It is on disk when the call returns."""
    return Operation(function, SYNC)


class Store(Protocol):
    listeners: list[Listener]

    def run(self, op: Operation[P, R], /, *args: P.args, **kwargs: P.kwargs) -> R: ...
    def push(self, job: NewJob) -> JobRow: ...
