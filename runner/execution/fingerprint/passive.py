"""Looking inside values without running their code, or waking a proxy or a lazy module."""

from __future__ import annotations

import collections
import enum
import functools
import gc
import hashlib
import sys
import types
import typing
from collections.abc import Mapping
from typing import Any

ATOMS = frozenset({type(None), bool, int, float, complex, str, bytes, type(...)})
TABLE_PACKAGES = ("pandas", "polars", "pyarrow")
_SLOTS = (types.GetSetDescriptorType, types.MemberDescriptorType)
_TOLD_BY_REPR = {
    *("builtins.bytearray", "builtins.range", "array.array", "datetime.date", "datetime.timedelta"),
    *("datetime.timezone", "decimal.Decimal", "fractions.Fraction", "uuid.UUID", "zoneinfo.ZoneInfo"),
    *("operator.attrgetter", "pandas.Timedelta", "pandas.Timestamp", "pandas.NaTType", "pandas.NAType"),
}
_TOLD_BY_ATTRIBUTES = {
    "builtins.classmethod": ("__func__",),
    "builtins.method": ("__func__", "__self__"),
    "builtins.property": ("fget", "fset", "fdel"),
    "builtins.slice": ("start", "stop", "step"),
    "builtins.staticmethod": ("__func__",),
    "annotationlib.ForwardRef": ("__forward_arg__",),
    "dataclasses.Field": ("type", "default", "default_factory"),
    "functools.cached_property": ("func",),
    "functools.partial": ("func", "args", "keywords"),
    "functools.partialmethod": ("func", "args", "keywords"),
    "pydantic.FieldInfo": ("annotation", "default", "default_factory", "alias", "metadata"),
    "re.Pattern": ("pattern", "flags"),
    "string.Template": ("template",),
    "typing.ForwardRef": ("__forward_arg__",),
}


def is_a(value: object, kind: type | tuple[type, ...]) -> bool:
    """`isinstance` would ask a proxy for its `__class__`."""
    return issubclass(type(value), kind)


def of_class(kind: type, name: str) -> Any:
    """One of `type`'s own attributes, past any metaclass."""
    return vars(type)[name].__get__(kind)


def label(kind: type) -> str:
    """Without the inner modules, among which a package may move its classes."""
    return f"{str(of_class(kind, '__module__')).partition('.')[0]}.{of_class(kind, '__name__')}"


def class_attribute(kind: type, name: str) -> Any:
    for each in of_class(kind, "__mro__")[:-1]:
        if name in (own := of_class(each, "__dict__")):
            return own[name]
    return None


def attributes(value: Any) -> Mapping[str, Any]:
    """The value's own `__dict__`, if it is there for the taking."""
    kind = type(value)
    if issubclass(kind, type):
        return of_class(value, "__dict__")  # type: ignore[no-any-return]
    if issubclass(kind, types.ModuleType):
        return vars(types.ModuleType)["__dict__"].__get__(value)  # type: ignore[no-any-return]
    slot = class_attribute(kind, "__dict__")
    is_proxy = class_attribute(kind, "__class__") is not None
    return slot.__get__(value) if is_a(slot, _SLOTS) and not is_proxy else {}


def fields(value: Any) -> dict[str, Any]:
    """An instance's attributes and slots, less those that only remember a property."""
    kind, found = type(value), dict(attributes(value))
    for each in of_class(kind, "__mro__"):
        for name, slot in of_class(each, "__dict__").items():
            if type(slot) is types.MemberDescriptorType and not name.startswith("__"):
                try:
                    found[name] = slot.__get__(value)
                except AttributeError:
                    pass
    return {k: v for k, v in found.items() if not is_a(class_attribute(kind, k), functools.cached_property)}


def is_record(value: object) -> bool:
    kind = type(value)
    is_namespace = label(kind) in ("argparse.Namespace", "types.SimpleNamespace")
    return is_namespace or class_attribute(kind, "__dataclass_fields__") is not None


def contents(value: Any) -> list[Any] | None:
    """The values that make up a plain value. None if it is not one."""
    kind = type(value)
    if issubclass(kind, enum.Enum):
        return [attributes(value).get("_name_"), attributes(value).get("_value_")]
    for mapping in (collections.OrderedDict, dict):
        if issubclass(kind, mapping):
            made = [fields(value)["default_factory"]] if issubclass(kind, collections.defaultdict) else []
            return [*mapping.keys(value), *mapping.values(value), *made]
    for base in (list, tuple, set, frozenset, collections.deque):
        if issubclass(kind, base):
            return list(base.__iter__(value))
    for atom in (str, int, float, bytes):
        if issubclass(kind, atom):
            return [atom.__repr__(value)]
    name = label(kind)
    package = name.partition(".")[0]
    if name in _TOLD_BY_REPR:
        return [repr(value)]
    if name in _TOLD_BY_ATTRIBUTES:
        return [getattr(value, each) for each in _TOLD_BY_ATTRIBUTES[name]]
    if name in ("datetime.datetime", "datetime.time"):
        return [repr(value.replace(tzinfo=None)), value.tzinfo]
    if name in ("operator.itemgetter", "operator.methodcaller"):
        return list(value.__reduce__())
    if name == "builtins.mappingproxy":
        return gc.get_referents(value)  # its own methods would call those of the mapping
    if package == "pathlib" and name.endswith("Path"):
        return [str(value)]
    if package in ("types", "typing") and typing.get_origin(value):
        return [typing.get_origin(value), *typing.get_args(value)]
    if package == "numpy":
        return _array(value, name)
    return _table(value, name) if package in TABLE_PACKAGES else None


def _array(value: Any, name: str) -> list[Any] | None:
    numpy = sys.modules["numpy"]
    if is_a(value, numpy.dtype):
        return [str(value)]
    if not is_a(value, (numpy.ndarray, numpy.generic)) or name == "numpy.memmap":  # a file, of any size
        return None
    if value.dtype.hasobject or value.dtype.names or name == "numpy.MaskedArray":
        return [str(value.dtype), value.shape, value.tolist()]
    data = numpy.ascontiguousarray(value).reshape(-1).view("u1")
    return [str(value.dtype), value.shape, hashlib.sha256(data).hexdigest()]


def _table(value: Any, name: str) -> list[Any] | None:
    if name == "pandas.DataFrame":
        return [value.columns, value.index, *[(str(s.dtype), s.to_numpy()) for _, s in value.items()]]
    if name == "pandas.Series":
        return [value.name, value.index, str(value.dtype), value.to_numpy()]
    if name.startswith("pandas.") and name.endswith("Index"):
        return [list(value.names), str(value.dtype), value.to_numpy()]
    if name == "polars.DataFrame":
        return list(value.get_columns())
    if name == "polars.Series":
        return [value.name, str(value.dtype), value.to_list()]
    if name in ("pyarrow.Table", "pyarrow.RecordBatch"):
        return [value.column_names, *value.columns]
    if name.startswith("pyarrow.") and name.endswith("Array"):
        return [str(value.type), value.to_pylist()]
    return None
