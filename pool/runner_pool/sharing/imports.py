"""Records which installed modules are imported, and in what surroundings."""

import os
import sys
import time
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from typing import Any

from runner_pool import cpython, origins

# The environment, the import path and the working folder.
Surroundings = tuple[dict[bytes, bytes], list[str], str]
Import = tuple[str, Surroundings | None]  # None for the surroundings of the process that repeats it


def surroundings() -> Surroundings:
    try:
        folder = os.getcwd()
    except OSError:
        folder = ""
    return cpython.raw_environment().copy(), [each for each in sys.path if type(each) is str], folder


def enter(wanted: Surroundings) -> None:
    env, sys.path[:], folder = wanted
    change_environment(changes(cpython.raw_environment(), env))
    os.chdir(folder)


def changes(before: dict[bytes, bytes], after: dict[bytes, bytes]) -> dict[bytes, bytes | None]:
    return {name: after.get(name) for name in {*before, *after} if before.get(name) != after.get(name)}


def change_environment(changed: dict[bytes, bytes | None]) -> None:
    for name, value in changed.items():
        if value is None:
            os.environb.pop(name, None)
        else:
            os.environb[name] = value


class ImportWatch:
    """Sees only the outermost installed imports, as repeating those repeats the rest."""

    def __init__(self) -> None:
        self.depth = 0  # of installed imports under way
        self.loaded_users_code = False  # within the latest one
        self._thread = cpython.thread_id()

    def start(self) -> None:
        self.stop = cpython.wrap_importlib("_load_unlocked", self._around)

    def before_package(self) -> None:
        """An outermost import begins."""

    def after_package(self, name: str | None, seconds: float) -> None:
        """It has ended. `name` is None if it failed."""

    def after_module(self, name: str) -> None:
        """Any module has loaded, at any depth."""

    def _around(self, spec: ModuleSpec, *_: Any) -> Callable[[bool], None] | None:
        if cpython.thread_id() != self._thread or not spec.origin:
            return None
        if origins.is_users(spec.origin):
            self.loaded_users_code = True
            return None
        if not self.depth:
            self.loaded_users_code = False
            self.before_package()
        self.depth += 1
        started = time.monotonic()

        def ended(has_loaded: bool) -> None:
            if has_loaded:
                self.after_module(spec.name)
            self.depth -= 1
            if not self.depth:
                self.after_package(spec.name if has_loaded else None, time.monotonic() - started)

        return ended
