"""The stored form of an exception that a step raised, from which a replay raises its like."""

from __future__ import annotations

from collections.abc import Iterator
from types import MemberDescriptorType
from typing import Any

from runner.execution.tracebacks import message_of
from runner.model import values

_NOTE = "A step raised this in an earlier run of the job. It is replayed, not run again."


def describe(error: Exception) -> dict[str, Any] | None:
    """None if a copy would lack something, such as an HTTP response, that a handler may look at."""
    try:
        state = {"args": list(error.args), "fields": vars(error), "slots": dict(_slots(error))}
        stored = values.decode(values.pack(state))
        if repr(stored) != repr(state):
            return None
        stored.update(type=type(error).__name__, message=message_of(error))
        _make(type(error), stored)
    except Exception:
        return None
    return {**stored, "classes": [_name(kind) for kind in type(error).__mro__]}


def rebuild(stored: dict[str, Any]) -> Exception:
    """Of the nearest class that is loaded. Nothing is imported, and no `__init__` runs."""
    loaded = {_name(kind): kind for kind in _subclasses(Exception)}
    return _make(next(filter(None, map(loaded.get, stored["classes"]))), stored)


def _make(base: type, stored: dict[str, Any]) -> Exception:
    kind: Any = type(stored["type"], (base,), {"__str__": lambda _: stored["message"]})
    error: Exception = kind.__new__(kind, *stored["args"])
    vars(error).update(stored["fields"], __notes__=[_NOTE])
    for key, value in {**stored["slots"], "args": stored["args"]}.items():
        object.__setattr__(error, key, value)
    return error


def _slots(error: Exception) -> Iterator[tuple[str, Any]]:
    """The fields that `vars` misses, such as an OSError's filename."""
    for kind in type(error).__mro__:
        for key, member in vars(kind).items():
            is_field = isinstance(member, MemberDescriptorType) and not key.startswith("__")
            if is_field and (value := getattr(error, key, None)) is not None:
                yield key, value


def _name(kind: type) -> str:
    return f"{kind.__module__}.{kind.__qualname__}"


def _subclasses(kind: type) -> Iterator[type]:
    yield kind
    children: list[type] = type.__subclasses__(kind)
    for each in children:
        yield from _subclasses(each)
