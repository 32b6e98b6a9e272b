"""What a handler gets from outside: its globals and its closure, which every job of its task shares."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from types import CellType, FunctionType
from typing import Any


class Surroundings:
    def __init__(self, handler: Callable[..., Any]) -> None:
        self._handler = handler

    def name_of(self, value: object) -> str | None:
        """The variable that holds this very object, if one does."""
        return self._names.get(id(value))

    def is_output(self, function: FunctionType, name: str, cell: CellType) -> bool:
        """Whether a closure's variable is a shared one that it writes to, as it might to a global."""
        if id(cell) not in self._cells:
            return False
        from runner.execution.fingerprint.bytecode import (
            mutated_names,  # only handlers made by a function come here
        )

        return name in mutated_names(function.__code__)

    @cached_property
    def _cells(self) -> dict[int, tuple[str, Any]]:
        found: dict[int, tuple[str, Any]] = {}
        functions = [self._handler]
        for function in functions:
            if isinstance(function, FunctionType):
                for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
                    try:
                        if id(cell) not in found:
                            found[id(cell)] = name, cell.cell_contents
                            functions.append(cell.cell_contents)
                    except ValueError:  # not yet assigned
                        pass
        return found

    @cached_property
    def _names(self) -> dict[int, str]:
        handler = self._handler
        while hasattr(handler, "__wrapped__"):
            handler = handler.__wrapped__
        variables = [*getattr(handler, "__globals__", {}).items(), *self._cells.values()]
        return {id(value): name for name, value in reversed(variables)}
