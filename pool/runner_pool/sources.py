"""Keeps a generation on the code that it loaded, whatever happens to the user's files afterwards."""

import marshal
import os
import sys
from collections.abc import Iterator
from importlib.machinery import ModuleSpec, SourceFileLoader
from types import ModuleType
from typing import Any

_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep


def _users_modules() -> Iterator[ModuleSpec]:
    for module in list(sys.modules.values()):
        # Not getattr, which would trigger the import of a lazy module.
        if issubclass(type(module), ModuleType):
            spec = object.__getattribute__(module, "__dict__").get("__spec__")
            if spec and type(spec.loader) is SourceFileLoader:
                path = spec.loader.path
                if not (path.startswith(_STANDARD_LIBRARY) or "-packages/" in path):
                    yield spec


def drop_recent_bytecode(loaded_at: float) -> None:
    """Python's cache compares whole seconds, so it would hide a quick second edit from a reload."""
    for spec in _users_modules():
        try:
            if spec.origin and spec.cached and os.stat(spec.origin).st_mtime > loaded_at - 1:
                os.unlink(spec.cached)
        except OSError:
            pass


def save(folder: str) -> None:
    code = {}
    for spec in _users_modules():
        assert isinstance(spec.loader, SourceFileLoader)
        try:
            code[spec.loader.path] = spec.loader.get_code(spec.loader.name)
        except (OSError, SyntaxError):
            pass  # it has changed since the import
    with open(os.path.join(folder, "code"), "wb") as file:
        marshal.dump(code, file)


def restore(folder: str) -> None:
    """Makes a spawned child import what `save` found, as a forked one inherits it."""
    with open(os.path.join(folder, "code"), "rb") as file:
        code = marshal.loads(file.read())
    from_disk = SourceFileLoader.get_code

    def get_code(loader: SourceFileLoader, name: str) -> Any:
        return code.pop(loader.path, None) or from_disk(loader, name)

    SourceFileLoader.get_code = get_code  # type: ignore[method-assign,assignment]
