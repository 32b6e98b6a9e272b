"""Keeps a generation on the code that it loaded, whatever happens to the user's files afterwards."""

import marshal
import os
from collections.abc import Iterator
from importlib.machinery import ModuleSpec, SourceFileLoader
from typing import Any

from runner_pool import origins


def _users_modules() -> Iterator[ModuleSpec]:
    for namespace in origins.users_namespaces():
        if (spec := namespace.get("__spec__")) and type(spec.loader) is SourceFileLoader:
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
    """Makes a child import what `save` found, whatever is on disk now."""
    with open(os.path.join(folder, "code"), "rb") as file:
        code = marshal.loads(file.read())
    from_disk = SourceFileLoader.get_code

    def get_code(loader: SourceFileLoader, name: str) -> Any:
        return code.pop(loader.path, None) or from_disk(loader, name)

    SourceFileLoader.get_code = get_code  # type: ignore[method-assign,assignment]
