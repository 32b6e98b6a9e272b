"""Makes a rich value again. A library is imported only for a node that needs it."""

from typing import Any

from runner.model.errors import InvalidValue
from runner.model.rich import scalars
from runner.model.rich.tree import Node, fold

_COLLECTIONS = {"tuple": tuple, "set": set, "frozenset": frozenset}


def decode(encoded: str | bytes) -> Any:
    try:
        return fold(encoded, _build)
    except ModuleNotFoundError as error:
        message = f"the value needs {error.name}, which cannot be imported here"
        raise ModuleNotFoundError(message, name=error.name) from error


def _build(node: Node) -> Any:
    match kind := node["$"]:
        case "dict":
            return dict(zip(node["keys"], node["items"], strict=True))
        case "tuple" | "set" | "frozenset":
            return _COLLECTIONS[kind](node["items"])
        case "bytes":
            return bytes(node["data"])
        case "bytearray":
            return bytearray(node["data"])
        case "array" | "masked_array" | "array_scalar":
            from runner.model.rich import arrays

            return arrays.read(node)
        case "frame" | "series" | "index" | "cells" | "cell" | "missing":
            from runner.model.rich import frames

            return frames.read(node)
        case "polars" | "arrow":
            from runner.model.rich import arrow

            return arrow.read(node)
    if kind not in scalars.KINDS:
        raise InvalidValue(f"the value holds a {kind!r}, which only a later version of runner can read")
    return scalars.read(node)
