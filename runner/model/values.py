"""Users' values, to and from what the store holds: JSON text, or else a rich form (see `rich/tree.py`).

Text is pure ASCII, so NUL and lone surrogates survive in any database.
"""

import gc
import json
import re
import sys
from itertools import accumulate, compress
from typing import Any

from runner.model.cpython import dump_json, quote_json, scan_json
from runner.model.errors import InvalidValue

# What the store holds of a value.
Encoded = str | bytes

MAX_BYTES = 64 << 20
MAX_DEPTH = 200
_LONGEST_INLINE = 1500  # past this, the store gives a value a row of its own, which can hold bytes
_RICH = ("~", ord("~"))  # the first item of a rich form, as text and as bytes
_TOO_BIG = "is past the limit of 64 MB"
_TOO_DEEP = f"is nested past the limit of {MAX_DEPTH} levels, or contains itself"
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}'))
_UP_AND_DOWN = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")
_CONVERTED_KEY = r'"(?:-?\d[\d.e+-]*|true|false|null|NaN|-?Infinity)":'
_SURVEYED = 8  # levels
_CONTAINERS, _TEXT = {list, tuple, dict}, {str}
_PLAIN = {*_CONTAINERS, str, int, float, bool, type(None)}


def _convert(value: Any) -> Any:
    def kind(module: str, name: str) -> Any:
        return getattr(sys.modules.get(module), name, ())  # no instance exists without its module

    if isinstance(value, (kind("pathlib", "PurePath"), kind("uuid", "UUID"))):
        return str(value)
    if isinstance(value, (kind("datetime", "date"), kind("datetime", "time"))):
        return value.isoformat()
    if isinstance(value, kind("enum", "Enum")):
        return value.value
    if hasattr(type(value), "__dataclass_fields__"):
        if _is_record(value):
            return {name: value._held(name) for name in value._fields()}
        return {field.name: getattr(value, field.name) for field in kind("dataclasses", "fields")(value)}
    if isinstance(value, (kind("pydantic.main", "BaseModel"), kind("msgspec", "Struct"))):
        from runner.model.rich import models

        return models.of_model(value) if hasattr(value, "model_dump") else models.of_struct(value)
    if isinstance(value, kind("numpy", "generic")) and value.dtype.kind not in "mc":
        if value.dtype.char in "Mg":
            # tolist() gives nanoseconds as a bare int, and a long double as itself.
            value = value.astype(str if value.dtype.kind == "M" else float)
        return value.tolist()
    if isinstance(value, kind("numpy.ma.core", "MaskedConstant")):
        return None
    raise TypeError


def _is_record(value: Any) -> bool:
    return isinstance(value, getattr(sys.modules.get("runner.model.lazy"), "Lazy", ()))


def pack(value: Any, what: str = "value") -> Encoded:
    """The form in which a user's value is stored: bytes if it is large and has binary data, else text."""
    return _as_json(value, what) or _walked(value, what, _LONGEST_INLINE)


def encode(value: Any, what: str = "value") -> str:
    """As `pack`, but always text."""
    return _as_json(value, what) or _walked(value, what, MAX_BYTES)  # type: ignore[return-value]


def _as_json(value: Any, what: str) -> str | None:
    """None unless the C encoder is sure to have changed nothing but what `_convert` did."""
    if type(value) is str:
        if len(value) > MAX_BYTES:
            raise InvalidValue(f"{what} {_TOO_BIG}")
        text = quote_json(value)
    elif value is None:
        return "null"
    else:
        is_plain = _survey(value, what) if type(value) in _CONTAINERS else False
        try:
            text = dump_json(value, _convert)
        except (TypeError, ValueError, RecursionError):
            return None
        if not is_plain and len(text) <= MAX_BYTES:
            if len(text) > 2 * MAX_DEPTH and _depth(text) > MAX_DEPTH:
                raise InvalidValue(f"{what} {_TOO_DEEP}")
            if '":' in text and re.search(_CONVERTED_KEY, text):  # it may not have been a string
                return None
    if len(text) > MAX_BYTES:
        raise InvalidValue(f"{what} {_TOO_BIG}")
    return text


def _walked(value: Any, what: str, longest_text: int) -> Encoded:
    from runner.model.rich import tree, writing

    walk = writing.Walk(_convert, MAX_BYTES, MAX_DEPTH)
    try:
        text = dump_json(walk.written(value), _convert)
    except tree.Refusal as refusal:
        raise InvalidValue(f"{what}{refusal.place} {refusal}") from None
    except OverflowError:
        raise InvalidValue(f"{what} {_TOO_BIG}") from None
    except RecursionError:
        raise InvalidValue(f"{what} {_TOO_DEEP}") from None
    size = len(text) + walk.blob_bytes + (2 if walk.is_rich else 0)
    if size > MAX_BYTES:
        raise InvalidValue(f"{what} {_TOO_BIG}")
    if walk.blob_bytes and size > longest_text:
        return tree.as_bytes(text, walk.blobs)
    return tree.as_text(text, walk.blobs) if walk.is_rich else text


def check_value(value: Any, what: str = "value") -> None:
    """Raises `InvalidValue` if a store would refuse the value."""
    pack(value, what)


def is_rich(encoded: Encoded) -> bool:
    return bool(encoded) and encoded[0] in _RICH


def decode(encoded: Encoded | None) -> Any:
    """Reads what `pack` or `encode` wrote."""
    if encoded is None:
        return None
    if isinstance(encoded, str) and encoded[:1] != "~":
        return scan_json(encoded, 0)[0]
    from runner.model.rich import reading

    return reading.decode(encoded)


def plain(encoded: Encoded | None) -> Any:
    """As `decode`, but in JSON's own types, and with no need of the libraries that made the value."""
    if encoded is None or not is_rich(encoded):
        return decode(encoded)
    from runner.model.rich import viewing

    return viewing.plain(encoded)


def canonical(encoded: Encoded) -> str:
    """The same, in any process, for values that differ only in the order of their keys and sets."""
    if isinstance(encoded, str) and encoded[:1] != "~":
        return json.dumps(decode(encoded), sort_keys=True) if "{" in encoded else encoded
    from runner.model.rich import comparing

    return comparing.canonical(encoded)


def digest(encoded: Encoded) -> bytes:
    """16 bytes, of the canonical form."""
    from hashlib import blake2b

    return blake2b(canonical(encoded).encode(), digest_size=16).digest()


def parse_json(text: str, what: str = "input") -> Any:
    """Reads JSON that a person typed."""
    try:
        return json.loads(text)
    except RecursionError:
        raise InvalidValue(f"{what} {_TOO_DEEP}") from None
    except json.JSONDecodeError as error:
        raise InvalidValue(f"{what} is not valid JSON: {error.msg} at character {error.pos + 1}") from None


def to_json(value: Any, *, indent: int | None = None) -> str:
    """Strict JSON for a record or a stored value: NaN and the infinities become null."""
    try:
        return json.dumps(value, default=_viewed, allow_nan=False, indent=indent)
    except (TypeError, ValueError):
        try:
            text = json.dumps(value, default=_viewed)
        except TypeError:  # a key that JSON cannot spell
            text = json.dumps(plain(pack(value)))
        return json.dumps(json.loads(text, parse_constant=lambda _: None), indent=indent)


def _viewed(value: Any) -> Any:
    if _is_record(value):
        return {name: value._plain(name) for name in value._fields()}
    try:
        return _convert(value)
    except TypeError:
        return plain(pack(value))


def _survey(value: Any, what: str) -> bool:
    """Refuses what is plainly past a limit before it is encoded: a list can repeat one long string.

    Goes level by level, with the loops in C. Returns whether it saw all, and only JSON's own types.
    """
    level, size, is_plain = [value], 0, True
    for depth in range(_SURVEYED):
        size += (length := sum(map(len, level)))
        if size > MAX_BYTES // 2:  # each item takes a character, and a comma
            or_cycle = ", or contains itself" if depth > 2 else ""
            raise InvalidValue(f"{what} {_TOO_BIG}{or_cycle}")
        items = gc.get_referents(*level)
        kinds = list(map(type, items))
        seen = set(kinds)
        # A dict refers to its keys only if some are not strings.
        is_plain = is_plain and seen <= _PLAIN and len(items) == length
        if str in seen:
            size += sum(map(len, compress(items, map(_TEXT.__contains__, kinds)))) // 2
        if size <= MAX_BYTES // 2 and seen.isdisjoint(_CONTAINERS):
            return is_plain
        level = list(compress(items, map(_CONTAINERS.__contains__, kinds)))
    return False


def _depth(text: str) -> int:
    # Whole-string operations, because a walk in Python would cost more than the encoding did.
    data = text.encode()
    if b"\\" in data:
        data = data.replace(b"\\\\", b"").replace(b'\\"', b"")
    marks = data.translate(_UP_AND_DOWN, _NOT_STRUCTURE).replace(b'""', b"")
    outside_strings = b"".join(marks.split(b'"')[::2])
    return max(accumulate(memoryview(outside_strings).cast("b")), default=0)
