"""Matching the inputs of `ctx.map` with the children that earlier runs pushed under its name."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING

from runner.model import values

if TYPE_CHECKING:
    from runner.model.rows import JobRow, StepRow


def line_up(children: list[JobRow], inputs: list[values.Encoded]) -> list[int | None]:
    """For a map that its name alone identifies. Children whose inputs have gone fill the gaps in turn."""
    equal: dict[bytes, deque[int]] = {}
    for child in children:
        equal.setdefault(values.digest(child["input"]), deque()).append(child["id"])
    found = [ids.popleft() if (ids := equal.get(values.digest(each))) else None for each in inputs]
    spare = iter(sorted(id for ids in equal.values() for id in ids))
    return [*filter(None, (id or next(spare, None) for id in found)), *spare]


class Children:
    """Each input claims a child of the same task with an equal input. Equal inputs match in turn."""

    def __init__(self, on_all_claimed: Callable[[StepRow], None]) -> None:
        self._on_all_claimed = on_all_claimed
        self._equal: dict[tuple[str, bytes], deque[tuple[int, StepRow]]] = {}
        self._unclaimed: dict[int, int] = {}  # how many, by the occurrence of their map

    def add(self, step: StepRow, children: list[JobRow]) -> None:
        self._unclaimed[step["occurrence"]] = len(children)
        for child in children:
            key = child["task"], values.digest(child["input"])
            self._equal.setdefault(key, deque()).append((child["id"], step))

    def claim(self, task: str, input: values.Encoded) -> tuple[int, StepRow] | None:
        """The child's id, and the stored map that pushed it."""
        if not self._equal or not (equal := self._equal.get((task, values.digest(input)))):
            return None
        child, step = equal.popleft()
        self._unclaimed[step["occurrence"]] -= 1
        if not self._unclaimed[step["occurrence"]]:
            self._on_all_claimed(step)
        return child, step
