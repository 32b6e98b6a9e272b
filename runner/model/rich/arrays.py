"""numpy arrays. Elements are in C order and without padding, so equal arrays are stored alike."""

import math
from typing import Any

import numpy

from runner.model.rich.tree import Node, Refusal, Writer

_VIEWS = {"matrix": numpy.matrix, "recarray": numpy.recarray}


def write(value: Any, out: Writer, exact: bool) -> Node | None:
    """None for a scalar that is converted."""
    if isinstance(value, numpy.generic):
        if exact and value.dtype.char in "MmgFDV":  # Python has no equal of these
            return {"$": "array_scalar", "array": _array(numpy.asarray(value), out)}
        return None
    kind = type(value)
    if kind is numpy.ndarray or kind is numpy.memmap:
        return _array(value, out)
    if kind in _VIEWS.values():
        return {**_array(numpy.asarray(value), out), "view": kind.__name__}
    if kind is numpy.ma.MaskedArray:
        data = out.exact(value.data)
        mask, fill = numpy.ma.getmaskarray(value), numpy.asarray(value.fill_value)
        return {
            "$": "masked_array",
            "data": data,
            "mask": _array(mask, out),
            "fill": _array(fill, out),
            "hard": bool(value.hardmask),
        }
    return None


def _array(array: Any, out: Writer) -> Node:
    dtype = array.dtype
    out.reserve(math.prod(filter(None, array.shape)))
    node = {"$": "array", "shape": list(array.shape), "dtype": out.exact(_described(dtype))}
    if dtype.names is not None:
        fields = [out.exact(array[name], f"[{name!r}]") for name in dtype.names]
        return {**node, "names": list(dtype.names), "fields": fields}
    if dtype.kind in "OT":
        return {**node, "items": out.exact(array.ravel().tolist(), "" if array.ndim == 1 else ".flat")}
    if dtype.char == "g":  # its bytes differ between processors
        return {**node, "digits": [numpy.format_float_scientific(each) for each in array.flat]}
    out.reserve(array.nbytes)
    flat = numpy.ascontiguousarray(array).reshape(-1)
    return {**node, "data": out.blob(flat.view(numpy.uint8) if array.nbytes else b"")}


def _described(dtype: Any) -> Any:
    """What `numpy.dtype` makes it from."""
    if dtype.kind == "T":
        missing = {"na_object": dtype.na_object} if hasattr(dtype, "na_object") else {}
        return {"coerce": dtype.coerce, **missing}
    if dtype.kind not in "biufcmMOSUV" or dtype.char == "G" or dtype.isbuiltin == 2 or dtype.metadata:
        raise Refusal(f"is an array of dtype {dtype}, which cannot be stored")
    if dtype.subdtype:
        return _described(dtype.base), dtype.shape
    if dtype.names is None:
        return dtype.str
    fields = [dtype.fields[name] for name in dtype.names]
    return {
        "names": list(dtype.names),
        "formats": [_described(field[0]) for field in fields],
        "offsets": [field[1] for field in fields],
        "titles": [field[2] if len(field) > 2 else None for field in fields],
        "itemsize": dtype.itemsize,
        "aligned": dtype.isalignedstruct,
    }


def read(node: Node) -> Any:
    if node["$"] == "array_scalar":
        return node["array"][()]
    if node["$"] == "masked_array":
        masked = numpy.ma.MaskedArray(node["data"], node["mask"], hard_mask=node["hard"])
        if not numpy.array_equal(numpy.asarray(masked.fill_value), node["fill"]):
            masked.fill_value = node["fill"][()]  # the default may not fit the dtype, and so cannot be set
        return masked
    described, shape = node["dtype"], node["shape"]
    is_text = isinstance(described, dict) and "coerce" in described
    dtype = numpy.dtypes.StringDType(**described) if is_text else numpy.dtype(described)
    if "fields" in node:
        array = numpy.zeros(shape, dtype)
        for name, field in zip(node["names"], node["fields"], strict=True):
            array[name] = field
    elif "items" in node:
        array = numpy.empty(shape, dtype)
        flat = array.reshape(-1)
        for index, item in enumerate(node["items"]):  # one by one, or a list would become an axis
            flat[index] = item
    elif "digits" in node:
        array = numpy.array(list(map(numpy.longdouble, node["digits"])), dtype).reshape(shape)
    else:
        array = numpy.ndarray(shape, dtype, node["data"]).copy()
    return array.view(_VIEWS[node["view"]]) if "view" in node else array
