"""Converting an input to its task's `schema`."""

import re
from pathlib import PurePath
from typing import Any

from runner.model.errors import InvalidValue
from runner.model.values import is_rich, pack


def convert(value: Any, schema: Any) -> Any:
    try:
        if hasattr(schema, "model_validate_json"):
            return _to_model(value, schema)
        return _to_other(value, schema)
    except (ValueError, TypeError) as error:
        raise InvalidValue(f"the input does not fit {getattr(schema, '__name__', schema)}: {error}") from None


def warm(schema: Any) -> None:
    """Does the imports and the analysis of the type once, before any fork."""
    try:
        convert(None, schema)
    except Exception:
        pass  # each job reports what is wrong for itself


def _to_model(value: Any, model: Any) -> Any:
    if not is_rich(packed := pack(value)):
        return model.model_validate_json(packed)
    try:
        return model.model_validate(value)
    except ValueError as error:
        from pydantic_core import to_json

        try:  # a strict model takes a date's text, or a list for a tuple, only from JSON
            return model.model_validate_json(to_json(value, fallback=_as_list))
        except (ValueError, TypeError):
            raise error from None


def _to_other(value: Any, schema: Any) -> Any:
    import msgspec

    try:
        return msgspec.convert(value, schema, dec_hook=_other_types, str_keys=True)
    except msgspec.ValidationError as error:
        # msgspec takes no array for a list. Only the one that it names is turned into a list.
        found = re.fullmatch(r"Expected `array.*`, got `(?:numpy\.)?ndarray`(?: - at `\$(.*)`)?", str(error))
        if not found:
            raise
        path = re.findall(r"\.([^.\[]+)|\[.*?\]", found[1] or "")
        listed = _with_lists(value, path)
        if pack(listed) == pack(value):
            raise
        return _to_other(listed, schema)


def _with_lists(value: Any, path: list[str]) -> Any:
    """In `path`, "" stands for every item."""
    if not path:
        return _as_list(value) if type(value).__name__ == "ndarray" else value
    if isinstance(value, dict):
        return {
            key: _with_lists(item, path[1:]) if path[0] in ("", key) else item for key, item in value.items()
        }
    return [_with_lists(item, path[1:]) for item in value] if isinstance(value, list) else value


def _as_list(array: Any) -> Any:
    if type(array).__name__ != "ndarray":
        raise TypeError
    return (array.astype(str) if array.dtype.kind == "M" else array).tolist()


def _other_types(kind: type, value: Any) -> Any:
    kind = getattr(kind, "__origin__", kind)  # NDArray[float64] is a generic alias
    if isinstance(value, kind):
        return value
    if issubclass(kind, PurePath):
        return kind(value)
    if hasattr(kind, "model_validate"):
        return kind.model_validate(value)
    raise TypeError(f"{kind.__name__} cannot be made from {type(value).__name__}")
