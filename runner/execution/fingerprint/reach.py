"""A walk over the loaded functions, classes and values that a task can reach."""

from __future__ import annotations

import functools
import re
import sys
from collections.abc import Callable, Mapping
from types import BuiltinFunctionType, FunctionType, MemberDescriptorType, MethodType, ModuleType
from typing import Any

from runner.execution.fingerprint import mutations, passive
from runner.execution.fingerprint.bytecode import Path, digest, facts_of
from runner.execution.fingerprint.definitions import Definitions, Modules
from runner.execution.fingerprint.passive import ATOMS, attributes, is_a, of_class
from runner.execution.fingerprint.sources import Source
from runner.execution.tracebacks import is_users
from runner.model.tasks import AnyTask, Task

Namespace = Mapping[str, Any]
Digests = dict[int, tuple[object, str]]  # by id; holding the value keeps its id from being reused
PARTIAL = "?"  # starts the digest of a value that shows only part of what it is
_PLACE = {"__name__", "__file__", "__doc__", "__package__", "__spec__", "__path__", "__loader__"}
_FIELD_LISTS = ("__dataclass_fields__", "__pydantic_fields__")
_CONTAINERS = (dict, list, tuple, set, frozenset)
_MAX_DEPTH = 40


class Walk:
    """Digests values. A subclass decides which digests count, by adding them to `tokens`."""

    def __init__(
        self, modules: Modules, definitions: Definitions, changed: mutations.Mutations, data: Digests
    ) -> None:
        """`data` holds the digests of values with no code in them, which walks share."""
        self.modules, self.definitions, self.changed, self._data = modules, definitions, changed, data
        self.tokens: set[str] = set()
        self.functions: list[FunctionType] = []
        self.bound_methods: set[str] = set()
        self.files: set[str] = set()
        self.has_failed = False
        self._seen: Digests = {}
        self._waiting: list[Callable[[], object]] = []
        self._script: Namespace = {}
        self._depth = self._code_met = 0

    def run(self, task: AnyTask) -> str:
        found = self.value(task)
        self._finish()
        self._waiting.append(lambda: self.on_end(task, found))
        self._finish()
        return found

    def _finish(self) -> None:
        while self._waiting:
            try:
                self._waiting.pop()()
            except Exception:  # one odd value must not hide the rest
                self.has_failed = True

    def on_task(self, task: AnyTask) -> str:
        raise NotImplementedError

    def on_function(self, function: FunctionType, source: Source | None) -> str:
        raise NotImplementedError

    def on_class(self, kind: type, members: dict[str, Any], space: Namespace) -> None:
        raise NotImplementedError

    def on_global(self, space: Namespace, name: str, reader: str) -> None:
        raise NotImplementedError

    def on_end(self, task: AnyTask, found: str) -> None:
        raise NotImplementedError

    def source_of(self, space: Namespace) -> Source | None:
        file = space.get("__file__")
        return self.modules.source(file, is_script(space)) if type(file) is str else None

    def member(self, owner: object, name: str, value: Any) -> str:
        return PARTIAL if self.changed.assigns(owner, name) else self.value(value)

    def value(self, value: Any) -> str:
        if type(value) in ATOMS:
            return hex(value) if type(value) is int else ascii(value)
        if known := self._data.get(id(value)):
            return known[1]
        if known := self._seen.get(id(value)):
            self._code_met += 1
            return known[1]
        if self._depth > _MAX_DEPTH:
            self._code_met += 1
            self._waiting.append(lambda: self.tokens.add(self.value(value)))
            return "deep"
        self._seen[id(value)], before = (value, "cycle"), self._code_met
        self._depth += 1
        try:
            found = self._digest(value)
        except Exception:
            found, self.has_failed = PARTIAL, True
            self._code_met += 1
        self._depth -= 1
        if id(value) in self.changed.objects:
            found = PARTIAL
        (self._data if self._code_met == before else self._seen)[id(value)] = value, found
        return found

    def _digest(self, value: Any) -> str:
        kind = type(value)
        if kind not in _CONTAINERS and (found := self._code(value)) is not None:
            self._code_met += 1
            return found
        if kind is MethodType and type(value.__func__) is FunctionType:
            self.bound_methods.add(value.__func__.__code__.co_name)
        is_own = kind not in _CONTAINERS and self._space_of(kind) is not None
        parts, inner = [self.value(kind) if is_own else passive.label(kind)], passive.contents(value)
        if inner is not None:
            parts += self._items(inner, is_ordered=not is_a(value, (set, frozenset)))
        elif not is_own and not passive.is_record(value):
            self._code_met += 1
            return self._wrapper(parts[0], attributes(value))
        if inner is None or is_own:
            self._code_met += 1  # which fields count differs from task to task
            for name, each in sorted(passive.fields(value).items()):
                if name == "__wrapped__" or not (_is_reserved(name) or self.changed.assigns(value, name)):
                    parts += [name, self.value(each)]
            if self.changed.assigns(value):
                parts.append(PARTIAL)
        return joined(parts)

    def _items(self, items: list[Any], is_ordered: bool) -> list[str]:
        if ATOMS.issuperset(map(type, items)):
            try:
                return [digest(items if is_ordered else sorted(map(ascii, items)))]
            except ValueError:
                pass  # an integer with too many digits
        found = [self.value(each) for each in items]
        return found if is_ordered else sorted(found)

    def _code(self, value: Any) -> str | None:
        if is_a(value, Task):
            return self.on_task(value)
        if is_a(value, ModuleType):
            if not is_users_space(space := attributes(value)):
                return digest(space.get("__name__"))
            if type(file := space.get("__file__")) is str:
                self.definitions.add_name(file, ())  # any part of it may be used
            return "module"
        if is_a(value, type):
            if (home := self._space_of(value)) is None:
                return digest(passive.label(value))
            self._waiting.append(functools.partial(self._class, value, home))
            return digest(of_class(value, "__qualname__"))
        if type(value) is BuiltinFunctionType:
            return joined([value.__name__, self.value(value.__self__)])
        return self._function(value) if type(value) is FunctionType else None

    def _function(self, function: FunctionType) -> str:
        space, code = function.__globals__, function.__code__
        if not _is_users_function(function):
            name = f"{str(space.get('__name__')).partition('.')[0]}.{code.co_name}"
            if not function.__closure__:
                return digest(name)
            return self._wrapper(name, {**mutations.closure(function), **vars(function)})
        self.functions.append(function)
        self._script = self._script or (space if is_script(space) else {})
        if type(file := space.get("__file__")) is str:
            self.files.add(file)
        source, facts = self.source_of(space), facts_of(code)
        for path in facts.globals_read():
            self._waiting.append(functools.partial(self._global, space, path, facts.digest))
        for found in facts.imports:
            self._waiting.append(functools.partial(self.definitions.add_import, found, code.co_filename))
        return self.on_function(function, source)

    def _wrapper(self, name: str, held: Mapping[str, Any]) -> str:
        """An installed package's object counts by its type, and by any of the user's code that it holds."""
        for _, each in sorted(held.items()):
            if is_a(each, (FunctionType, functools.partial, Task)):
                self.value(each)
        if "__wrapped__" in held:
            for each in passive.contents(held.get("registry")) or []:  # of singledispatch
                self.value(each)
            return self.value(held["__wrapped__"])
        return PARTIAL + name

    def _global(self, space: Namespace, path: Path, reader: str) -> None:
        name, source = path[0], self.source_of(space)
        if name in _PLACE:
            return
        value = space.get(name)
        if is_a(value, ModuleType) and not self.changed.assigns(space, name):
            inner = attributes(value)
            if path[1:] and is_users_space(inner):
                return self._global(inner, path[1:], digest(reader, name))
        if name in space or self.changed.assigns(space, name):
            return self.on_global(space, name, reader)
        if source:  # a built-in, or what a lazy module has yet to load
            self.definitions.add_name(source, () if name == "globals" else path)
            if "__getattr__" in space:
                self.definitions.add_name(source, ("__getattr__",))

    def _class(self, kind: type, space: Namespace) -> None:
        # Shipping drops a class's slots.
        own = {k: v for k, v in dict(attributes(kind)).items() if type(v) is not MemberDescriptorType}
        members = {k: v for k, v in own.items() if not _is_reserved(k) or _is_users_method(v)}
        members.pop("__annotate_func__", None)
        members["__bases__"] = [*of_class(kind, "__bases__"), type(kind)]
        space = space or self._script
        source = self.source_of(space)
        if not (source and source.definitions(of_class(kind, "__qualname__"))):
            members |= {name: own[name] for name in _FIELD_LISTS if own.get(name)}
            if passive.class_attribute(type(kind), "__struct_defaults__") is not None:
                members["__struct_defaults__"] = kind.__struct_defaults__  # type: ignore[attr-defined]
            annotations = members["__annotations__"] = _annotations(kind)
            words = re.findall(r"\w+", " ".join(each for each in annotations.values() if type(each) is str))
            module = attributes(sys.modules.get(of_class(kind, "__module__")))
            members["__named__"] = [module[each] for each in words if is_a(module.get(each), type)]
        self.on_class(kind, members, space)

    def _space_of(self, kind: type) -> Namespace | None:
        """The globals of a user's class; None for any other. A shipped class may have none to show."""
        name = of_class(kind, "__module__")
        if name != "__main__" and name in sys.modules:
            space = attributes(sys.modules[name])
            return space if is_users_space(space) else None
        for each in list(attributes(kind).values()):
            if type(each) is FunctionType and each.__globals__.get("__name__") == name:
                return each.__globals__ if is_users_space(each.__globals__) else None
        return {} if name == "__main__" else None


def joined(parts: list[str]) -> str:
    return (PARTIAL if any(each.startswith(PARTIAL) for each in parts) else "") + digest(parts)


def is_script(space: Namespace) -> bool:
    return str(space.get("__name__", "__main__")) == "__main__"


def is_users_space(space: Namespace) -> bool:
    if type(file := space.get("__file__")) is str:
        return is_script(space) or is_users(file)
    if "__path__" in space:
        return any(map(is_users, space["__path__"]))
    return (
        space.get("__spec__") is None
        and str(space.get("__name__")).split(".")[0] not in sys.stdlib_module_names
    )


def _is_users_function(function: FunctionType) -> bool:
    """Not the methods that a dataclass or a named tuple generates."""
    code, space = function.__code__, function.__globals__
    is_generated = code.co_qualname.startswith("__create_fn__") or "_tuple_new" in space
    return not is_generated and is_users_space(space)


def _is_users_method(value: Any) -> bool:
    for _ in range(10):
        if type(value) is FunctionType and _is_users_function(value):
            return True
        is_bound = type(value) in (classmethod, staticmethod)
        value = value.__func__ if is_bound else attributes(value).get("__wrapped__")
    return False


def _annotations(kind: type) -> dict[str, Any]:
    if sys.version_info >= (3, 14):
        try:  # shipping evaluates them, and keeps no other form
            return dict(of_class(kind, "__annotations__"))
        except Exception:
            return {}
    return dict(attributes(kind).get("__annotations__", {}))


def _is_reserved(name: str) -> bool:
    """Python and libraries keep their own records under such names."""
    return (name.startswith("_") and name.endswith("_")) or name == "_abc_impl"
