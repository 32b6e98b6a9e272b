"""The plain JSON view of a rich value. It needs none of the libraries that made the value."""

import json
import math
import re
from typing import Any

from runner.model.rich import elements
from runner.model.rich.tree import Node, fold

_DTYPE = re.compile(r"(.)(.)(\d+)(?:\[(\d*)(\w+)\])?")
_NOT_A_TIME = -(2**63)


class _Index(list[Any]):
    """Labels, with the columns that they add to a table's rows."""

    columns: list[tuple[str, list[Any]]]


def plain(encoded: str | bytes) -> Any:
    return fold(encoded, _view)


def _view(node: Node) -> Any:
    match node["$"]:
        case "dict":
            viewed = dict(zip(map(_name, node["keys"]), node["items"], strict=True))
            if len(viewed) == len(node["keys"]):
                return viewed
            return list(map(list, zip(node["keys"], node["items"], strict=True)))
        case "set" | "frozenset":
            try:
                return sorted(node["items"])
            except TypeError:
                return sorted(node["items"], key=json.dumps)
        case "tuple" | "complex":
            return node["items"]
        case "bytes" | "bytearray":
            return elements.base64(node["data"])
        case "timedelta":
            return elements.duration(node["micros"], "us")
        case "array":
            return _shaped(_elements(node), node["shape"])
        case "array_scalar":
            return node["array"]
        case "masked_array":
            return _masked(node["data"], node["mask"])
        case "frame":
            columns = list(zip(map(_name, node["labels"]), node["columns"], strict=True))
            return elements.rows(node["index"].columns + columns, len(node["index"]))
        case "series" if node["index"].columns:
            name = "value" if node["name"] is None else _name(node["name"])
            return elements.rows([*node["index"].columns, (name, node["cells"])], len(node["index"]))
        case "series":
            return node["cells"]
        case "index":
            return _index(node)
        case "cells":
            return _cells(node)
        case "cell":
            return node["cells"][0]
        case "missing":
            return None
        case "polars" | "arrow":
            from runner.model.rich import ipc

            found = ipc.columns(node["stream"])
            if node["class"] in ("Series", "Array", "ChunkedArray"):
                return found[0][1]
            return elements.rows(found, len(found[0][1]) if found else 0)
    return node.get("text", f"({node['$']})")


def _name(key: Any) -> str:
    return key if isinstance(key, str) else json.dumps(key, ensure_ascii=False)


def _elements(node: Node) -> list[Any]:
    count = math.prod(node["shape"])
    if "items" in node:
        return list(node["items"])
    if "digits" in node:
        return list(map(float, node["digits"]))
    if "fields" in node:
        fields = [_flattened(field, len(node["shape"])) for field in node["fields"]]
        return elements.rows(list(zip(node["names"], fields, strict=True)), count)
    parts = _DTYPE.fullmatch(node["dtype"])
    assert parts
    order, kind, width, data = parts[1].replace("|", "<"), parts[2], int(parts[3]), node["data"]
    if kind == "U":
        codec = "utf-32-le" if order == "<" else "utf-32-be"
        return [
            each.decode(codec, "surrogatepass").rstrip("\0")
            for each in elements.pieces(data, 4 * width, count)
        ]
    if kind in "SV":
        found = elements.pieces(data, width, count)
        return [elements.base64(each.rstrip(b"\0") if kind == "S" else each) for each in found]
    if kind == "c":
        return list(_shaped(elements.numbers(data, "f", width // 2, 2 * count, order), [count, 2]))
    if kind not in "Mm":
        return elements.numbers(data, kind, width, count, order)
    show, step, unit = elements.instant if kind == "M" else elements.duration, int(parts[4] or 1), parts[5]
    ticks = elements.numbers(data, "i", 8, count, order)
    return [None if n == _NOT_A_TIME else show(n * step, unit) if unit else n for n in ticks]


def _shaped(flat: list[Any], shape: list[int]) -> Any:
    for axis in range(len(shape) - 1, 0, -1):
        flat = [flat[n * shape[axis] : (n + 1) * shape[axis]] for n in range(math.prod(shape[:axis]))]
    return flat if shape else flat[0]


def _flattened(nested: Any, axes: int) -> list[Any]:
    flat = [nested]
    for _ in range(axes):
        flat = [item for each in flat for item in each]
    return flat


def _masked(data: Any, mask: Any) -> Any:
    if isinstance(mask, list):
        return list(map(_masked, data, mask))
    if isinstance(mask, dict):
        return {name: _masked(data[name], mask[name]) for name in mask}
    return None if mask else data


def _coded(labels: list[Any], codes: list[int]) -> list[Any]:
    return [None if code < 0 else labels[code] for code in codes]


def _index(node: Node) -> _Index:
    if "levels" in node:
        levels = list(map(_coded, node["levels"], node["codes"]))
        index = _Index(map(list, zip(*levels, strict=True)))
        defaults = [f"level_{n}" for n in range(len(levels))]
    else:
        index = _Index(range(*node["range"]) if "range" in node else node["cells"])
        levels, defaults = [list(index)], ["index"]
    if node["names"] == [None] and all(type(label) is int for label in index):
        index.columns = []  # row numbers
    else:
        named = zip(node["names"], defaults, levels, strict=True)
        index.columns = [(default if name is None else _name(name), cells) for name, default, cells in named]
    return index


def _cells(node: Node) -> Any:
    match node["kind"]:
        case "category":
            return _coded(node["categories"], node["codes"])
        case "nullable":
            return _masked(node["data"], node["mask"])
        case "zoned":
            return [each and each + "Z" for each in node["data"]]
        case "interval":
            return list(map(list, zip(node["left"], node["right"], strict=True)))
    return node["items"] if "items" in node else node["data"]
