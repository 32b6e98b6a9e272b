"""A module's source as statements, each with the names that it defines or may fill."""

from __future__ import annotations

import ast
import copy
import functools
import importlib.machinery
import importlib.util
import marshal
import os
import re
import sys
import warnings
from collections.abc import Iterator, Sequence
from types import CodeType
from typing import Any

from runner.execution.fingerprint.bytecode import CHANGING_METHODS, Facts, Import, Path, facts_of, outline
from runner.model.options import JOB_OPTIONS

Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
_LIMITS = {"cron", *(option.name for option in JOB_OPTIONS)}
_OUTPUT = {"print", "pprint", "debug", "info", "warning", "error", "exception", "critical"}
_parsed: dict[tuple[str, bool], tuple[object, bytes, Source]] = {}


class Statement:
    def __init__(self, node: ast.stmt, source: Source) -> None:
        self.node, self.source = node, source
        self.binds: set[str] = set()
        self.imports: list[tuple[str, Import]] = []
        self.fills: set[Path] = set()  # what it assigns into, or calls for the effect
        self.passes: set[Path] = set()  # the arguments of a call that is made for its effect
        self.calls: set[Path] = set()
        self._scan(node)

    @functools.cached_property
    def facts(self) -> Facts:
        node = _WithoutLimits(self.source).visit(copy.deepcopy(self.node))
        if isinstance(node, ast.ImportFrom) and node.module == "__future__":
            node = ast.Pass()
        return facts_of(_compiled(ast.fix_missing_locations(ast.Module([node], []))))

    @functools.cached_property
    def reads(self) -> list[Path]:
        """With the names in a class's quoted annotations."""
        fields = self.node.body if isinstance(self.node, ast.ClassDef) else []
        quoted = " ".join(ast.unparse(each.annotation) for each in fields if isinstance(each, ast.AnnAssign))
        return self.facts.globals_read() + [tuple(each.split(".")) for each in re.findall(r"[\w.]+", quoted)]

    def _scan(self, node: ast.AST) -> None:
        """Only what runs at import."""
        inner = list(ast.iter_child_nodes(node))
        if isinstance(node, Definition):
            self.binds.add(node.name)
            inner = [*node.decorator_list]
            applied = [_path(each.func if isinstance(each, ast.Call) else each) for each in inner]
            self.fills.update(path[:-1] for path in applied if len(path) > 1)
            self.calls.update(filter(None, [*applied, *map(_path, getattr(node, "bases", []))]))
        elif isinstance(node, ast.Lambda):
            inner = []
        elif isinstance(node, ast.comprehension):
            inner = [node.iter, *node.ifs]
        elif isinstance(node, ast.Import):
            for each in node.names:
                top = each.name.partition(".")[0]
                self.imports.append((each.asname or top, Import(0, each.name if each.asname else top, ())))
        elif isinstance(node, ast.ImportFrom):
            for each in node.names:
                self.imports.append(
                    (each.asname or each.name, Import(node.level, node.module or "", (each.name,)))
                )
        elif isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            self.binds.add(node.id)
        elif isinstance(node, ast.Attribute | ast.Subscript) and not isinstance(node.ctx, ast.Load):
            self.fills.add(_path(node))
        elif isinstance(node, ast.Call) and (path := _path(node.func)):
            self.calls.add(path)
            if path[-1] in CHANGING_METHODS - {"add", "sort"}:
                self.fills.add(path[:-1])
        elif isinstance(node, ast.Expr) and isinstance(call := node.value, ast.Call):
            path = _path(call.func)
            if path and path[-1] not in _OUTPUT:
                self.fills.add(path[:-1])
                self.passes.update(map(_path, [*call.args, *(each.value for each in call.keywords)]))
        for child in inner:
            if not isinstance(child, ast.Constant):
                self._scan(child)
        self.fills.discard(())
        self.passes.discard(())


class Source:
    def __init__(self, file: str, tree: ast.Module, is_script: bool) -> None:
        self.file, self.is_script = file, is_script
        self.statements = [Statement(node, self) for node in _run_at_import(tree.body, is_script)]
        self.bound: dict[str, list[Statement]] = {}
        self.imported: dict[str, list[Import]] = {}
        for statement in self.statements:
            for name in {*statement.binds, *(name for name, _ in statement.imports)}:
                self.bound.setdefault(name, []).append(statement)
            for name, found in statement.imports:
                self.imported.setdefault(name, []).append(found)
        self.loaded_outline = ""  # set if the file is known to differ from what was imported
        self._headers: dict[str, list[Statement]] = {}

    def definitions(self, qualname: str) -> list[Definition]:
        first, *rest = qualname.split(".")
        nodes: Sequence[ast.AST] = [each.node for each in self.bound.get(first, [])]
        for name in rest:
            members = [each for node in nodes if isinstance(node, ast.ClassDef) for each in node.body]
            nodes = [each for each in members if isinstance(each, Definition) and each.name == name]
        return [node for node in nodes if isinstance(node, Definition)]

    def headers(self, qualname: str) -> list[Statement]:
        """What a loaded function or class may not show: its decorators, and a class's fields."""
        if qualname not in self._headers:
            nodes: list[ast.stmt] = []
            for node in self.definitions(qualname):
                if isinstance(node, ast.ClassDef):
                    bare = copy.copy(node)
                    kept = [each for each in node.body if not isinstance(each, Definition | ast.Pass)]
                    bare.body = [*_run_at_import(kept, False), ast.Pass()]
                    nodes.append(bare)
                else:
                    nodes += [ast.Expr(each) for each in node.decorator_list if not self.is_task(each)]
            self._headers[qualname] = [Statement(node, self) for node in nodes]
        return self._headers[qualname]

    def is_task(self, node: ast.expr) -> bool:
        """Whether this is `task`, or a call of it."""
        path = _path(node)
        names = [found.path[-1] for found in self.imported.get(path[0], []) if found.path] if path else []
        return bool({*path[-1:], *(names if len(path) == 1 else [])} & {"task", "Task"})


class _WithoutLimits(ast.NodeTransformer):
    def __init__(self, source: Source) -> None:
        self._source = source

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        if self._source.is_task(node.func):
            node.keywords = [each for each in node.keywords if each.arg not in _LIMITS]
            if not node.keywords and not node.args:
                return node.func
        return node


def read(file: str, is_script: bool, spec: Any) -> Source | None:
    """`spec` is that of the loaded module. While it stays the same, so does the first reading."""
    known = _parsed.get((file, is_script))
    if known and spec is not None and known[0] is spec:
        return known[2]
    try:
        with open(file, "rb") as opened:
            text = opened.read()
        if known and known[:2] == (spec, text):
            return known[2]
        source = Source(file, _compiled(text, ast.PyCF_ONLY_AST), is_script)
        if (loaded := _older_code(file, spec)) and outline(loaded) != outline(_compiled(text)):
            source.loaded_outline = outline(loaded)
    except (OSError, SyntaxError, ValueError, RecursionError):
        return None
    _parsed[file, is_script] = spec, text, source
    return source


def _older_code(file: str, spec: Any) -> CodeType | None:
    """An import brings the cached bytecode up to date, so any that is behind is what was imported."""
    if (
        sys.dont_write_bytecode
        or type(getattr(spec, "loader", None)) is not importlib.machinery.SourceFileLoader
    ):
        return None
    cached, now = importlib.util.cache_from_source(file), os.stat(file)
    if not os.access(cached, os.R_OK) or not os.access(os.path.dirname(cached), os.W_OK):
        return None
    with open(cached, "rb") as opened:
        data = opened.read()
    stamp = b"".join((int(each) & 0xFFFFFFFF).to_bytes(4, "little") for each in (now.st_mtime, now.st_size))
    is_behind = data[:8] == importlib.util.MAGIC_NUMBER + bytes(4) and data[8:16] != stamp
    return marshal.loads(data[16:]) if is_behind else None


def _compiled(source: Any, flags: int = 0) -> Any:
    with warnings.catch_warnings(action="ignore"):  # the import gives them
        return compile(source, "<source>", "exec", flags, dont_inherit=True)


def _run_at_import(body: list[ast.stmt], is_script: bool) -> Iterator[ast.stmt]:
    for node in body:
        test = ast.unparse(node.test) if isinstance(node, ast.If) else ""
        if isinstance(node, ast.If) and test in ("__name__ == '__main__'", "'__main__' == __name__"):
            yield from _run_at_import(node.body if is_script else node.orelse, is_script)
        elif not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)):
            yield node


def _path(node: ast.AST) -> Path:
    """The dotted name that an expression starts with, if any."""
    path: Path = ()
    while isinstance(node, ast.Attribute | ast.Subscript | ast.Call):
        path = (node.attr, *path) if isinstance(node, ast.Attribute) else ()
        node = node.func if isinstance(node, ast.Call) else node.value
    return (node.id, *path) if isinstance(node, ast.Name) else ()
