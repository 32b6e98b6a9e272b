"""Which loaded values a set of functions changes, so that running them alters no fingerprint."""

from __future__ import annotations

import contextlib
from collections.abc import Collection
from types import FunctionType, ModuleType
from typing import Any

from runner.execution.fingerprint import passive
from runner.execution.fingerprint.bytecode import Change, facts_of
from runner.execution.fingerprint.passive import is_a

_CONSTRUCTORS = ("__init__", "__new__", "__post_init__", "__setstate__", "__setattr__", "model_post_init")


class Mutations:
    def __init__(self, functions: Collection[FunctionType] = (), bound: Collection[str] = ()) -> None:
        """`bound` names the methods that are held, and so may run though no code names them."""
        self.objects: set[int] = set()  # by id
        self._variables: dict[int | str, set[str]] = {}  # by the owner's id, or its class's name
        named = set(bound).union(*(facts_of(each.__code__).names for each in functions))
        for function in functions:
            code = function.__code__
            owner, _, name = code.co_qualname.rpartition(".")
            is_method = bool(owner) and not owner.endswith(">")
            if is_method and name not in named and not name.startswith("__"):
                continue  # such as a `fit` that only the caller uses
            for change in facts_of(code).changes:
                if not (is_method and change.scope == "local" and change.path[0] == code.co_varnames[0]):
                    with contextlib.suppress(Exception):  # an odd value then counts as it is
                        self._note(function, change)
                elif name not in _CONSTRUCTORS and change.path[1:]:
                    self._variables.setdefault(owner, set()).add(change.path[1])

    def __bool__(self) -> bool:
        return bool(self.objects or self._variables)

    def assigns(self, owner: object, name: str | None = None) -> bool:
        """Whether that name, or any, is assigned in a module's dict, a cell, a class or an instance."""
        if not self._variables:
            return False
        kind: Any = owner if is_a(owner, type) else type(owner)
        classes = [passive.of_class(each, "__qualname__") for each in passive.of_class(kind, "__mro__")]
        found = [self._variables[each] for each in (id(owner), *classes) if each in self._variables]
        return any(name is None or name in names for names in found)

    def _note(self, function: FunctionType, change: Change) -> None:
        (name, *rest), owner = change.path, object()
        if change.scope == "global":
            owner, values = function.__globals__, function.__globals__
        elif change.scope == "closure":
            owner, values = cells(function)[name], closure(function)
        else:
            values = defaults(function)
        value = values.get(name)
        for attribute in rest:
            is_last = change.how == "assigned" and attribute is rest[-1]
            if type(value) in passive.ATOMS:
                return
            own = passive.attributes(value) if is_a(value, (type, ModuleType)) else passive.fields(value)
            if passive.contents(value) is not None or (attribute not in own and not is_last):
                return self._note_object(value, change)
            owner, name, value = own if is_a(value, ModuleType) else value, attribute, own.get(attribute)
        if change.how == "assigned":
            self._variables.setdefault(id(owner), set()).add(name)
        else:
            self._note_object(value, change)

    def _note_object(self, value: Any, change: Change) -> None:
        if type(value) in passive.ATOMS or is_a(value, (type, ModuleType)):
            return
        # A table's `add` or `sort` makes a new one, and an instance's methods speak for themselves.
        is_table = passive.label(type(value)).startswith(passive.TABLE_PACKAGES)
        if change.how != "method called" or not (is_table or passive.contents(value) is None):
            self.objects.add(id(value))


def cells(function: FunctionType) -> dict[str, Any]:
    return dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))


def closure(function: FunctionType) -> dict[str, Any]:
    found = {}
    for name, cell in cells(function).items():
        try:
            found[name] = cell.cell_contents
        except ValueError:
            pass  # not assigned yet
    return found


def defaults(function: FunctionType) -> dict[str, Any]:
    names = function.__code__.co_varnames[: function.__code__.co_argcount]
    by_position = zip(names[::-1], (function.__defaults__ or ())[::-1], strict=False)
    return {**dict(by_position), **(function.__kwdefaults__ or {})}
