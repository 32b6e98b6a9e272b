"""The canonical form of a rich value. It needs no library, and is the same from text or bytes."""

import json
from hashlib import sha256
from typing import Any

from runner.model.rich.tree import MARK, Node, fold


def canonical(encoded: str | bytes) -> str:
    return MARK + _dump(fold(encoded, _ordered))


def _ordered(node: Node) -> Node:
    match node["$"]:
        case "set" | "frozenset":
            node["items"].sort(key=_dump)
        case "dict":
            pairs = sorted(
                zip(map(_dump, node["keys"]), node["items"], strict=True), key=lambda pair: pair[0]
            )
            node["keys"], node["items"] = [key for key, _ in pairs], [item for _, item in pairs]
        case "cells":
            node.pop("storage", None)  # of strings: it depends on what is installed
        case "polars" | "arrow":
            from runner.model.rich import ipc

            node["stream"] = ipc.fingerprint(node["stream"])
    return node


def _hash(blob: memoryview) -> Any:
    return sha256(blob).hexdigest()


_dump = json.JSONEncoder(sort_keys=True, default=_hash).encode
