"""pandas tables, column by column, so that pandas needs no pyarrow."""

from typing import Any

import numpy
import pandas

from runner.model.rich.tree import Node, Refusal, Writer

_NULLABLE = ("BooleanArray", "IntegerArray", "FloatingArray")


def write(value: Any, out: Writer, exact: bool) -> Node | None:
    """None for a subclass, which would lose what it adds, and for a scalar that is converted."""
    if type(value) is pandas.DataFrame:
        out.reserve(value.size)
        return {
            "$": "frame",
            "labels": out.exact(value.columns, ".columns"),
            "columns": [out.exact(_cells(column), f"[{repr(name)[:60]}]") for name, column in value.items()],
            **_common(value, out),
        }
    if type(value) is pandas.Series:
        name = out.exact(value.name, ".name")
        return {"$": "series", "name": name, "cells": out.exact(_cells(value)), **_common(value, out)}
    if isinstance(value, pandas.Index):
        return _index(value, out)
    if isinstance(value, pandas.api.extensions.ExtensionArray):
        return {"$": "cells", **_extension(value, out)}
    if exact and (value is pandas.NA or value is pandas.NaT):
        return {"$": "missing", "name": "NA" if value is pandas.NA else "NaT"}
    if exact and isinstance(value, pandas.Timestamp | pandas.Timedelta | pandas.Period | pandas.Interval):
        return {"$": "cell", "cells": out.exact(_cells(pandas.Series([value])))}
    return None


def _cells(column: Any) -> Any:
    return column.to_numpy() if isinstance(column.dtype, numpy.dtype) else column.array


def _common(table: Any, out: Writer) -> Node:
    return {
        "index": out.exact(table.index, ".index"),
        "attrs": out.exact(table.attrs, ".attrs"),
        "duplicates": table.flags.allows_duplicate_labels,
    }


def _index(index: Any, out: Writer) -> Node:
    node = {"$": "index", "names": out.exact(list(index.names), ".names")}
    if isinstance(index, pandas.RangeIndex):
        out.reserve(len(index))
        return {**node, "range": [int(index.start), int(index.stop), int(index.step)]}
    if isinstance(index, pandas.MultiIndex):
        levels = out.exact(list(index.levels), ".levels")
        return {**node, "levels": levels, "codes": out.exact(list(map(numpy.asarray, index.codes)))}
    if isinstance(index, pandas.DatetimeIndex | pandas.TimedeltaIndex) and index.freq is not None:
        node["freq"] = _frequency(index)
    return {**node, "cells": out.exact(_cells(index))}


def _frequency(index: Any) -> Any:
    try:
        if pandas.tseries.frequencies.to_offset(index.freqstr) == index.freq:
            return index.freqstr
    except ValueError:
        pass
    raise Refusal(f"has the frequency {index.freq!r}, which cannot be stored: set its freq to None")


def _extension(array: Any, out: Writer) -> Node:
    dtype, name = array.dtype, type(array).__name__
    if isinstance(dtype, pandas.CategoricalDtype):
        parts = {"categories": array.categories, "codes": array.codes, "ordered": bool(array.ordered)}
        kind = "category"
    elif isinstance(dtype, pandas.StringDtype):
        items = array.to_numpy(object, na_value=None).tolist()
        kind, parts = (
            "string",
            {"items": items, "storage": dtype.storage, "nan": dtype.na_value is not pandas.NA},
        )
    elif name in _NULLABLE:
        data = array.to_numpy(dtype.numpy_dtype, na_value=dtype.numpy_dtype.type(0))
        kind, parts = "nullable", {"class": name, "data": data, "mask": array.isna()}
    elif isinstance(dtype, pandas.DatetimeTZDtype):
        kind, parts = "zoned", {"data": array.tz_convert(None).to_numpy(), "zone": _zone(dtype)}
    elif isinstance(dtype, pandas.PeriodDtype):
        items = [None if each is pandas.NaT else str(each) for each in array]  # for the plain view
        kind, parts = "period", {"data": array.asi8, "dtype": str(dtype), "items": items}
    elif isinstance(dtype, pandas.IntervalDtype):
        kind, parts = "interval", {"left": array.left, "right": array.right, "closed": array.closed}
    elif isinstance(dtype, pandas.SparseDtype):
        kind, parts = "sparse", {"data": array.to_dense(), "fill": array.fill_value, "layout": array.kind}
    elif isinstance(dtype, pandas.ArrowDtype):
        kind, parts = "arrow", {"data": array.__arrow_array__()}
    elif isinstance(array, pandas.arrays.DatetimeArray | pandas.arrays.TimedeltaArray):
        kind, parts = "numpy", {"data": array.to_numpy()}
    else:
        raise Refusal(f"is a pandas {name} of dtype {dtype}, which cannot be stored")
    return {"kind": kind, **{key: out.exact(part) for key, part in parts.items()}}


def _zone(dtype: Any) -> str:
    try:
        if pandas.DatetimeTZDtype(dtype.unit, str(dtype.tz)) == dtype:
            return str(dtype.tz)
    except (KeyError, TypeError, ValueError):
        pass
    raise Refusal(f"has the time zone {dtype.tz!r}, which cannot be stored: use tz_convert with a name")


def read(node: Node) -> Any:
    match node["$"]:
        case "index":
            return _read_index(node)
        case "cells":
            return _read_extension(node)
        case "missing":
            return pandas.NA if node["name"] == "NA" else pandas.NaT
        case "cell":
            return _series(node["cells"]).iloc[0]
        case "series":
            table = _series(node["cells"])
            table.name = node["name"]
        case _:
            columns = dict(enumerate(map(_series, node["columns"])))
            table = pandas.DataFrame(columns, index=pandas.RangeIndex(len(node["index"])))
            table.columns = node["labels"]
    table.index, table.attrs = node["index"], node["attrs"]
    table.flags.allows_duplicate_labels = node["duplicates"]
    return table


def _series(cells: Any) -> Any:
    return pandas.Series(cells, dtype=cells.dtype, copy=False)  # with no dtype, it would infer one


def _read_index(node: Node) -> Any:
    if "levels" in node:
        return pandas.MultiIndex(node["levels"], node["codes"], names=node["names"])
    (name,) = node["names"]
    if "range" in node:
        return pandas.RangeIndex(*node["range"], name=name)
    index = pandas.Index(node["cells"], dtype=node["cells"].dtype, name=name, tupleize_cols=False)
    return type(index)(index, freq=node["freq"]) if "freq" in node else index


def _read_extension(node: Node) -> Any:
    match node["kind"]:
        case "category":
            return pandas.Categorical.from_codes(node["codes"], node["categories"], node["ordered"])
        case "string":
            missing = {"na_value": numpy.nan} if node["nan"] else {}
            try:
                dtype = pandas.StringDtype(node["storage"], **missing)
            except ImportError:  # the sender had pyarrow
                dtype = pandas.StringDtype("python", **missing)
            return pandas.array(node["items"], dtype)
        case "nullable":
            return getattr(pandas.arrays, node["class"])(node["data"], node["mask"])
        case "zoned":
            return pandas.array(node["data"]).tz_localize("UTC").tz_convert(node["zone"])
        case "period":
            return pandas.arrays.PeriodArray(node["data"], dtype=pandas.api.types.pandas_dtype(node["dtype"]))
        case "interval":
            return pandas.arrays.IntervalArray.from_arrays(node["left"], node["right"], node["closed"])
        case "sparse":
            dtype = pandas.SparseDtype(node["data"].dtype, node["fill"])
            return pandas.arrays.SparseArray(node["data"], kind=node["layout"], dtype=dtype)
        case "arrow":
            return pandas.arrays.ArrowExtensionArray(node["data"])
    return pandas.array(node["data"])
