"""The stored form of a rich value: a mark, a JSON tree, and after a newline its binary data, if any.

An object with the key "$" is a node, which stands for something else. A user's dict with that key is
itself written as a node. Binary data is in base64 where the whole is text.
"""

import json
from binascii import a2b_base64, b2a_base64
from collections.abc import Callable
from typing import Any, Protocol

MARK = "~"  # no JSON text starts with it

Node = dict[str, Any]


class Refusal(Exception):
    """A part of a value cannot arrive as sent. `place` grows as the walk unwinds."""

    place = ""


class Writer(Protocol):
    """What a library's form uses to write its parts."""

    def exact(self, value: Any, place: str = "") -> Any: ...

    def blob(self, data: Any) -> Node: ...

    def reserve(self, size: int) -> None: ...


def as_text(tree: str, blobs: list[memoryview]) -> str:
    data = b2a_base64(b"".join(blobs), newline=False).decode()
    return f"{MARK}{tree}\n{data}" if data else MARK + tree


def as_bytes(tree: str, blobs: list[memoryview]) -> bytes:
    return b"".join([f"{MARK}{tree}\n".encode(), *blobs])


def fold(encoded: str | bytes, build: Callable[[Node], Any]) -> Any:
    """Replaces each node, from the leaves up, with what `build` makes of it. A blob is a memoryview."""
    if isinstance(encoded, str):
        tree, _, rest = encoded.partition("\n")
        data = memoryview(a2b_base64(rest))
    else:
        end = encoded.index(b"\n")
        tree, data = encoded[:end].decode(), memoryview(encoded)[end + 1 :]

    def visit(node: Node) -> Any:
        if "$" not in node:
            return node
        return data[node["start"] : node["end"]] if node["$"] == "blob" else build(node)

    return json.loads(tree[1:], object_hook=visit)
