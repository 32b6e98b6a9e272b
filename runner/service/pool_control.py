"""What the owner of a pool can do with it, in the service's process or from a thin client."""

from typing import Protocol, TypedDict

from runner.model.claim_filter import Backlog


class PoolStatus(TypedDict):
    size: int
    tasks: list[str]
    start: str
    failures: int
    halted: bool


class PoolControl(Protocol):
    """Safe from any thread."""

    def status(self) -> PoolStatus: ...
    def backlog(self) -> Backlog: ...
    def reload(self) -> None: ...
    def stop(self) -> None: ...
