"""What the owner of a pool can do with it, in the service's process or from a thin client."""

from typing import Protocol, TypedDict

from runner.model.claim_filter import Backlog
from runner.service.supplier import Supplier


class PoolStatus(TypedDict):
    size: int
    tasks: list[str]
    start: str
    notices: list[str]
    failures: int
    halted: bool


class PoolControl(Supplier, Protocol):
    """Safe from any thread."""

    def status(self) -> PoolStatus: ...
    def backlog(self) -> Backlog: ...
    def reload(self) -> None: ...
    def stop(self) -> None: ...
    def supersede(self) -> None:
        """Another pool has newer code. This one finishes the batches that are pinned to it, and ends."""
