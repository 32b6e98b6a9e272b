"""Pickling a msgspec struct's class by value.

cloudpickle makes an empty class and then fills it in, but a struct's fields are fixed when it is made.
"""

from __future__ import annotations

from functools import partial
from types import GetSetDescriptorType, MemberDescriptorType
from typing import Any

import msgspec

_GENERATED = ("__struct_", "__msgspec_", "__slots__", "__match_args__", "__abstractmethods__", "_abc_impl")


class _Field:
    """Loads as a `msgspec.field`, which cannot itself be pickled."""

    def __init__(self, name: str, default: Any) -> None:
        is_factory = type(default).__name__ == "Factory" and type(default).__module__.startswith("msgspec")
        given = {"default_factory": default.factory} if is_factory else {"default": default}
        self._make = partial(msgspec.field, name=name, **given)

    def __reduce__(self) -> tuple[Any, ...]:
        return self._make, ()


def reduce_struct(kind: Any) -> tuple[Any, ...]:
    body = {
        name: value
        for name, value in vars(kind).items()
        if not (name.startswith(_GENERATED) or isinstance(value, MemberDescriptorType | GetSetDescriptorType))
    }
    body |= {"__qualname__": kind.__qualname__, "__annotations__": dict(kind.__annotations__)}
    names = kind.__struct_fields__
    defaults = dict(zip(names[::-1], kind.__struct_defaults__[::-1], strict=False))
    own = [name for name in names if name in kind.__annotations__]
    for name, encoded in zip(names, kind.__struct_encode_fields__, strict=True):
        if name in own:
            body[name] = _Field(encoded, defaults.get(name, msgspec.NODEFAULT))
    config = kind.__struct_config__
    options = {name: getattr(config, name) for name in dir(config) if not name.startswith("_")}
    options["kw_only"] = any(name not in kind.__match_args__ for name in own)
    metaclass: Any = type(kind)
    return partial(metaclass, **options), (kind.__name__, kind.__bases__, body)
