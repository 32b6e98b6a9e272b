"""Decides who runs each exit hook that an import registered: every job, or the template."""

import atexit
import os
import sys
from types import CodeType
from typing import Any

from runner_pool import cpython, origins
from runner_pool.sharing import libraries
from runner_pool.sharing.findings import Findings, Hazard, Hook
from runner_pool.sharing.patches import Patches
from runner_pool.sharing.users_code import UsersCode

# A hook that deletes may take what the template made, and later jobs need.
_DELETING = {"rmtree", "_rmtree", "unlink", "rmdir", "removedirs", "cleanup", "_cleanup"}
# Follows a folder's name, where a task joins it to a file name that is the same in every job.
_FIXED_NAME = r"""(\.name)?\)?(\s*[,/+]\s*["']|\})[\w./-]+["']"""


class ExitHooks:
    def __init__(self, patches: Patches) -> None:
        self._hooks: list[tuple[Hook, bool]] = []  # with whether the user's code registered it
        self._older_finalizers = set(cpython.exit_finalizers())
        patches.watch(atexit, "register", self._registered)
        patches.watch(atexit, "unregister", self._unregistered)

    def survey(self, found: Findings, code: UsersCode, objects: list[Any]) -> None:
        for hook, is_users in self._hooks:
            if _is_for_jobs(hook[0], is_users, found):
                found.exit_hooks.append(hook)
        for finalizer, function in cpython.exit_finalizers().items():
            is_wanted = _place(function) or getattr(function, "__name__", "") in ("close", "flush")
            if finalizer not in self._older_finalizers and is_wanted and _is_for_jobs(function, True, found):
                found.finalizers.append(finalizer)
        if code.in_functions(r"def __del__"):
            for place in {_place(getattr(kind, "__del__", None)) for kind in set(map(type, objects))} - {
                None
            }:
                found.hazards.append(Hazard("must run for an object that the import made", place))
        lines = code.ran(r"\b(mkdtemp|TemporaryDirectory)\(")
        if lines and any(
            code.in_functions(rf"\b{name}\b{_FIXED_NAME}") for name in _empty_temporary_folders()
        ):
            found.hazards.append(Hazard("makes a folder in which jobs would share a file", str(lines[0])))

    def _registered(self, _: object, function: Any, /, *args: Any, **kwargs: Any) -> None:
        caller = cpython.frame(2).f_code.co_filename
        self._hooks.append(((function, args, kwargs), origins.is_users(caller)))

    def _unregistered(self, _: object, function: Any) -> None:
        self._hooks = [each for each in self._hooks if each[0][0] != function]


def _is_for_jobs(function: Any, is_users: bool, found: Findings) -> bool:
    while hasattr(function, "func"):  # a partial
        function = function.func
    name, module = getattr(function, "__name__", ""), getattr(function, "__module__", None) or ""
    body = getattr(function, "__code__", None)
    if place := _place(function):
        if _deletes(body, getattr(function, "__globals__", {}), set()):
            remedy = "make and remove the files inside the task"
            found.hazards.append(Hazard("deletes files at exit, which jobs would share", place, remedy))
        return True
    if name in _DELETING or function is os.remove or _deletes(body, {}, set()):
        return False
    if is_users:
        return True
    # A library's compiled hook takes down what its threads use. Logging's is part of every job's exit.
    is_compiled = not isinstance(body, CodeType) or not body.co_filename.endswith(".py")
    return not (
        is_compiled or module.partition(".")[0] in (*libraries.IDLE_HOOK_PACKAGES, "weakref", "logging")
    )


def _place(function: Any) -> str | None:
    """Where the user defined it, if they did."""
    body = getattr(function, "__code__", None)
    if isinstance(body, CodeType) and origins.is_users(body.co_filename):
        return f"{os.path.basename(body.co_filename)}:{body.co_firstlineno} (`{body.co_name}`)"
    return None


def _deletes(body: Any, namespace: dict[str, Any], seen: set[CodeType]) -> bool:
    """Follows calls of the user's other functions."""
    if not isinstance(body, CodeType) or body in seen:
        return False
    seen.add(body)
    if not _DELETING.isdisjoint(body.co_names) or {"os", "remove"} <= {*body.co_names}:
        return True
    called = [namespace[name].__code__ for name in body.co_names if _place(namespace.get(name))]
    return any(_deletes(each, namespace, seen) for each in (*called, *body.co_consts))


def _empty_temporary_folders() -> list[str]:
    """The names of globals. A folder with something in it is taken to hold data that jobs only read."""
    tempfile, names = sys.modules.get("tempfile"), []
    for namespace in origins.users_namespaces() if tempfile else ():
        for name, value in namespace.items():
            if tempfile and type(value) is tempfile.TemporaryDirectory:
                value = value.name
            if issubclass(type(value), str | os.PathLike) and os.path.isdir(value) and not os.listdir(value):
                names.append(name)
    return names
