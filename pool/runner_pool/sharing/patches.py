"""Watching calls of a library's functions for the length of an import."""

from collections.abc import Callable
from typing import Any


class Patches:
    def __init__(self) -> None:
        self._made: list[tuple[Any, str, Any, Any]] = []

    def watch(self, owner: Any, name: str, observe: Callable[..., object]) -> None:
        """`observe` gets each call's result, and then its arguments."""
        original = getattr(owner, name)

        def watched(*args: Any, **kwargs: Any) -> Any:
            result = original(*args, **kwargs)
            if self._made:  # a module that imported the function by name goes on calling this
                observe(result, *args, **kwargs)
            return result

        watched.__name__, watched.__doc__ = original.__name__, original.__doc__
        self._made.append((owner, name, original, watched))
        setattr(owner, name, watched)

    def undo(self) -> None:
        while self._made:
            owner, name, original, watched = self._made.pop()
            if getattr(owner, name, None) is watched:
                setattr(owner, name, original)
