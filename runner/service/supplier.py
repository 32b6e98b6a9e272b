"""An executor as the caller of `map` sees it, when that caller supplies the code."""

from typing import Protocol, TypedDict


class Supply(TypedDict):
    code: str  # the task's fingerprint
    cwd: str  # of its jobs


class PinRequest(TypedDict):
    batch: str
    task: str
    unnamed: bool
    replaces: bool  # the pins of this worker's other executors


class Supplier(Protocol):
    """Safe from any thread."""

    def supply(self, task: str, queue: str, batch: str) -> Supply | None:
        """None unless it would run such jobs."""

    def pin(self, request: PinRequest, /) -> None: ...
    def unpin(self, batch: str) -> None: ...
    def begin(self, batch: str) -> None:
        """The batch has been checked, and may now run."""
