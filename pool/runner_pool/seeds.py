"""Gives each forked child the global random streams that its own import would have given it.

That is a new stream, unless the import seeded it. Left alone, `random` would forget the seed at a
fork and numpy would repeat its numbers in every child. No library records whether it was seeded,
so its seeding functions are watched while the user's code loads.
"""

import os
import sys
from collections.abc import Callable
from typing import Any

# module: the function that seeds it, the one that sets its state, the one that draws a new seed
_STREAMS = {
    "random": ("seed", "setstate", None),
    "numpy.random": ("seed", "set_state", "seed"),
    "torch": ("manual_seed", "set_rng_state", "seed"),
}
# A seed this large is probably a reading of the clock, or random itself.
_LARGEST_CONSTANT = 1_500_000_000
# Recorded when the import sets a whole state, which may have been saved from an unseeded stream.
_UNKNOWN_SEED = object()


class Seeds:
    def __init__(self) -> None:
        self._seeds: dict[str, Any] = {}
        self._originals: list[tuple[Any, str, Any]] = []

    def __enter__(self) -> None:
        sys.meta_path.insert(0, self)
        for name in _STREAMS.keys() & sys.modules.keys():
            self._watch(name, sys.modules[name])

    def __exit__(self, *_: object) -> None:
        sys.meta_path.remove(self)
        for module, attribute, original in self._originals:
            setattr(module, attribute, original)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name not in _STREAMS:
            return None
        finders = (finder for finder in sys.meta_path if finder is not self)
        spec: Any = next(filter(None, (finder.find_spec(name, path, target) for finder in finders)), None)
        if spec and hasattr(spec.loader, "path"):
            execute = spec.loader.exec_module

            def execute_and_watch(module: Any) -> None:
                execute(module)
                self._watch(name, module)

            spec.loader.exec_module = execute_and_watch
        return spec

    def _watch(self, name: str, module: Any) -> None:
        def watched(original: Any, is_seed: bool) -> Callable[..., Any]:
            def call(*args: Any, **kwargs: Any) -> Any:
                self._seeds[name] = next(iter((*args, *kwargs.values())), None) if is_seed else _UNKNOWN_SEED
                return original(*args, **kwargs)

            return call

        for attribute in _STREAMS[name][:2]:
            if original := getattr(module, attribute, None):
                self._originals.append((module, attribute, original))
                setattr(module, attribute, watched(original, attribute == _STREAMS[name][0]))

    def unsafe_reason(self) -> str | None:
        for name, seed in self._seeds.items():
            constant = isinstance(seed, int) and seed < _LARGEST_CONSTANT and seed != os.getpid()
            if not (constant or seed is None):
                return f"the import seeded {name} with a value that may differ at each import"
        return None

    def reseeder(self) -> Callable[[], None] | None:
        """What a child must call first, if anything."""
        calls: list[tuple[Any, tuple[Any, ...]]] = []
        for name, (_, _, reseed_name) in _STREAMS.items():
            module, seeded = sys.modules.get(name), self._seeds.get(name) is not None
            if module and seeded and name == "random":
                calls.append((module.setstate, (module.getstate(),)))
            elif module and not seeded and reseed_name:
                calls.append((getattr(module, reseed_name), ()))

        def reseed() -> None:
            for function, arguments in calls:
                function(*arguments)

        return reseed if calls else None
