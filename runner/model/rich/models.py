"""pydantic models and msgspec structs.

The library's JSON form decides what is stored, and under which names. What that form has lost is put back.
"""

from collections.abc import Callable
from typing import Any

from runner.model.rich.scalars import loaded

_KEYS = {"decimal": "Decimal", "enum": "Enum", "uuid": "UUID", "pathlib": "PurePath", "datetime": "date"}


# Whether a dict's keys or a set's members are in the library's own spelling, and not a serializer's.
IsDefault = Callable[[Any, Any], bool]


class _Kept:
    """Carries through msgspec a value that it does not know."""

    def __init__(self, value: Any) -> None:
        self.value = value


def of_model(model: Any) -> Any:
    rich = model.model_dump(by_alias=True)
    try:
        plain = model.model_dump(mode="json", by_alias=True)
    except ValueError:  # it holds an array, say, or bytes that are not UTF-8
        plain = _leaf_by_leaf(rich)
    return _restored(plain, rich, _is_default)


def of_struct(struct: Any) -> Any:
    import msgspec

    kept = (bytes, bytearray, _Kept)
    plain = msgspec.to_builtins(struct, builtin_types=kept, enc_hook=_Kept)
    return _restored(plain, struct, lambda *_: True)  # a struct has no serializers


def _is_default(plain: Any, rich: Any) -> bool:
    from pydantic_core import to_jsonable_python

    try:
        if isinstance(rich, dict):
            return list(plain) == list(rich) or list(plain) == list(to_jsonable_python(dict.fromkeys(rich)))
        return sorted(map(repr, plain)) == sorted(map(repr, to_jsonable_python(rich)))
    except ValueError:
        return False


def _leaf_by_leaf(rich: Any) -> Any:
    from pydantic_core import to_jsonable_python

    if isinstance(rich, dict):
        return {key: _leaf_by_leaf(item) for key, item in rich.items()}
    if isinstance(rich, list | tuple):
        return list(map(_leaf_by_leaf, rich))
    try:
        return to_jsonable_python(rich)
    except ValueError:
        return rich


def _restored(plain: Any, rich: Any, is_default: IsDefault) -> Any:
    if isinstance(plain, _Kept):
        return plain.value
    if plain is None:
        return rich if isinstance(rich, float) and rich - rich != 0 else None
    if isinstance(plain, str):  # where they differ, the model has a serializer of its own
        if isinstance(rich, bytes | bytearray) and plain == rich.decode(errors="replace"):
            return rich
        return rich if isinstance(rich, loaded("decimal", "Decimal")) and plain == str(rich) else plain
    if isinstance(plain, dict):
        if isinstance(rich, dict) and _has_other_keys(rich) and is_default(plain, rich):
            if len(rich) > len(plain):  # two keys became one
                return rich
            plain = dict(zip(rich, plain.values(), strict=True))
        fields = _fields(rich)
        return {key: _restored(item, fields.get(key), is_default) for key, item in plain.items()}
    if isinstance(plain, list | tuple):
        if isinstance(rich, set | frozenset) and all(map(_is_key, rich)) and is_default(plain, rich):
            return rich
        if hasattr(rich, "__struct_config__"):  # an array-like one
            tag = rich.__struct_config__.tag
            rich = [*([] if tag is None else [tag]), *_fields(rich).values()][: len(plain)]
        is_aligned = isinstance(rich, list | tuple) and len(rich) == len(plain)
        return [_restored(item, rich[n] if is_aligned else None, is_default) for n, item in enumerate(plain)]
    return plain


def _fields(rich: Any) -> dict[Any, Any]:
    if hasattr(rich, "__struct_fields__"):
        names = zip(rich.__struct_encode_fields__, rich.__struct_fields__, strict=True)
        return {stored: getattr(rich, name) for stored, name in names}
    if hasattr(rich, "__dataclass_fields__"):
        return {name: getattr(rich, name, None) for name in rich.__dataclass_fields__}
    return rich if isinstance(rich, dict) else {}


def _has_other_keys(rich: dict[Any, Any]) -> bool:
    return not all(type(key) is str for key in rich) and all(map(_is_key, rich))


def _is_key(value: Any) -> bool:
    """False for one, such as a URL, that only the library can write."""
    if isinstance(value, tuple | frozenset):
        return all(map(_is_key, value))
    kinds = (*map(loaded, _KEYS, _KEYS.values()), loaded("datetime", "time"), loaded("datetime", "timedelta"))
    if (zone := getattr(value, "tzinfo", None)) and type(zone).__module__ not in ("datetime", "zoneinfo"):
        return False
    return value is None or isinstance(value, (str, int, float, bytes, *kinds))
