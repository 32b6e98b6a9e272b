"""The JSON that format 1 stored for a value that now has a rich form."""

from binascii import b2a_base64
from collections.abc import Callable
from typing import Any

from runner.model import values
from runner.model.rich.scalars import loaded


def old_forms(encoded: values.Encoded) -> list[str]:
    """Empty for plain JSON, which has not changed, and for what format 1 refused."""
    if not values.is_rich(encoded):
        return []
    value = values.decode(encoded)
    if not isinstance(value, (dict, list, loaded("numpy", "ndarray"))):
        return []
    forms = []
    # Bytes, sets and decimals were taken only in a model. pydantic wrote bytes as text, msgspec as base64.
    for spell in (bytes.decode, _base64):
        try:
            form = values.encode(_old(value, spell))
        except (TypeError, ValueError):
            continue
        if not values.is_rich(form) and form not in forms:
            forms.append(form)
    return forms


def _base64(data: bytes) -> str:
    return b2a_base64(data, newline=False).decode()


def _old(value: Any, spell: Callable[[bytes], str]) -> Any:
    if isinstance(value, dict):
        old = {_key(_old(key, spell)): _old(item, spell) for key, item in value.items()}
        if len(old) < len(value):
            raise ValueError("two keys clash")
        return old
    if isinstance(value, list | tuple | set | frozenset):
        return [_old(item, spell) for item in value]
    if isinstance(value, bytes | bytearray):
        return spell(bytes(value))
    if isinstance(value, loaded("decimal", "Decimal")):
        return str(value)
    if isinstance(value, loaded("numpy", "ndarray")):
        if value.dtype.kind in "mcS":
            raise TypeError
        if value.dtype.char in "Mg":
            value = value.astype(str if value.dtype.kind == "M" else float)
        return _old(value.tolist(), spell) if value.dtype.kind in "OV" else value.tolist()
    return value


def _key(key: Any) -> str:
    text = values.encode(key)
    if text[0] in "[~":
        raise TypeError
    return str(values.decode(text)) if text[0] == '"' else text
