"""Walks a value into a tree, or finds the place that cannot be stored.

Keys, members of sets and cells of arrays are written exactly: there, a tuple or a date stays one.
"""

import sys
from collections.abc import Callable, Collection
from typing import Any

from runner.model.rich import scalars
from runner.model.rich.scalars import loaded
from runner.model.rich.tree import Node, Refusal

_SMALL = {float, bool, type(None)}


class Walk:
    """Raises OverflowError past `max_bytes`, and RecursionError past `max_depth`."""

    def __init__(self, convert: Callable[[Any], Any], max_bytes: int, max_depth: int) -> None:
        self._convert, self._room, self._levels = convert, max_bytes, max_depth
        self.blobs: list[memoryview] = []
        self.blob_bytes = 0
        self.is_rich = False
        self._marked: list[dict[str, Any]] = []  # users' dicts with the key "$"

    def written(self, value: Any) -> Any:
        tree = self.write(value)
        if self.is_rich:  # in plain JSON they need no escape
            for each in self._marked:
                node = {"$": "dict", "keys": list(each), "items": list(each.values())}
                each.clear()
                each.update(node)
        return tree

    def write(self, value: Any, exact: bool = False) -> Any:
        if isinstance(value, str):
            self._spend(len(value))
            return value
        if value is None or isinstance(value, float):
            return value
        if isinstance(value, int):
            digits = value.bit_length() > 64 and sys.get_int_max_str_digits()
            if digits and abs(value) >= 10**digits:
                raise Refusal(f"is an integer past Python's limit of {digits:,} digits")
            return value
        if isinstance(value, loaded("enum", "Enum")):
            return self.write(value.value, exact)
        if isinstance(value, dict):
            return self._dict(value, exact)
        if isinstance(value, list | tuple):
            items = self._items(value, exact, "[{}]".format)
            return self._node({"$": "tuple", "items": items}) if exact and isinstance(value, tuple) else items
        if isinstance(value, set | frozenset):
            items = self._members(value, "a member")
            return self._node({"$": "set" if isinstance(value, set) else "frozenset", "items": items})
        if node := self._form(value, exact):
            return self._node(node)
        return self.write(self._converted(value, exact), exact)

    def exact(self, value: Any, place: str = "") -> Any:
        try:
            return self.write(value, True)
        except Refusal as refusal:
            refusal.place = place + refusal.place
            raise

    def blob(self, data: Any) -> Node:
        view, start = memoryview(data), self.blob_bytes
        self._spend(view.nbytes)
        self.blobs.append(view)
        self.blob_bytes += view.nbytes
        return {"$": "blob", "start": start, "end": self.blob_bytes}

    def reserve(self, size: int) -> None:
        """Refuses, before it is copied, what cannot fit."""
        if size > self._room:
            raise OverflowError

    def _spend(self, size: int) -> None:
        self.reserve(size)
        self._room -= size

    def _node(self, node: Node) -> Node:
        self.is_rich = True
        return node

    def _items(self, items: Collection[Any], exact: bool, place: Callable[[int], str]) -> list[Any]:
        if not self._levels:
            raise RecursionError
        self._spend(len(items))
        if _SMALL.issuperset(map(type, items)):
            return list(items)
        written: list[Any] = []
        self._levels -= 1
        try:
            for item in items:
                written.append(self.write(item, exact))
        except Refusal as refusal:
            refusal.place = place(len(written)) + refusal.place
            raise
        self._levels += 1
        return written

    def _dict(self, value: dict[Any, Any], exact: bool) -> Any:
        keys = self._members(value, "a key")
        items = self._items(value.values(), exact, lambda n: f"[{repr(list(value)[n])[:60]}]")
        if not all(isinstance(key, str) for key in keys):
            return self._node({"$": "dict", "keys": keys, "items": items})
        written = dict(zip(keys, items, strict=True))
        if "$" in written:
            self._marked.append(written)
        return written

    def _members(self, members: Collection[Any], noun: str) -> list[Any]:
        try:
            written = self._items(members, True, lambda _: "")
        except Refusal as refusal:
            raise Refusal(f"has {noun} that {'holds what ' if refusal.place else ''}{refusal}") from None
        if not {str, int}.issuperset(map(type, members)):
            try:
                if len(set(map(_without_enums, members))) < len(members):
                    raise Refusal(f"has {noun} that is an enum whose value equals another")
            except TypeError:
                raise Refusal(f"has {noun} that would not be hashable on arrival") from None
        return written

    def _form(self, value: Any, exact: bool) -> Node | None:
        if isinstance(value, bytes | bytearray):
            return {"$": "bytes" if isinstance(value, bytes) else "bytearray", "data": self.blob(value)}
        libraries = {kind.__module__.partition(".")[0] for kind in type(value).__mro__}
        if "numpy" in libraries:
            from runner.model.rich import arrays

            return arrays.write(value, self, exact)
        if "pandas" in libraries:
            from runner.model.rich import frames

            return frames.write(value, self, exact)
        if "polars" in libraries or "pyarrow" in libraries:
            from runner.model.rich import arrow

            return arrow.write(value, self)
        return scalars.write(value, exact)

    def _converted(self, value: Any, exact: bool) -> Any:
        refusal = f"is of type {type(value).__name__}, which cannot be stored"
        if exact and not isinstance(value, loaded("numpy", "generic")):
            raise Refusal(f"{refusal} as a key, in a set or in a cell")
        try:
            return self._convert(value)
        except (TypeError, ValueError) as error:
            raise Refusal(f"{refusal}: {error}" if error.args else refusal) from None


def _without_enums(member: Any) -> Any:
    if isinstance(member, loaded("enum", "Enum")):
        return _without_enums(member.value)
    if isinstance(member, tuple | frozenset):
        return (tuple if isinstance(member, tuple) else frozenset)(map(_without_enums, member))
    if isinstance(member, dict | list | set):
        raise TypeError
    return member
