"""Entries: finding one without importing it, as a supervisor must, and importing it."""

from __future__ import annotations

import importlib
import importlib.machinery
import os
import re
import sys
from collections.abc import Iterable
from types import CodeType, ModuleType
from typing import TypedDict

from runner.execution.tracebacks import failure_from
from runner.model.cpython import short_hash
from runner.model.errors import EntryError
from runner.model.tasks import AnyTask, Task


class Entry(TypedDict):
    target: str  # an absolute path, or a dotted name
    only: str | None  # the one task to take


def locate(given: str | os.PathLike[str]) -> Entry:
    """Leaves symbolic links alone, so that a reload follows them afresh."""
    text = os.fspath(given)
    target, colon, only = text.rpartition(":")
    if not colon or os.path.exists(text):
        target, only = text, ""
    elif match := re.fullmatch(r"(.*?\.py):(.+)", text):
        target, only = match.groups()
    if os.path.isfile(target):
        return {"target": absolute(target), "only": only or None}
    if target.endswith(".py") or not all(part.isidentifier() for part in target.split(".")):
        problem = "is a folder, not a Python file" if os.path.isdir(target) else "does not exist"
        raise EntryError(f"the entry {target} {problem} (looking from {os.getcwd()})")
    return {"target": target, "only": only or None}


def absolute(path: str | os.PathLike[str]) -> str:
    """Keeps symbolic links, those by which the shell reached the working folder included."""
    told = os.environ.get("PWD", "")
    here = told if os.path.isabs(told) and os.path.realpath(told) == os.getcwd() else os.getcwd()
    return os.path.join(here, path) if path else here


def pinned(entry: Entry) -> Entry:
    """With its symbolic links resolved."""
    return {**entry, "target": os.path.realpath(entry["target"])} if is_file(entry) else entry


def is_file(entry: Entry) -> bool:
    return os.path.isabs(entry["target"])


def packages(entries: Iterable[Entry]) -> list[str]:
    """The top-level packages of those that are given as modules."""
    return [entry["target"].partition(".")[0] for entry in entries if not is_file(entry)]


def load(entry: Entry) -> list[AnyTask]:
    target, only = entry["target"], entry["only"]
    try:
        module = _import_file(target) if os.path.isabs(target) else importlib.import_module(target)
    except BaseException as error:
        if isinstance(error, ModuleNotFoundError) and f"{target}.".startswith(f"{error.name}."):
            raise EntryError(
                f"the entry {target} is neither a file nor a module that can be imported"
            ) from None
        if isinstance(error, KeyboardInterrupt):
            raise
        stack = failure_from(error).stack
        stack = re.sub(r'  File "<frozen importlib.*\n', "", stack)
        raise EntryError(f"the entry {target} failed to import:\n{stack.rstrip()}") from None
    found = {name: each for name, each in vars(module).items() if isinstance(each, Task)}
    if only:
        picked = [each for name, each in found.items() if only in (each.name, name)]
        if not picked:
            names = ", ".join(each.name for each in found.values()) or "none"
            raise EntryError(f"the entry {target} has no task {only!r}; it has: {names}")
        return picked[:1]
    exported = [each for name, each in found.items() if name in getattr(module, "__all__", found)]
    if not exported:
        raise EntryError(f"the entry {target} exports no task; decorate a function with @task")
    return exported


def origin(task: AnyTask) -> str:
    """Tells tasks of one name apart when they are in different processes."""
    code = getattr(task.function, "__code__", None)
    name = getattr(task, "__qualname__", task.name)
    version = short_hash(ascii(_essence(code)).encode())[:6]
    return f"{name} in {file_of(task)} (version {version})"


def file_of(task: AnyTask) -> str:
    function = task.function
    while inner := getattr(function, "__wrapped__", None) or getattr(function, "func", None):
        function = inner
    file: str = getattr(getattr(function, "__code__", None), "co_filename", "?")
    return os.path.realpath(file) if os.path.isabs(file) else file


def _essence(value: object) -> object:
    """What code does, in a form that reads the same in every process."""
    if isinstance(value, CodeType):
        return value.co_code, value.co_names, [_essence(each) for each in value.co_consts]
    return sorted(map(repr, value)) if isinstance(value, frozenset) else value


def _import_file(path: str) -> ModuleType:
    """Under a name that other processes can import too, as multiprocessing needs."""
    folder, filename = os.path.split(path)
    stem = filename.removesuffix(".py")
    root, parts = folder, [] if stem == "__init__" else [stem]
    while os.path.exists(os.path.join(root, "__init__.py")):
        root, package = os.path.split(root)
        parts.insert(0, package)
    with open(path, "rb") as file:
        relative_levels = max(map(len, re.findall(rb"(?m)^\s*from\s+(\.+)", file.read())), default=0)
    # First on the path, an entry such as email.py would hide the standard library's module.
    _add_to_path(folder, first=root == folder and not _is_taken([stem], folder, path))
    # A folder without __init__.py serves as a package when imports need one, or the name is taken.
    while root != "/" and (len(parts) <= relative_levels or _is_taken(parts, root, path)):
        root, package = os.path.split(root)
        parts.insert(0, package)
    if (
        filename.endswith(".py")
        and not any("." in part for part in parts)
        and not _is_taken(parts, root, path)
    ):
        _add_to_path(root, first=len(parts) == 1)
        found = importlib.machinery.PathFinder.find_spec(parts[0])
        if found and not all(
            p.startswith(root) for p in found.submodule_search_locations or [found.origin or ""]
        ):
            _add_to_path(root, first=True)
        return importlib.import_module(".".join(parts))
    return _import_unnamed(path)


def _add_to_path(folder: str, first: bool) -> None:
    if first:
        sys.path.insert(0, folder)
    elif folder not in sys.path:
        sys.path.append(folder)


def _is_taken(parts: list[str], root: str, path: str) -> bool:
    loaded = sys.modules.get(parts[0])
    if loaded is None:
        return parts[0] in sys.stdlib_module_names
    places = list(getattr(loaded, "__path__", [getattr(loaded, "__file__", None) or ""]))
    return path not in places and os.path.join(root, parts[0]) not in places


def _import_unnamed(path: str) -> ModuleType:
    from importlib.util import module_from_spec, spec_from_loader

    name = re.sub(r"\W", "_", path)
    if name not in sys.modules:
        loader = importlib.machinery.SourceFileLoader(name, path)
        spec = spec_from_loader(name, loader, is_package=True)  # so that its relative imports work
        assert spec
        sys.modules[name] = module_from_spec(spec)
        loader.exec_module(sys.modules[name])
    return sys.modules[name]
