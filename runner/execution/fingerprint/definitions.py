"""The statements behind a name, and behind all that they use, across the user's modules."""

from __future__ import annotations

import ast
import sys
from collections.abc import Iterable, Iterator, Mapping
from types import ModuleType
from typing import Any

from runner.execution.fingerprint import module_files, sources
from runner.execution.fingerprint.bytecode import Import, Path, digest
from runner.execution.fingerprint.sources import Definition, Source, Statement

Variable = tuple[str, str]  # a file and a name


class Modules:
    """The user's modules as they are now. The tasks that are examined together share one."""

    def __init__(self) -> None:
        spaces = [vars(each) for each in list(sys.modules.values()) if type(each) is ModuleType]
        self.loaded: dict[str, Mapping[str, Any]] = {
            file: space
            for space in spaces
            if type(file := space.get("__file__")) is str and space.get("__name__") != "__main__"
        }
        self._sources: dict[tuple[str, bool], Source | None] = {}
        self._places: dict[tuple[str, int, str], str | None] = {}
        self._fillers: dict[Source, dict[Variable, list[Statement]]] = {}

    def source(self, file: str, is_script: bool = False) -> Source | None:
        if (file, is_script) not in self._sources:
            spec = None if is_script else self.loaded.get(file, {}).get("__spec__")
            self._sources[file, is_script] = sources.read(file, is_script, spec)
        return self._sources[file, is_script]

    def place(self, found: Import, importer: str) -> str | None:
        key = found.module, found.level, importer
        if key not in self._places:
            self._places[key] = module_files.find(*key)
        return self._places[key]

    def trail(self, start: Source | str, path: Path) -> Iterator[tuple[Source, Path]]:
        """Each module that a dotted name leads through, and the rest of the name there."""
        waiting, seen = [(start, path)], set()
        for where, path in waiting:
            if (where, path) in seen or len(path) > 20:
                continue
            seen.add((where, path))
            file = where if isinstance(where, str) else where.file
            source = self.source(where) if isinstance(where, str) else where
            if path and (inner := module_files.submodule(file, path[0])):
                waiting.append((inner, path[1:]))
            if source is None:
                continue
            yield source, path
            if path:
                named = [(each, each.path + path[1:]) for each in source.imported.get(path[0], [])]
                for found, rest in [*named, *((each, path) for each in source.imported.get("*", []))]:
                    if place := self.place(found, file):
                        waiting.append((place, rest))

    def fillers(self, source: Source) -> dict[Variable, list[Statement]]:
        """The module's statements that may change a variable, its own or another module's."""
        if source not in self._fillers:
            found = self._fillers[source] = {}
            for statement in source.statements:
                for variable in self._filled_by(statement):
                    found.setdefault(variable, []).append(statement)
        return self._fillers[source]

    def _filled_by(self, statement: Statement) -> set[Variable]:
        source = statement.source
        filled = {(at.file, name) for path in statement.fills for at, name in self._names(source, path)}
        for at, name in [each for path in statement.passes for each in self._names(source, path)]:
            if any(_may_be_container(each.node) for each in at.bound[name]):
                filled.add((at.file, name))
        waiting, seen = [(source, path) for path in statement.calls], set()
        for caller, path in waiting:
            for at, name in self._names(caller, path):
                for called in at.bound[name]:
                    if isinstance(called.node, Definition) and called not in seen:
                        seen.add(called)
                        waiting += [(at, each) for each in called.facts.globals_read()]
                        for change in called.facts.changes:
                            if change.scope == "global":
                                filled.add((at.file, change.path[0]))
                                filled |= {(s.file, n) for s, n in self._names(at, change.path)}
        return filled

    def _names(self, source: Source, path: Path) -> list[tuple[Source, str]]:
        return [(at, rest[0]) for at, rest in self.trail(source, path) if rest and rest[0] in at.bound]


class Definitions:
    """Gathers digests of the statements that one task depends on."""

    def __init__(self, modules: Modules, files: Iterable[str]) -> None:
        """`files` are those in which to look for statements that fill another module's variables."""
        self._modules = modules
        self._others = [source for file in files if (source := modules.source(file))]
        self.tokens: set[str] = set()
        self.variables: set[tuple[Source, str]] = set()
        self._seen: set[Statement] = set()

    def add_name(self, start: Source | str, path: Path) -> None:
        self._add([], [(start, path)])

    def add_import(self, found: Import, importer: str) -> None:
        if place := self._modules.place(found, importer):
            self.add_name(place, found.path)

    def add_statements(self, name: str, statements: list[Statement]) -> None:
        self._add([(name, statements)], [])

    def is_literal(self, source: Source, name: str, within: tuple[Variable, ...] = ()) -> bool:
        """Whether every import gives the variable the same value, all of which is in the source."""
        if (source.file, name) in within or len(within) > 20:
            return False
        within, defined = (*within, (source.file, name)), False
        for at, path in self._modules.trail(source, (name,)):
            if not path:
                defined = True
            elif self._fillers(at, path[0]):
                return False
            for statement in at.bound.get(path[0], []) if path else []:
                node = statement.node
                if isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
                    if not self.is_literal_expression(at, node.value, within):
                        return False
                elif not isinstance(node, Definition | ast.Import | ast.ImportFrom):
                    return False
                defined = defined or not statement.imports
        return defined

    def is_literal_expression(self, source: Source, node: ast.AST, within: tuple[Variable, ...] = ()) -> bool:
        if isinstance(node, ast.Name):
            return self.is_literal(source, node.id, within)
        if isinstance(node, ast.Tuple | ast.List | ast.Set | ast.Dict | ast.BinOp | ast.UnaryOp):
            inner = [each for each in ast.iter_child_nodes(node) if isinstance(each, ast.expr)]
            return all(self.is_literal_expression(source, each, within) for each in inner)
        return isinstance(node, ast.Constant | ast.Lambda)

    def is_installed(self, source: Source, name: str) -> bool:
        """Whether the name is only ever imported, and from an installed package."""
        found = [(at, path[0]) for at, path in self._modules.trail(source, (name,)) if path]
        statements = [each for at, name in found for each in at.bound.get(name, [])]
        return bool(statements) and all(isinstance(s.node, ast.Import | ast.ImportFrom) for s in statements)

    def _fillers(self, source: Source, name: str) -> list[Statement]:
        others = [each for each in self._others if each.file != source.file]
        fillers = [self._modules.fillers(each).get((source.file, name), []) for each in (source, *others)]
        return [each for found in fillers for each in found]

    def _add(self, groups: list[tuple[str, list[Statement]]], names: list[tuple[Source | str, Path]]) -> None:
        while groups or names:
            for source, path in self._modules.trail(*names.pop()) if names else []:
                for name in path[:1] or list(source.bound):
                    if not path:
                        names.append((source, (name,)))
                    elif (source, name) not in self.variables:
                        self.variables.add((source, name))
                        groups += self._groups(source, name)
            while groups:
                name, statements = groups.pop()
                if statements:
                    self.tokens.add(
                        digest(name, [(s.facts.digest, s.source.loaded_outline) for s in statements])
                    )
                for statement in set(statements) - self._seen:
                    self._seen.add(statement)
                    names += [(statement.source, path) for path in statement.reads]
                    for found in statement.facts.imports:
                        if place := self._modules.place(found, statement.source.file):
                            names.append((place, found.path))

    def _groups(self, source: Source, name: str) -> list[tuple[str, list[Statement]]]:
        bound, fillers = source.bound.get(name, []), self._fillers(source, name)
        for found in source.imported.get(name, []):
            # Not the whole statement, which may import other names too, nor a name that the folder gives.
            is_users = self._modules.place(found, source.file)
            self.tokens.add(digest(name, found.path, "" if is_users else found.module))
        wanted = {*(s for s in bound if not isinstance(s.node, ast.Import | ast.ImportFrom)), *fillers}
        modules = {each.source for each in wanted}
        return [(name, [each for each in module.statements if each in wanted]) for module in modules]


def _may_be_container(node: ast.stmt) -> bool:
    if isinstance(node, ast.Assign | ast.AnnAssign):
        return not isinstance(node.value, ast.Constant)
    return not isinstance(node, Definition | ast.Import | ast.ImportFrom)
