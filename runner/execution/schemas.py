"""Converting an input to its task's `schema`."""

from pathlib import PurePath
from typing import Any

from runner.model.errors import InvalidValue
from runner.model.values import encode


def convert(value: Any, schema: Any) -> Any:
    try:
        if hasattr(schema, "model_validate_json"):
            return schema.model_validate_json(encode(value))
        import msgspec

        return msgspec.convert(value, schema, dec_hook=_other_types, str_keys=True)
    except (ValueError, TypeError) as error:
        raise InvalidValue(f"the input does not fit {getattr(schema, '__name__', schema)}: {error}") from None


def warm(schema: Any) -> None:
    """Does the imports and the analysis of the type once, before any fork."""
    try:
        convert(None, schema)
    except Exception:
        pass  # each job reports what is wrong for itself


def _other_types(kind: type, value: Any) -> Any:
    if issubclass(kind, PurePath):
        return kind(value)
    if hasattr(kind, "model_validate"):
        return kind.model_validate(value)
    raise TypeError(f"{kind.__name__} cannot be made from JSON")
