"""The user's code, as an import ran it: which lines ran, and which left a thread or a descriptor."""

import os
import re
import sys
from collections.abc import Iterable, Iterator
from types import CodeType, FrameType, FunctionType
from typing import Any, NamedTuple

from runner_pool import origins, procs

# Tracing slows the code that it sees, so it stops after this many calls and lines.
_MOST_EVENTS = 400_000
_LOOKS_PER_LINE = 2


class Line(NamedTuple):
    path: str
    number: int
    text: str

    def __str__(self) -> str:
        return f"{os.path.basename(self.path)}:{self.number} (`{self.text.strip()[:100]}`)"


class UsersCode:
    def __init__(self) -> None:
        self._ran: set[CodeType] = set()
        self._defined: set[CodeType] = set()
        self._events_left = _MOST_EVENTS if procs.LINUX and sys.gettrace() is None else 0
        self._files: dict[str, list[str]] = {}
        self._is_users: dict[str, bool] = {}
        self._looks: dict[tuple[str, int], int] = {}
        self._current: tuple[str, int] | None = None
        self._first_seen: dict[tuple[str, int], tuple[str, int] | None] = {}

    def trace(self) -> None:
        if self._events_left > 0 and sys.gettrace() is None:
            sys.settrace(self._on_call)

    def pause(self) -> None:
        if sys.gettrace() == self._on_call:
            sys.settrace(None)

    def finish(self, objects: list[Any]) -> None:
        for each in objects:
            if type(each) is FunctionType and self._is_users_file(each.__code__.co_filename):
                self._defined.update(_with_nested(each.__code__))
        self._look()

    def place_of(self, kind: str, number: int) -> str | None:
        """The line that made a "thread" or an "fd"."""
        if not (found := self._first_seen.get((kind, number))):
            return None
        line = next(self._lines([found]), None)
        is_sure = self._events_left > 0 or found != self._current
        return line and (str(line) if is_sure else f"{line}, or a later line,")

    def ran(self, pattern: str) -> list[Line]:
        """The matching lines of the code that the import ran. With no whole trace, any may have run."""
        lines = self._lines(_places(self._ran)) if self._events_left > 0 else self._all_lines()
        return _matching(pattern, lines)

    def in_functions(self, pattern: str) -> list[Line]:
        return _matching(pattern, self._lines(_places(self._defined)))

    def anywhere(self, pattern: str) -> list[Line]:
        return _matching(pattern, self._all_lines())

    def _all_lines(self) -> Iterator[Line]:
        paths = {each["__file__"] for each in origins.users_namespaces()}
        for path in sorted(paths | {code.co_filename for code in self._defined}):
            yield from (Line(path, *each) for each in enumerate(self._read(path), 1))

    def _lines(self, places: Iterable[tuple[str, int]]) -> Iterator[Line]:
        for path, number in places:
            if 0 < number <= len(lines := self._read(path)):
                yield Line(path, number, lines[number - 1])

    def _read(self, path: str) -> list[str]:
        if path not in self._files:
            source = b"" if path.endswith((".so", ".pyc")) else procs.read(path)
            self._files[path] = [line.decode(errors="replace") for line in source.splitlines()]
        return self._files[path]

    def _is_users_file(self, path: str) -> bool:
        if path not in self._is_users:
            self._is_users[path] = origins.is_users(path)
        return self._is_users[path]

    def _on_call(self, frame: FrameType, event: str, _: object) -> Any:
        self._events_left -= 1
        code = frame.f_code
        if self._events_left <= 0:
            self.pause()
        elif self._is_users_file(code.co_filename):
            self._ran.add(code)
            if code.co_name == "<module>":
                return self._on_line
        return None

    def _on_line(self, frame: FrameType, event: str, _: object) -> Any:
        self._events_left -= 1
        place = frame.f_code.co_filename, frame.f_lineno
        self._looks[place] = self._looks.get(place, 0) + 1
        if self._events_left <= 0:
            self.pause()
        elif self._looks[place] <= _LOOKS_PER_LINE:
            self._look()
            self._current = place
        return self._on_line

    def _look(self) -> None:
        if procs.LINUX:
            now = [("fd", fd) for fd in procs.open_fds()] + [("thread", tid) for tid in procs.threads()]
            self._first_seen = {each: self._first_seen.get(each, self._current) for each in now}


def _with_nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _with_nested(constant)


def _places(codes: Iterable[CodeType]) -> list[tuple[str, int]]:
    return sorted({(code.co_filename, line) for code in codes for *_, line in code.co_lines() if line})


def _matching(pattern: str, lines: Iterable[Line]) -> list[Line]:
    search = re.compile(pattern).search
    return [line for line in lines if search(line.text) and not line.text.lstrip().startswith("#")]
