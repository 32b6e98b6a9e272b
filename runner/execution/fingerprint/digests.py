"""What a task would compute with: its code, and the values that the code reads.

Loaded functions count by their bytecode. A variable counts by its value where that is the same at
each import, or where a script set it; otherwise by the statements that define and fill it.
"""

from __future__ import annotations

import ast
import os
from collections.abc import Mapping
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

from runner.execution.fingerprint import mutations, passive
from runner.execution.fingerprint.bytecode import digest, facts_of
from runner.execution.fingerprint.definitions import Definitions, Modules
from runner.execution.fingerprint.mutations import Mutations
from runner.execution.fingerprint.reach import PARTIAL, Digests, Namespace, Walk, is_script, joined
from runner.execution.fingerprint.sources import Definition, Source, Statement
from runner.model.tasks import AnyTask, Task

_LENGTH = 16


class Fingerprint(NamedTuple):
    code: str  # decides whether a stored result is stale
    state: str  # decides whether another worker may help with a caller's batch


def fingerprint(task: AnyTask) -> Fingerprint:
    return fingerprints({task.name: task})[task.name]


def fingerprints(tasks: Mapping[str, AnyTask]) -> dict[str, Fingerprint]:
    modules, data = Modules(), dict[frozenset[int], Digests]()
    return {name: _fingerprint(task, modules, data) for name, task in tasks.items()}


def _fingerprint(task: AnyTask, modules: Modules, data: dict[frozenset[int], Digests]) -> Fingerprint:
    # Only a first walk can tell which values the code changes, and those must not count.
    values = _Values(modules, Definitions(modules, []), Mutations(), data.setdefault(frozenset(), {}))
    values.run(task)
    changed, files = Mutations(values.functions, values.bound_methods), sorted(values.files)
    shared = data.setdefault(frozenset(changed.objects), {})
    if changed:
        values = _Values(modules, Definitions(modules, []), changed, shared)
        values.run(task)
    if task.version is None:
        walk = _Code(modules, Definitions(modules, files), changed, shared)
        root = walk.run(task)
        whole = sorted(map(_file_digest, files)) if walk.has_failed else []  # rather than miss an edit
        code = digest(root, sorted(walk.tokens), sorted(walk.definitions.tokens), whole)
    else:
        code = digest(task.version)
    return Fingerprint(code[:_LENGTH], digest(code, sorted(values.tokens))[:_LENGTH])


def _file_digest(file: str) -> str:
    try:
        with open(file, "rb") as opened:
            return digest(opened.read())
    except OSError:
        return ""


class _Values(Walk):
    """Counts every plain value, and no code."""

    def on_end(self, task: AnyTask, found: str) -> None:
        # What is imported inside a function is known by its source, but may be loaded by now.
        for source, name in sorted(self.definitions.variables, key=lambda each: (each[0].file, each[1])):
            space = self.modules.loaded.get(source.file, {})
            if name in space and not self.definitions.is_literal(source, name):
                self._count(space, {name: space[name]})

    def on_task(self, task: AnyTask) -> str:
        self._count(task, {"function": task.function})
        for each in (task.schema, *task.children):
            self.value(each)
        return "task"

    def on_function(self, function: FunctionType, source: Source | None) -> str:
        cells = mutations.cells(function)
        for name, value in mutations.closure(function).items():
            self._count(cells[name], {name: value})
        self._count(function, {**mutations.defaults(function), **_own_attributes(function)})
        self.value(vars(function).get("__wrapped__"))
        return "function"

    def on_class(self, kind: type, members: dict[str, Any], space: Namespace) -> None:
        for name in [name for name in members if name.startswith("__")]:
            self.value(members.pop(name))
        self._count(kind, members, passive.of_class(kind, "__qualname__"))

    def on_global(self, space: Namespace, name: str, reader: str) -> None:
        # Two modules may each have a variable of this name. The task's own may be loaded under any name.
        is_own = is_script(space) or space is self.functions[0].__globals__
        self._count(
            space, {name: space.get(name)}, "" if is_own else os.path.basename(space.get("__file__") or "")
        )

    def _count(self, owner: object, values: Mapping[str, Any], where: str = "") -> None:
        for name, value in sorted(values.items()):
            found = self.member(owner, name, value)
            is_code = passive.is_a(value, (FunctionType, ModuleType, Task, type))
            if not is_code and found not in ("function", PARTIAL):
                self.tokens.add(digest(where, name, found))


class _Code(Walk):
    """Counts code, and the values that are part of it."""

    def on_end(self, task: AnyTask, found: str) -> None:
        if found.startswith(PARTIAL):  # as in `work = task(scorer(load("a.bin")))`
            for source in filter(None, map(self.modules.source, sorted(self.files))):
                if not any(map(source.is_task, _decorators(source, getattr(task, "__qualname__", "")))):
                    self.definitions.add_statements("", _task_assignments(source))

    def on_task(self, task: AnyTask) -> str:
        if task.version is not None:
            found = digest(task.version)
        else:
            children = sorted(joined([each.name, self.value(each)]) for each in task.children)
            found = joined([self.value(task.function), self.value(task.schema), *children])
        self.tokens.add(found)
        return found

    def on_function(self, function: FunctionType, source: Source | None) -> str:
        qualname, cells = function.__code__.co_qualname, mutations.cells(function)
        parts = [facts_of(function.__code__).digest, self.value(vars(function).get("__wrapped__"))]
        for name, cell in cells.items():
            parts.append(self.member(cell, name, mutations.closure(function).get(name)))
        parts += map(self.value, _mapped_by_name(function))
        defaults = [joined([k, self.value(v)]) for k, v in sorted(mutations.defaults(function).items())]
        if source:
            self.definitions.add_statements(qualname, source.headers(qualname))
            written = _defaults(source, qualname)
            varies = not source.is_script and not self._are_literal(source, written)
            if varies or joined(defaults).startswith(PARTIAL):
                self.definitions.add_statements(qualname, [Statement(ast.Expr(e), source) for e in written])
            defaults = [] if varies else defaults
        self.tokens.add(found := joined(parts + defaults))
        own = sorted(_own_attributes(function).items())
        return joined([found, *(k + self.value(v) for k, v in own if not self.changed.assigns(function, k))])

    def on_class(self, kind: type, members: dict[str, Any], space: Namespace) -> None:
        qualname, source = passive.of_class(kind, "__qualname__"), self.source_of(space)
        headers = source.headers(qualname) if source else []
        self.definitions.add_statements(qualname, headers)
        varying: set[str] = set()
        if source and headers:
            name = qualname.partition(".")[0]
            if not source.is_script and not self.definitions.is_literal(source, name):
                self.definitions.add_name(source, (name,))
                varying.update(members)
            for node in [each for header in headers for each in getattr(header.node, "body", [])]:
                if not source.is_script and not self._are_literal(source, [getattr(node, "value", node)]):
                    varying |= Statement(node, source).binds
        for name, value in sorted(members.items()):
            if self.changed.assigns(kind, name):
                continue
            found = self.value(value)
            if name not in varying:
                self.tokens.add(digest(qualname, name, found))

    def on_global(self, space: Namespace, name: str, reader: str) -> None:
        value, source = space.get(name), self.source_of(space)
        found = self.member(space, name, value)
        by_value = (
            source is None
            or passive.is_a(value, ModuleType)
            or self.definitions.is_literal(source, name)
            or (source.is_script and not self.definitions.is_installed(source, name))
        )
        # Statements say more than a bare type does, and say the same of a script and of an entry.
        is_hidden = found == PARTIAL or (source and found == PARTIAL + passive.label(type(value)))
        if by_value and not is_hidden:
            self.tokens.add(digest(reader, name, found))
        if source and (not by_value or found.startswith(PARTIAL)):
            self.definitions.add_name(source, (name,))

    def _are_literal(self, source: Source, nodes: list[Any]) -> bool:
        return all(node is None or self.definitions.is_literal_expression(source, node) for node in nodes)


def _mapped_by_name(function: FunctionType) -> list[AnyTask]:
    """The tasks of its module that it may name, as in `ctx.map("pages", "render", ...)`."""
    if "map" not in facts_of(function.__code__).names:
        return []
    constants = list(function.__code__.co_consts)
    for each in constants:
        constants += each.co_consts if type(each) is CodeType else ()
    texts = {each for each in constants if type(each) is str}
    tasks = {each.name: each for each in list(function.__globals__.values()) if passive.is_a(each, Task)}
    return [tasks[name] for name in sorted(texts & tasks.keys())]


def _own_attributes(function: FunctionType) -> dict[str, Any]:
    return {name: value for name, value in vars(function).items() if not name.startswith("__")}


def _decorators(source: Source, qualname: str) -> list[ast.expr]:
    return [each for node in source.definitions(qualname) for each in node.decorator_list]


def _defaults(source: Source, qualname: str) -> list[ast.expr]:
    listed = [node.args for node in source.definitions(qualname) if not isinstance(node, ast.ClassDef)]
    return [each for args in listed for each in (*args.defaults, *args.kw_defaults) if each]


def _task_assignments(source: Source) -> list[Statement]:
    others = [each for each in source.statements if not isinstance(each.node, Definition)]
    return [each for each in others if any(path[-1] in ("task", "Task") for path in each.calls)]
