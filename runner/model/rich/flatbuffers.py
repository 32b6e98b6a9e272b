"""Reads the FlatBuffers tables that describe an Arrow stream. A field is known by its position."""

from __future__ import annotations

import struct
from typing import Any


class Table:
    def __init__(self, data: memoryview, pointer: int = 0) -> None:
        self._data = data
        self._at = self._follow(pointer)
        self._layout = self._at - self._read("i", self._at)

    def number(self, field: int, code: str, default: int = 0) -> int:
        return self._read(code, at) if (at := self._find(field)) else default

    def table(self, field: int) -> Table | None:
        return Table(self._data, at) if (at := self._find(field)) else None

    def text(self, field: int) -> str:
        start, length = self._vector(field)
        return str(self._data[start : start + length], "utf-8", "replace")

    def tables(self, field: int) -> list[Table]:
        start, length = self._vector(field)
        return [Table(self._data, start + 4 * n) for n in range(length)]

    def structs(self, field: int, codes: str) -> list[tuple[Any, ...]]:
        (start, length), form = self._vector(field), struct.Struct("<" + codes)
        return list(form.iter_unpack(self._data[start : start + length * form.size]))

    def _vector(self, field: int) -> tuple[int, int]:
        if not (at := self._find(field)):
            return 0, 0
        start = self._follow(at)
        return start + 4, self._read("I", start)

    def _find(self, field: int) -> int:
        """0 for a field that was left out."""
        entry = 4 + 2 * field
        offset = self._read("H", self._layout + entry) if entry < self._read("H", self._layout) else 0
        return offset and self._at + offset

    def _follow(self, pointer: int) -> int:
        return pointer + self._read("I", pointer)

    def _read(self, code: str, at: int) -> int:
        return int(struct.unpack_from("<" + code, self._data, at)[0])
