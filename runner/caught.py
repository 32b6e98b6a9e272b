"""The JSON form of an exception that a step raised, from which a replay raises its like."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from types import MemberDescriptorType
from typing import Any

from runner import outcomes, values
from runner.errors import InvalidValue

_NOTE = "A step raised this in an earlier run of the job. It is replayed, not run again."


def describe(error: Exception) -> dict[str, Any]:
    return {
        "type": type(error).__name__,
        "message": outcomes.message_of(error),
        "classes": [_name(kind) for kind in type(error).__mro__],
        "args": [each if _is_json(each) else None for each in error.args],
        "fields": {key: value for key, value in vars(error).items() if _is_json(value)},
        "slots": {key: value for key, value in _slots(error) if value is not None and _is_json(value)},
    }


def rebuild(stored: dict[str, Any]) -> Exception | None:
    """Of the nearest class that is loaded, or None if only its own library can make one.

    Nothing is imported, and no `__init__` runs.
    """
    loaded = {_name(kind): kind for kind in _subclasses(Exception)}
    base = next(filter(None, map(loaded.get, stored["classes"])))
    try:
        kind: Any = type(stored["type"], (base,), {"__str__": lambda _: stored["message"]})
        error: Exception = kind.__new__(kind, *stored["args"])
    except Exception:
        return None
    vars(error).update(stored["fields"], __notes__=[_NOTE])
    for key, value in stored["slots"].items():
        with suppress(AttributeError, TypeError):  # read-only
            object.__setattr__(error, key, value)
    return error


def _slots(error: Exception) -> Iterator[tuple[str, Any]]:
    """The fields that `vars` misses, such as an OSError's filename."""
    for kind in type(error).__mro__:
        for key, member in vars(kind).items():
            if isinstance(member, MemberDescriptorType) and not key.startswith("__"):
                yield key, getattr(error, key, None)


def _name(kind: type) -> str:
    return f"{kind.__module__}.{kind.__qualname__}"


def _subclasses(kind: type) -> Iterator[type]:
    yield kind
    children: list[type] = type.__subclasses__(kind)
    for each in children:
        yield from _subclasses(each)


def _is_json(value: Any) -> bool:
    try:
        return len(values.encode(value)) <= 32_000
    except InvalidValue:
        return False
