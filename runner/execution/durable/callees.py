"""Which functions and classes a call was given. They only choose among calls with equal data.

A mark has two parts: their names, and what tells namesakes apart, such as two lambdas.
"""

from __future__ import annotations

from types import CodeType, FunctionType

from runner.execution.tracebacks import is_users
from runner.model.cpython import stable_hash


class Callees:
    def __init__(self, home: str | None) -> None:
        self._home = home  # the handler's module, which may be loaded under any name
        self.names: set[str] = set()
        self._details: set[str] = set()

    def add(self, function: FunctionType) -> None:
        self.names.add(function.__qualname__)
        code, module = function.__code__, str(function.__module__)
        if not is_users(code.co_filename) and code.co_filename != "<string>":
            self._details.add(module.partition(".")[0])  # a library may move its functions
        elif "<" in function.__qualname__:
            self._details.add(_body(code))
        elif module not in (self._home, "__main__"):
            self._details.add(module)

    def mark(self) -> str:
        return ".".join(stable_hash(ascii(sorted(each)).encode())[:8] for each in (self.names, self._details))


def have_same_names(mark: str | None, other: str) -> bool:
    return (mark or "").partition(".")[0] == other.partition(".")[0]


def _body(code: CodeType) -> str:
    return ascii([code.co_code, code.co_names, *map(_constant, code.co_consts)])


def _constant(value: object) -> str:
    if isinstance(value, CodeType):
        return _body(value)
    return ascii(sorted(map(ascii, value)) if isinstance(value, frozenset) else value)
