"""What a supervisor sends to the processes of a pool."""

from __future__ import annotations

from typing import TYPE_CHECKING, TypeAlias, TypedDict

if TYPE_CHECKING:
    from runner.execution.entries import Entry
    from runner.model.rows import JobRow
    from runner.model.values import Encoded


class LoadRequest(TypedDict):
    entries: list[Entry]
    shipped: bytes | None
    path: list[str]  # goes before the interpreter's own import path
    inherited_path: list[str]  # goes after it
    data: str


# The lease, the task's name, the input, whether the job is in a batch, and its row if the task sees it.
RunRequest: TypeAlias = "tuple[tuple[int, str, int] | None, str, Encoded, bool, JobRow | None]"
