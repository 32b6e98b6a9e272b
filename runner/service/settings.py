"""What a service and a pool are started with. All is checked, and plain, so a thin client can send it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from runner.model.options import Layer

if TYPE_CHECKING:
    from runner.execution.entries import Entry


@dataclass
class ServiceSettings:
    lease_ms: int
    poll_ms: int
    grace_ms: int
    defaults: Layer
    scheduler: bool
    retain_ms: int | None


@dataclass
class PoolSettings:
    entries: list[Entry]
    shipped: bytes | None
    size: int | None
    queues: list[str] | None
    reuse: int
    start: str | None
    defaults: Layer
    unknown: str
    cwd: str
    env: dict[str, str]
    path: list[str]
    inherited_path: list[str]
    data: str
    batch: str | None
    halt_after: int | None
    chaos: float
    seed: int | None
    for_map: bool
    replaces: bool = False  # another pool, whose tasks have these names
    loader: str = "runner.child.loader"
