"""Finding the file of a user's module without importing anything."""

from __future__ import annotations

import os
import sys

from runner.execution.fingerprint.passive import attributes
from runner.execution.tracebacks import is_users


def find(module: str, level: int, importer: str) -> str | None:
    """A file, or the folder of a package that has none. None if it is missing or installed."""
    parts = module.split(".") if module else []
    if level:
        folder = importer
        for _ in range(level):
            folder = os.path.dirname(folder)
        place = _package(folder)
    else:
        place = _top_level(parts.pop(0), importer)
    for part in parts:
        place = place and submodule(place, part)
    return place if place and is_users(place) else None


def submodule(place: str, name: str) -> str | None:
    folder = place.removesuffix(f"{os.sep}__init__.py")
    return _search(name, [folder]) if os.path.isdir(folder) else None


def _top_level(name: str, importer: str) -> str | None:
    if file := attributes(sys.modules.get(name)).get("__file__"):
        return str(file)
    if name in sys.builtin_module_names:
        return None
    # An editable install may be known only to the finder that setuptools writes for it.
    editable = [attributes(each) for key, each in list(sys.modules.items()) if key.startswith("__editable__")]
    mapped = [os.path.dirname(each["MAPPING"][name]) for each in editable if name in each.get("MAPPING", ())]
    return _search(name, [*map(os.path.abspath, sys.path), *mapped, os.path.dirname(importer)])


def _search(name: str, folders: list[str]) -> str | None:
    stems = [os.path.join(folder, name) for folder in folders]
    files = (file for stem in stems for file in (os.path.join(stem, "__init__.py"), f"{stem}.py"))
    return next(filter(os.path.isfile, files), None) or next(filter(os.path.isdir, stems), None)


def _package(folder: str) -> str | None:
    file = os.path.join(folder, "__init__.py")
    return file if os.path.isfile(file) else folder
