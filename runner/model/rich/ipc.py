"""Reads an Arrow IPC stream as plain values, so that commands need neither pyarrow nor polars.

The positions of fields and the order of types are those of Arrow's Schema.fbs and Message.fbs.
"""

from __future__ import annotations

import struct
from collections.abc import Iterator
from decimal import Decimal
from hashlib import sha256
from itertools import pairwise
from typing import Any, NamedTuple

from runner.model.rich import elements
from runner.model.rich.elements import base64, numbers
from runner.model.rich.flatbuffers import Table

_TYPES = (
    *("", "Null", "Int", "Float", "Binary", "Utf8", "Bool", "Decimal", "Date", "Time", "Timestamp"),
    *("Interval", "List", "Struct", "Union", "FixedBinary", "FixedList", "Map", "Duration", "LargeBinary"),
    *("LargeUtf8", "LargeList", "RunEnds", "BinaryView", "Utf8View", "ListView", "LargeListView"),
)
_UNITS = ("s", "ms", "us", "ns")
_SCHEMA, _DICTIONARY = 1, 2


class _Field(NamedTuple):
    name: str
    type: str
    options: tuple[Any, ...]
    children: list[_Field]
    dictionary: tuple[int, tuple[Any, ...], int] | None  # its id, the type of its codes, and if it is ordered
    metadata: list[tuple[str, str]]


def columns(stream: memoryview) -> list[tuple[str, list[Any]]]:
    return [(field.name, [cell for part in parts for cell in part]) for field, parts in _read(stream, False)]


def fingerprint(stream: memoryview) -> str:
    """Of the types and the values. The bytes also depend on chunks, slices and what lies under a null."""
    whole = sha256()
    for field, parts in _read(stream, True):
        whole.update(ascii(field).encode())
        if all(isinstance(part, memoryview) for part in parts):
            whole.update(sha256(b"".join(parts)).digest())
        else:
            lists = (
                _unpacked(part, *field.options) if isinstance(part, memoryview) else part for part in parts
            )
            whole.update(ascii([cell for each in lists for cell in each]).encode())
    return whole.hexdigest()


def _unpacked(data: memoryview, kind: str, width: int) -> list[Any]:
    return numbers(data, kind, width, len(data) // width)


def _read(stream: memoryview, raw: bool) -> list[tuple[_Field, list[Any]]]:
    """Each column's parts, one for a batch. With `raw`, numbers without nulls stay as their bytes."""
    found: list[tuple[_Field, list[Any]]] = []
    dictionaries: dict[int, list[Any]] = {}
    for kind, header, body in _messages(stream):
        if kind == _SCHEMA:
            found = [(_field(each), []) for each in header.tables(1)]
        elif kind == _DICTIONARY:
            id, data = header.number(0, "q"), header.table(1)
            assert data
            owner = next(_owners([field for field, _ in found], id))
            earlier = dictionaries[id] if header.number(2, "?") else []
            dictionaries[id] = earlier + _Batch(data, body, dictionaries).cells(
                owner._replace(dictionary=None)
            )
        else:
            batch = _Batch(header, body, dictionaries)
            for field, parts in found:
                parts.append(batch.cells(field, raw))
    return found


def _messages(stream: memoryview) -> Iterator[tuple[int, Table, memoryview]]:
    while stream and (size := struct.unpack_from("<i", stream, 4)[0]):
        message, stream = Table(stream[8 : 8 + size]), stream[8 + size :]
        header, length = message.table(2), message.number(3, "q")
        assert header
        yield message.number(1, "B"), header, stream[:length]
        stream = stream[length:]


def _owners(fields: list[_Field], id: int) -> Iterator[_Field]:
    for field in fields:
        if field.dictionary and field.dictionary[0] == id:
            yield field
        yield from _owners(field.children, id)


def _field(table: Table) -> _Field:
    type, dictionary = _TYPES[table.number(2, "B")], None
    if encoding := table.table(4):
        dictionary = encoding.number(0, "q"), _options("Int", encoding.table(1)), encoding.number(2, "?")
    children = [_field(each) for each in table.tables(5)]
    metadata = sorted((each.text(0), each.text(1)) for each in table.tables(6))
    return _Field(table.text(0), type, _options(type, table.table(3)), children, dictionary, metadata)


def _options(type: str, table: Table | None) -> tuple[Any, ...]:
    """For a type that is one number, they start with its kind and its width."""
    if table is None:
        return ()
    match type:
        case "Int":
            return "i" if table.number(1, "?") else "u", table.number(0, "i") // 8
        case "Float":
            return "f", 2 << table.number(0, "h")
        case "Decimal":
            return "i", table.number(2, "i", 128) // 8, table.number(1, "i"), table.number(0, "i")
        case "Date":
            return "i", 8 if table.number(0, "h", 1) else 4
        case "Time":
            return "i", table.number(1, "i", 32) // 8, _UNITS[table.number(0, "h", 1)]
        case "Timestamp":
            return "i", 8, _UNITS[table.number(0, "h")], table.text(1)
        case "Duration":
            return "i", 8, _UNITS[table.number(0, "h", 1)]
        case "Interval":
            return (("<i", "<ii", "<iiq")[table.number(0, "h")],)
        case "FixedBinary" | "FixedList":
            return (table.number(0, "i"),)
        case "Union":
            return table.number(0, "h"), [code for (code,) in table.structs(1, "i")]
    return ()


class _Batch:
    """Its arrays and their buffers come in the order of a walk through the fields."""

    def __init__(self, header: Table, body: memoryview, dictionaries: dict[int, list[Any]]) -> None:
        self._arrays = iter(header.structs(1, "qq"))
        self._buffers = (body[start : start + length] for start, length in header.structs(2, "qq"))
        self._view_buffers = iter(header.structs(4, "q"))
        self._dictionaries = dictionaries

    def cells(self, field: _Field, raw: bool = False) -> Any:
        count, nulls = next(self._arrays)
        if not field.dictionary and field.type in ("Null", "Union", "RunEnds"):
            return self._without_validity(field, count)
        validity = next(self._buffers)
        if raw and not (nulls or field.dictionary) and field.type in ("Int", "Float"):
            return next(self._buffers)[: count * field.options[1]]
        valid = _bits(validity, count) if nulls else [True] * count
        if field.dictionary:
            id, (kind, width), _ = field.dictionary
            codes = self._numbers(kind, width, count)
            return [self._dictionaries[id][n] if ok else None for n, ok in zip(codes, valid, strict=True)]
        cells = self._nested(field, count) if field.children else self._flat(field, valid)
        return [cell if ok else None for cell, ok in zip(cells, valid, strict=True)] if nulls else cells

    def _numbers(self, kind: str, width: int, count: int) -> list[Any]:
        data = next(self._buffers)
        return numbers(data, kind, width, count) if data else []

    def _spans(self, field: _Field, count: int) -> list[tuple[int, int]]:
        width = 8 if field.type.startswith("Large") else 4
        if field.type.endswith("View"):
            starts, sizes = self._numbers("i", width, count), self._numbers("i", width, count)
            return [(start, start + size) for start, size in zip(starts, sizes, strict=True)]
        return list(pairwise(self._numbers("i", width, count + 1)))

    def _without_validity(self, field: _Field, count: int) -> list[Any]:
        if field.type == "Null":
            return [None] * count
        if field.type == "RunEnds":
            ends, values = map(self.cells, field.children)
            runs = zip(pairwise([0, *ends]), values, strict=False)
            return [value for (start, end), value in runs for _ in range(start, min(end, count))]
        is_dense, codes = field.options
        chosen = self._numbers("i", 1, count)
        places = self._numbers("i", 4, count) if is_dense else range(count)
        children = dict(
            zip(codes or range(len(field.children)), map(self.cells, field.children), strict=True)
        )
        return [children[code][place] for code, place in zip(chosen, places, strict=True)]

    def _nested(self, field: _Field, count: int) -> list[Any]:
        if field.type == "Struct":
            children = [(child.name, self.cells(child)) for child in field.children]
            return elements.rows(children, count)
        if field.type == "FixedList":
            spans = [(n * field.options[0], (n + 1) * field.options[0]) for n in range(count)]
        else:
            spans = self._spans(field, count)
        items = self.cells(field.children[0])
        return [items[start:end] for start, end in spans]

    def _flat(self, field: _Field, valid: list[bool]) -> list[Any]:
        type, options, count = field.type, field.options, len(valid)
        if type == "Struct":
            return [{} for _ in valid]
        if type == "Bool":
            return _bits(next(self._buffers), count)
        if type == "Interval":
            data = next(self._buffers)[: count * struct.calcsize(options[0])]
            return list(map(list, struct.iter_unpack(options[0], data)))
        if "Utf8" in type:
            return [str(each, "utf-8", "replace") for each in self._strings(field, valid)]
        if "Binary" in type:
            return list(map(base64, self._strings(field, valid)))
        found = self._numbers(options[0], options[1], count)
        match type:
            case "Decimal":
                return [str(Decimal(f"{n}e{-options[2]}")) for n in found]
            case "Date":
                return [elements.instant(n // 86_400_000 if options[1] == 8 else n, "D") for n in found]
            case "Time":
                return [elements.time_of_day(n, options[2]) for n in found]
            case "Timestamp":
                return [elements.instant(n, options[2]) + ("Z" if options[3] else "") for n in found]
            case "Duration":
                return [elements.duration(n, options[2]) for n in found]
        return found

    def _strings(self, field: _Field, valid: list[bool]) -> list[Any]:
        if field.type == "FixedBinary":
            return elements.pieces(next(self._buffers), field.options[0], len(valid))
        if not field.type.endswith("View"):
            spans, data = self._spans(field, len(valid)), next(self._buffers)
            return [data[start:end] for start, end in spans]
        views = elements.pieces(next(self._buffers), 16, len(valid))
        buffers = [next(self._buffers) for _ in range(next(self._view_buffers)[0])]

        def viewed(view: bytes) -> Any:
            size, _, buffer, start = struct.unpack("<iiii", view)
            return view[4 : 4 + size] if size <= 12 else buffers[buffer][start : start + size]

        return [viewed(view) if ok else b"" for view, ok in zip(views, valid, strict=True)]


def _bits(data: memoryview, count: int) -> list[bool]:
    return [bool(data[n >> 3] >> (n & 7) & 1) for n in range(count)]
