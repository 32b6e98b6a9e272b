"""What a code object does, reads and changes, whatever its place in its file."""

from __future__ import annotations

import dis
import functools
import hashlib
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from types import CodeType
from typing import Any, Literal, NamedTuple

Path = tuple[str, ...]  # a name, and the attributes that are taken from it
Scope = Literal["global", "closure", "local"]
How = Literal["assigned", "item assigned", "method called"]

# Methods that change a container. The result of one of the first kind says whether it is used so.
_CHANGE_AND_RETURN_NONE = {
    *("add", "append", "appendleft", "clear", "difference_update", "discard", "extend", "extendleft", "fill"),
    *("insert", "intersection_update", "move_to_end", "remove", "reverse", "rotate", "sort", "subtract"),
    *("symmetric_difference_update", "update", "__delitem__", "__setitem__"),
}
CHANGING_METHODS = _CHANGE_AND_RETURN_NONE | {"pop", "popitem", "popleft", "setdefault"}
_CO_NEWLOCALS, _CO_SHAPE = 0x02, 0x2AC  # *args, **kwargs, generator, coroutine
_JUMPS, _CONSTANTS = frozenset(dis.hasjrel), frozenset(dis.hasconst)
_FAST_LOADS = ("LOAD_FAST", "LOAD_FAST_CHECK")
_LOOK_AHEAD = 200


class Change(NamedTuple):
    scope: Scope
    path: Path
    how: How


class Import(NamedTuple):
    level: int
    module: str
    path: Path  # what is taken from it; nothing means all of it


class Facts(NamedTuple):
    """Each covers the nested code too."""

    digest: str
    reads: frozenset[tuple[Scope, Path]]
    changes: frozenset[Change]
    imports: frozenset[Import]
    names: frozenset[str]  # of globals and attributes

    def globals_read(self) -> list[Path]:
        return sorted(path for scope, path in self.reads if scope == "global")


class _Step(NamedTuple):
    op: str
    value: Any  # for a jump, the index of its target
    effect: int  # on the stack's height


def digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:24]


def mutated_names(code: CodeType) -> frozenset[str]:
    """The global and closure variables that the code, or code nested in it, mutates or rebinds."""
    return frozenset(change.path[0] for change in facts_of(code).changes if change.scope != "local")


def outline(code: CodeType) -> str:
    """A digest of a module's code without the bodies of its functions."""
    if code.co_flags & _CO_NEWLOCALS:
        return ""
    steps = _steps(code)[0]
    return digest([(op, outline(v) if type(v) is CodeType else _constant(v)) for op, v, _ in steps])


@functools.lru_cache(maxsize=4096)
def facts_of(code: CodeType) -> Facts:
    steps, handlers = _steps(code)
    reads: set[tuple[Scope, Path]] = set()
    changes: set[Change] = set()
    aliases: dict[str, tuple[Scope, Path]] = {}
    imports: set[Import] = set()
    names = set(code.co_names)

    def scope_of(name: str) -> Scope:
        return "closure" if name in code.co_freevars else "local"

    for at, (op, name, _) in enumerate(steps):
        if op in ("STORE_GLOBAL", "DELETE_GLOBAL"):
            changes.add(Change("global", (name,), "assigned"))
        elif op in ("STORE_DEREF", "DELETE_DEREF") and name in code.co_freevars:
            changes.add(Change("closure", (name,), "assigned"))
        elif op in _FAST_LOADS or (op.startswith("LOAD_") and op.endswith(("GLOBAL", "NAME", "DEREF"))):
            scope: Scope = "global" if op.endswith(("GLOBAL", "NAME")) else scope_of(name)
            path, end = _path_at(steps, at)
            reads.add((scope, path))
            if change := _change_of(steps, path, end):
                changes.add(Change(scope, *change))
            elif steps[end].op == "STORE_FAST":
                aliases[steps[end].value] = scope, path
    for nested in [facts_of(each) for each in code.co_consts if type(each) is CodeType]:
        reads |= {(s if s == "global" else scope_of(p[0]), p) for s, p in nested.reads if s != "local"}
        for each in nested.changes:
            if each.scope != "local":
                changes.add(each if each.scope == "global" else each._replace(scope=scope_of(each.path[0])))
        imports |= nested.imports
        names |= nested.names
    stores = Counter(name for op, name, _ in steps if op == "STORE_FAST")
    parameters = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    for scope, (name, *rest), how in list(changes):
        # A variable that is set twice may hold a copy by the time that it is changed.
        if scope == "local" and name in aliases and stores[name] == 1 and name not in parameters:
            changes.add(Change(aliases[name][0], (*aliases[name][1], *rest), how))
    for op, name, found in _imports(steps):
        uses = [path[1:] for _, path in reads if path[0] == name] or ([] if op == "STORE_NAME" else [()])
        imports |= {found._replace(path=found.path + use) for use in uses}
    shape = parameters, code.co_argcount, code.co_posonlyargcount, code.co_flags & _CO_SHAPE
    text = digest(shape, [(op, _constant(value)) for op, value, _ in steps], handlers)
    return Facts(text, frozenset(reads), frozenset(changes), frozenset(imports), frozenset(names))


def _constant(value: Any) -> object:
    if type(value) is CodeType:
        return facts_of(value).digest
    if type(value) is frozenset:
        return "set", sorted(ascii(_constant(each)) for each in value)
    if type(value) is tuple:
        return [_constant(each) for each in value]
    return ("int", hex(value)) if type(value) is int else value  # the decimal form has a limit


def _steps(code: CodeType) -> tuple[list[_Step], list[tuple[int, ...]]]:
    """The instructions and exception handlers, less all that depends on lines or docstrings."""
    listing = dis.Bytecode(code)
    steps: list[_Step] = []
    offsets: list[int] = []
    jumps = []
    for each in listing:
        op, value = each.opname.replace("_BORROW", ""), each.argval
        if op in ("NOP", "EXTENDED_ARG", "NOT_TAKEN"):
            continue
        if op == "STORE_NAME" and value in ("__doc__", "__firstlineno__"):
            del steps[-1], offsets[-1]
            continue
        if op.count("_FAST") == 2:  # two instructions that are joined when they share a line
            for half, name in zip(op.split("_FAST")[:2], value, strict=True):
                steps.append(_Step(f"{half.strip('_')}_FAST", name, 1 if "LOAD" in half else -1))
                offsets.append(each.offset)
            continue
        if each.opcode in _CONSTANTS:
            value = code.co_consts[each.arg or 0]
        elif each.opcode in _JUMPS:
            jumps.append(len(steps))
        elif op == "BINARY_OP" and each.argrepr == "[]":
            op = "BINARY_SUBSCR"
        elif op == "LOAD_COMMON_CONSTANT":
            value = each.argrepr
        steps.append(_Step(op, value, dis.stack_effect(each.opcode, each.arg, jump=op == "FOR_ITER")))
        offsets.append(each.offset)
    for at in jumps:
        steps[at] = steps[at]._replace(value=bisect_left(offsets, steps[at].value))
    handlers = [
        tuple(bisect_left(offsets, offset) for offset in (each.start, each.end, each.target))
        for each in getattr(listing, "exception_entries", ())
    ]
    return steps, handlers


def _path_at(steps: list[_Step], at: int) -> tuple[Path, int]:
    """The dotted name whose load starts here, and the index of the next step."""
    end = at + 1
    while steps[end].op in ("LOAD_ATTR", "LOAD_METHOD"):
        end += 1
    return tuple(step.value for step in steps[at:end]), end


def _change_of(steps: list[_Step], path: Path, at: int) -> tuple[Path, How] | None:
    """Follows a value that has just been loaded, and its items, to the step that consumes it."""
    if len(path) > 1 and path[-1] in CHANGING_METHODS:
        return (path[:-1], "method called") if _is_changing_call(steps, at - 1) else None
    above, is_item = steps[at - 1].effect - 1 if steps[at - 1].op == "LOAD_GLOBAL" else 0, False
    if steps[at - 1].op in ("LOAD_ATTR", "LOAD_METHOD") and steps[at - 1].effect:
        return None
    for _ in range(_LOOK_AHEAD):
        if at + 1 >= len(steps):
            break
        (op, value, effect), following = steps[at], steps[at + 1]
        if above == 0 and (op, value, following.op) == ("COPY", 1, "LOAD_ATTR"):  # a.b += 1
            op, value = "STORE_ATTR", following.value
        if above == 0 and op in ("STORE_ATTR", "DELETE_ATTR"):
            return (path, "item assigned") if is_item else ((*path, value), "assigned")
        if (op, above) in (("STORE_SUBSCR", 1), ("DELETE_SUBSCR", 1), ("STORE_SLICE", 2)):
            return path, "item assigned"
        if above and op == following.op == "COPY" and value == following.value == above + 1:  # a[b] += 1
            return path, "item assigned"
        if above == 0 and op in ("LOAD_ATTR", "LOAD_METHOD"):
            if value in CHANGING_METHODS and _is_changing_call(steps, at):
                return path, "method called"
            if effect:
                break
        elif (op, above) == ("BINARY_SUBSCR", 1):
            above, is_item = 0, True
        else:
            only_pops = op.startswith(("POP_", "STORE_", "JUMP"))
            if (above == 0 and op.startswith("UNPACK")) or above + effect < (0 if only_pops else 1):
                break
            above += effect
        at = value if op in ("JUMP_FORWARD", "FOR_ITER") else at + 1
    return None


def _is_changing_call(steps: list[_Step], at: int) -> bool:
    """A table's `sort` or `add` makes a new one, which is then used."""
    if steps[at].value not in _CHANGE_AND_RETURN_NONE:
        return True
    above = steps[at].effect
    for _ in range(_LOOK_AHEAD):
        at = steps[at].value if steps[at].op in ("JUMP_FORWARD", "FOR_ITER") else at + 1
        if at + 1 >= len(steps) or above < 0:
            break
        above += steps[at].effect
        if above <= 0 and steps[at].op.startswith("CALL"):
            following = steps[at + 1].op
            return following in ("POP_TOP", "RETURN_VALUE", "COPY", "LIST_APPEND") or "_OR_POP" in following
    return True


def _imports(steps: list[_Step]) -> Iterator[tuple[str, str, Import]]:
    """Each step that stores an import, the variable, and what it then holds."""
    for at, step in enumerate(steps):
        if step.op != "IMPORT_NAME":
            continue
        level, has_list = steps[at - 2].value, type(steps[at - 1].value) is tuple
        taken: Path = ()
        for op, name, _ in steps[at + 1 :]:
            if op == "IMPORT_FROM":
                taken = (name,) if has_list else (*taken, name)
            elif op.startswith("STORE_"):
                yield op, name, Import(level, step.value if has_list else step.value.split(".")[0], taken)
                if not has_list:
                    break
            elif has_list or op not in ("SWAP", "POP_TOP"):
                break
