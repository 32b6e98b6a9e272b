"""Tells the user's own code from the standard library, installed packages and the pool's code."""

import os
import sys
from collections.abc import Iterator
from types import ModuleType
from typing import Any

_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep
_pool_folders: tuple[str, ...] = ()
_users_installed: list[str] = []


def configure(pool_folders: list[str], users_packages: list[str]) -> None:
    """`users_packages` count as the user's even where they are installed."""
    global _pool_folders
    _pool_folders = tuple(folder + os.sep for folder in pool_folders)
    _users_installed[:] = [f"-packages/{name}{end}" for name in users_packages for end in "/."]


def is_package(path: str) -> bool:
    """Whether the file belongs to an installed package that is not the user's."""
    return is_installed(path) and not any(part in path for part in _users_installed)


def is_users(path: str) -> bool:
    if is_installed(path):
        return not is_package(path)
    if path.startswith("<"):  # frozen or generated, unless it was typed
        return path.startswith(("<stdin", "<ipython", "<python-input"))
    return os.path.isabs(path) and not path.startswith((_STANDARD_LIBRARY, *_pool_folders))


def is_installed(path: str) -> bool:
    return "/site-packages/" in path or "/dist-packages/" in path


def namespaces() -> Iterator[dict[str, Any]]:
    """The globals of every loaded module."""
    for module in list(sys.modules.values()):
        if issubclass(type(module), ModuleType):
            yield object.__getattribute__(module, "__dict__")  # getattr would trigger a lazy module


def users_namespaces() -> list[dict[str, Any]]:
    return [each for each in namespaces() if is_users(str(each.get("__file__")))]
