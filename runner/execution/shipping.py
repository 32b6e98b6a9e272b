"""Sending tasks that a script or notebook defined to a pool, which cannot import them."""

from __future__ import annotations

import functools
import io
import marshal
import re
import sys
from types import CodeType, FunctionType
from typing import Any

import cloudpickle

from runner.model.tasks import AnyTask

_CACHED: Any = type(functools.cache(len))


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Notes which of the script's names the pool will look up in its own `__main__`."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.wanted: set[str] = set()

    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, CodeType):
            # cloudpickle would drop its file's name. Version 2 gives the same bytes each time.
            return marshal.loads, (marshal.dumps(obj, 2),)
        if type(obj) is _CACHED and getattr(obj, "__module__", None) == "__main__":
            # pickle would send only its name.
            return _cached, (obj.__wrapped__, obj.cache_parameters())
        if isinstance(obj, type | FunctionType) and obj.__module__ == "__main__":
            self.wanted.add(obj.__name__)  # multiprocessing sends it by name
        if isinstance(obj, type) and obj.__module__ == "__main__":
            # A schema's annotations may be strings, which are resolved on first use.
            self.wanted.update(re.findall(r"\w+", repr(list(getattr(obj, "__annotations__", {}).values()))))
            if "__msgspec_cache__" in vars(obj):
                del obj.__msgspec_cache__  # type: ignore[attr-defined]  # it cannot be pickled
            if isinstance(obj, type(getattr(sys.modules.get("msgspec"), "Struct", None))):
                from runner.execution.shipped_structs import reduce_struct  # it needs msgspec

                return reduce_struct(obj)
        return super().reducer_override(obj)


def _cached(function: FunctionType, parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(function)


def ship(tasks: list[AnyTask]) -> bytes:
    """A pickle of the tasks, and of the names that the pool's `__main__` must hold."""
    script, names = vars(sys.modules["__main__"]), dict[str, Any]()
    while True:
        pickler = _Pickler(file := io.BytesIO())
        try:
            pickler.dump((tasks, names))
        except Exception as error:
            raise ValueError(
                f"the tasks cannot be sent to a pool ({error}); put them in an entry file"
            ) from None
        missing = (pickler.wanted & script.keys()) - names.keys()
        if not missing:
            return file.getvalue()
        names.update({name: script[name] for name in missing})
