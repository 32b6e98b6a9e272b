"""Users' values, to and from the JSON text that the store holds.

The text is pure ASCII, so NUL and lone surrogates survive in any database.
"""

import gc
import json
import re
import sys
from collections.abc import Iterator
from itertools import accumulate, compress
from typing import Any

from runner.model.cpython import dump_json, quote_json, scan_json
from runner.model.errors import InvalidValue

# What the store holds of a value.
Encoded = str

MAX_BYTES = 64 << 20
MAX_DEPTH = 200
_TOO_BIG = "is past the limit of 64 MB of JSON"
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
    if hasattr(type(value), "__dataclass_fields__"):
        return {field.name: getattr(value, field.name) for field in kind("dataclasses", "fields")(value)}
    if isinstance(value, kind("pydantic.main", "BaseModel")):
        return _with_nans(value.model_dump(mode="json", by_alias=True), value.model_dump(by_alias=True))
    if isinstance(value, kind("msgspec", "Struct")):
        return kind("msgspec", "to_builtins")(value)
    if isinstance(value, (kind("numpy", "generic"), kind("numpy", "ndarray"))):
        if value.size > MAX_BYTES // 2:  # each element takes a digit and a comma at least
            raise OverflowError
        if value.dtype.char in "Mg":
            # tolist() gives nanoseconds as a bare int, and a long double as itself.
            value = value.astype(str if value.dtype.kind == "M" else float)
        if value.dtype.kind not in "mc":
            return value.tolist()
    raise TypeError


def _with_nans(plain: Any, rich: Any) -> Any:
    """Puts back the NaNs and infinities that pydantic's JSON form has turned into None."""
    if plain is None and isinstance(rich, float) and rich - rich != 0:
        return rich
    if isinstance(plain, dict) and isinstance(rich, dict) and len(plain) == len(rich):
        return dict(zip(plain, map(_with_nans, plain.values(), rich.values()), strict=True))
    if isinstance(plain, list) and isinstance(rich, list | tuple) and len(plain) == len(rich):
        return list(map(_with_nans, plain, rich))
    return plain


def encode(value: Any, what: str = "value") -> str:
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
        except OverflowError:
            raise InvalidValue(f"{what} {_TOO_BIG}") from None
        except (TypeError, ValueError, RecursionError) as error:
            raise InvalidValue(next(_faults(value, what, what, 0), f"{what} is not JSON: {error}")) from None
        if not is_plain and 2 * MAX_DEPTH < len(text) <= MAX_BYTES and _depth(text) > MAX_DEPTH:
            raise InvalidValue(f"{what} {_TOO_DEEP}")
        if not is_plain and '":' in text and len(text) <= MAX_BYTES and re.search(_CONVERTED_KEY, text):
            json.loads(text, object_pairs_hook=lambda pairs: _check_keys(pairs, what))
    if len(text) > MAX_BYTES:
        raise InvalidValue(f"{what} {_TOO_BIG}")
    return text


def pack(value: Any, what: str = "value") -> Encoded:
    """The form in which a user's value is stored."""
    return encode(value, what)


def check_value(value: Any, what: str = "value") -> None:
    """Raises `InvalidValue` if a store would refuse the value."""
    encode(value, what)


def decode(text: str | None) -> Any:
    """Reads what `encode` wrote."""
    return None if text is None else scan_json(text, 0)[0]


def canonical(text: str) -> str:
    """The same for values that differ only in the order of their keys."""
    return json.dumps(decode(text), sort_keys=True) if "{" in text else text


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
        return json.dumps(value, default=_convert, allow_nan=False, indent=indent)
    except ValueError:
        finite = json.loads(json.dumps(value, default=_convert), parse_constant=lambda _: None)
        return json.dumps(finite, indent=indent)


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


def _check_keys(pairs: list[tuple[str, Any]], what: str) -> None:
    seen: set[str] = set()
    for key, _ in pairs:
        if key in seen:
            raise InvalidValue(f"{what} has a dict with two keys that both become {key!r} in JSON")
        seen.add(key)


def _depth(text: str) -> int:
    # Whole-string operations, because a walk in Python would cost more than the encoding did.
    data = text.encode()
    if b"\\" in data:
        data = data.replace(b"\\\\", b"").replace(b'\\"', b"")
    marks = data.translate(_UP_AND_DOWN, _NOT_STRUCTURE).replace(b'""', b"")
    outside_strings = b"".join(marks.split(b'"')[::2])
    return max(accumulate(memoryview(outside_strings).cast("b")), default=0)


def _faults(value: Any, what: str, path: str, depth: int) -> Iterator[str]:
    """Where encoding failed, and why."""
    if depth > MAX_DEPTH:
        yield f"{what} {_TOO_DEEP}"
    elif isinstance(value, dict):
        for key, item in value.items():
            if not isinstance(key, str | int | float | None):
                yield f"{path} has a key of type {type(key).__name__}, which is not JSON"
            yield from _faults(item, what, f"{path}[{repr(key)[:60]}]", depth + 1)
    elif isinstance(value, list | tuple):
        for index, item in enumerate(value):
            yield from _faults(item, what, f"{path}[{index}]", depth + 1)
    elif isinstance(value, int):
        digits = sys.get_int_max_str_digits()
        if digits and value.bit_length() > 64 and abs(value) >= 10**digits:
            yield f"{path} is an integer past Python's limit of {digits:,} digits"
    elif not isinstance(value, str | float | None):
        try:
            converted = _convert(value)
        except (TypeError, ValueError):
            yield f"{path} is of type {type(value).__name__}, which is not JSON"
        else:
            yield from _faults(converted, what, path, depth)
