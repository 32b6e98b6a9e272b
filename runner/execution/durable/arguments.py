"""Digests of what a durable call is given, the same in every process and in every release.

Data counts by value: containers, dataclasses, models, arrays, tables, instances of the user's own
classes, and library objects that define equality. Any other library object is a thing, such as a
connection, and counts by its type. A function counts by the data that it carries.

Two rules keep a replay's digests equal to the first run's, and a loop linear:

- A replay skips steps, so it never sees what they do to their arguments. An object that a step has
  changed, or that a running step may be changing, therefore keeps the digest that it had before.
  A handler may repeat the change from the step's value, so the call has that digest too.
- A large container is read whole only once. After that, its length and a sample show whether it
  has changed.
"""

from __future__ import annotations

import functools
import gc
import io
import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Mapping, MappingView, ValuesView
from enum import Enum
from itertools import islice
from types import (
    BuiltinMethodType,
    CellType,
    FunctionType,
    MappingProxyType,
    MethodType,
    MethodWrapperType,
    ModuleType,
)
from typing import Any, NamedTuple

from runner.execution.durable.callees import Callees
from runner.execution.durable.surroundings import Surroundings
from runner.execution.tracebacks import is_users, message_of
from runner.model.cpython import stable_hash
from runner.model.records import JobRecord

_SCALARS = {str, int, float, bool, type(None)}
_CONTAINERS = (list, tuple, deque, dict, set, frozenset)
_TABLE_LIBRARIES = ("numpy", "pandas", "polars", "pyarrow", "torch")
_MUTATORS = {"add", "append", "extend", "update", "setdefault", "pop", "remove", "__setitem__"}
_LARGE = 2000  # values, or runs of 64 bytes
_SAMPLE = 8
_DEEPEST = 60
_WATCHED = 16  # objects inside a call's arguments, whose changes it looks for
_REMEMBERED = 64  # large or changed objects, which it keeps alive


class Arguments(NamedTuple):
    digest: str
    functions: str  # the mark of its functions and classes, which an edit may change
    parts: dict[str, str]  # the text of each argument, by its label
    changeable: list[tuple[Any, str, str]]  # an object or a cell, its text, and the text that it counts as
    as_changed: str | None  # the digest with what steps have changed, if they have


class _Large(NamedTuple):
    value: Any
    text: str
    head: str
    sample: str


class Digester:
    def __init__(self, handler: Callable[..., Any]) -> None:
        self._handler = handler
        self._surroundings = Surroundings(handler)
        self._large: dict[int, _Large] = {}
        self._changed: dict[int, tuple[Any, str, str]] = {}  # as in `Arguments.changeable`
        # By an object's id: the text that it counts as, and the ids of the running calls that hold it.
        self._in_use: dict[int, tuple[str, set[int]]] = {}
        self._home = getattr(handler, "__module__", None)
        self._begin()

    def of_call(self, fn: Any, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> Arguments:
        self._begin()
        parts = {f"argument {number}": self._carried(each) for number, each in enumerate(args, 1)}
        parts.update({name: self._carried(kwargs[name]) for name in sorted(kwargs)})
        if (carried := self._carried(fn)) != "function()":
            parts["what the function carries"] = carried
        as_changed = self._unaware.of_call(fn, args, kwargs).digest if self._has_hidden_change else None
        return Arguments(_hash(repr(parts)), self._callees.mark(), parts, self._changeable, as_changed)

    def before_step(self, arguments: Arguments) -> None:
        for holder, _, counts_as in arguments.changeable:
            if _has_identity(holder):  # the handler itself may change data while the step runs
                self._in_use.setdefault(id(holder), (counts_as, set()))[1].add(id(arguments))

    def release(self, arguments: Arguments) -> None:
        """From now on, what this step changes counts."""
        for holder, _, _ in arguments.changeable:
            if in_use := self._in_use.get(id(holder)):
                in_use[1].discard(id(arguments))
                if not in_use[1]:
                    del self._in_use[id(holder)]

    def after_step(self, arguments: Arguments) -> None:
        self.release(arguments)
        for holder, before, counts_as in arguments.changeable:
            self._begin()
            if (after := self._text(_contents(holder))) != before:
                _remember(self._changed, id(holder), (holder, after, counts_as))

    @functools.cached_property
    def _unaware(self) -> Digester:
        """One that is told of no step, so it sees objects as they are."""
        return Digester(self._handler)

    def _begin(self) -> None:
        self._has_hidden_change = False
        self._seen: dict[int, tuple[Any, str]] = {}
        self._callees = Callees(self._home)
        self._is_cut_short = False  # so an object's text may depend on the way to it
        self._changeable: list[tuple[Any, str, str]] = []
        self._cost = self._depth = 0

    def _carried(self, holder: Any) -> str:
        """The text of an argument, or of a closure's cell."""
        value = _contents(holder)
        text = self._text(value)
        if type(value) not in _SCALARS and not isinstance(value, FunctionType | MethodType):
            holder = value
        elif type(holder) is not CellType or type(value) not in _SCALARS:
            return text
        counts_as = self._counts_as(holder, text)
        self._changeable.append((holder, text, counts_as))
        return counts_as

    def _member(self, value: Any) -> str:
        """The text of an item or an attribute. A step may change it, as it may an argument."""
        text = self._text(value)
        if type(value) in _SCALARS or not _has_identity(value) or self._is_cut_short:
            return text
        counts_as = self._counts_as(value, text)
        if len(self._changeable) < _WATCHED:
            self._changeable.append((value, text, counts_as))
        return counts_as

    def _counts_as(self, holder: Any, text: str) -> str:
        _, after, counts_as = self._changed.get(id(holder), (None, None, text))
        if in_use := self._in_use.get(id(holder)):
            counts_as = in_use[0]
        elif after != text:
            counts_as = text
        self._has_hidden_change |= counts_as != text
        return counts_as

    def _text(self, value: Any) -> str:
        self._cost += 1
        kind: Any = type(value)
        if kind is int:
            return hex(value)  # repr refuses a very long one
        if kind in _SCALARS and not (kind is str and len(value) > 64):
            return ascii(value)
        if id(value) in self._seen:
            text = self._seen[id(value)][1]
            self._is_cut_short |= text == "itself"
            return text
        if self._depth > _DEEPEST:
            self._is_cut_short = True
            return "..."
        self._seen[id(value)] = value, "itself"
        self._depth += 1
        text = self._sized(value) if _is_sized(kind) else self._object(value)
        self._depth -= 1
        text = text if len(text) <= 64 else _hash(text)
        self._seen[id(value)] = value, text
        return text

    def _sized(self, value: Any) -> str:
        known = self._large.get(id(value))
        if known and self._whole(_head(value)) == known.head:  # else it has been filled anew
            _remember(self._large, id(value), known)
            sample = self._sample(value)
            return known.text if sample == known.sample else known.text + sample
        before = self._cost
        text = _hash(self._whole(value))
        if self._cost - before > _LARGE and _length(value) > 3 * _SAMPLE:
            _remember(
                self._large, id(value), _Large(value, text, self._whole(_head(value)), self._sample(value))
            )
        return text

    def _sample(self, value: Any) -> str:
        length = len(value)
        if isinstance(value, dict):
            return f"{length} {self._whole(dict(islice(reversed(value.items()), _SAMPLE)))}"
        if isinstance(value, set | frozenset | deque):
            return str(length)
        rows = getattr(value, "iloc", value)
        picks = [*range(0, length, max(1, length // _SAMPLE)), *range(max(0, length - _SAMPLE), length)]
        return f"{length} {[self._whole(rows[at : at + 1]) for at in picks]}"

    def _whole(self, value: Any) -> str:
        if isinstance(value, str | bytes | bytearray):
            self._cost += len(value) // 64
            data = value.encode(errors="surrogatepass") if isinstance(value, str) else value
            return f"{'text' if isinstance(value, str) else 'bytes'} {stable_hash(memoryview(data))}"
        if isinstance(value, dict):
            return f"{{{','.join(sorted(f'{self._text(k)}:{self._member(v)}' for k, v in value.items()))}}}"
        if isinstance(value, set | frozenset):
            return f"set({','.join(sorted(map(self._text, value)))})"
        if isinstance(value, _CONTAINERS):
            return f"[{','.join(map(self._member, value))}]"
        if _is_buffer(type(value)):
            return self._whole(value.tobytes())
        return self._table(value)

    def _table(self, value: Any) -> str:
        if any(_library_of(kind) == "numpy" for kind in type(value).__mro__):
            if value.dtype.hasobject or value.dtype.kind == "T":
                return self._whole([value.tolist()])
            return f"array {value.dtype} {value.shape} {self._whole(value.tobytes())}"
        index = [self._table(value.index)] if hasattr(value, "iloc") else []
        if (columns := getattr(value, "column_names", getattr(value, "columns", None))) is not None:
            return repr([*index, *((self._text(name), self._column(value[name])) for name in columns)])
        return repr([*index, self._column(value)])

    def _column(self, value: Any) -> str:
        for method in ("to_pylist", "to_list", "tolist"):
            if getattr(getattr(value, "dtype", None), "kind", "") not in ("f", "i") and hasattr(
                value, method
            ):
                return self._whole([getattr(value, method)()])
        return self._table(value.to_numpy())

    def _object(self, value: Any) -> str:
        kind: Any = type(value)
        if isinstance(value, FunctionType):
            return self._function(value)
        if isinstance(value, MethodType | BuiltinMethodType | MethodWrapperType):
            return self._method(value)
        if isinstance(value, functools.partial):
            keywords = {name: self._carried(each) for name, each in sorted(value.keywords.items())}
            return f"partial({[self._carried(each) for each in (value.func, *value.args)]}{keywords})"
        if isinstance(value, type | ModuleType) or hasattr(kind, "__objclass__") or kind.__name__ == "Task":
            self._callees.names.add(str(getattr(value, "__qualname__", getattr(value, "__name__", ""))))
            return "function()"
        if isinstance(value, JobRecord):  # its other fields differ from one attempt to the next
            return f"job {value.id} {value.status}"
        if isinstance(value, BaseException):  # a replay raises a copy
            return f"error {kind.__name__} {message_of(value)!a}"
        self._callees.names.add(kind.__qualname__)
        if isinstance(value, Enum):
            return self._text(value.value)
        if isinstance(value, os.PathLike):
            return self._text(os.fspath(value))
        if _library_of(kind) == "numpy" and hasattr(value, "item"):
            return self._text(value.item())
        if isinstance(value, MappingProxyType):
            return self._text(*gc.get_referents(value))
        if isinstance(value, MappingView) and isinstance(value, Iterable):
            return f"{'values' if isinstance(value, ValuesView) else 'view'} {sorted(map(self._text, value))}"
        if kind.__module__ == "operator":  # as `itemgetter(1)`
            return self._text(value.__reduce__())
        is_model = any(hasattr(kind, mark) for mark in ("__dataclass_fields__", "__struct_fields__"))
        has_equality = kind.__eq__ is not object.__eq__
        if not (is_model or has_equality) and (name := self._surroundings.name_of(value)):
            return f"global {name}"  # all jobs share it, so its state is none of this one's
        if isinstance(value, int | float):
            return repr(value + 0)
        if isinstance(value, io.BytesIO | io.StringIO) and not value.closed:
            return self._text(value.getvalue())
        if is_model or _is_users_class(kind) or (has_equality and kind.__hash__ is None):
            return self._whole(_attributes(value)) + ("" if is_model else _inherited(value))
        if has_equality and " at 0x" not in (text := repr(value)):
            return ascii(text)
        return f"a {kind.__name__}"

    def _function(self, function: FunctionType) -> str:
        self._callees.add(function)
        if function.__globals__.get(function.__name__) is function or _is_decorated_in_place(function):
            return "function()"  # its defaults and its decorators' state are code
        cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
        carried = [cell for name, cell in cells if not self._surroundings.is_output(function, name, cell)]
        defaults = [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
        texts = [text for each in (*carried, *defaults) if (text := self._carried(each)) not in _NO_DATA]
        return f"function({','.join(texts)})"

    def _method(self, method: Any) -> str:
        self._callees.names.add(method.__name__)
        owner = method.__self__
        if owner is None or isinstance(owner, type | ModuleType):
            self._text(owner)
            return "function()"
        if method.__name__ in _MUTATORS and (name := self._surroundings.name_of(owner)):
            return f"global {name}"
        return f"function({self._carried(owner)})"


# What an edit may add to a closure or take from it without changing the call.
_NO_DATA = ("function()", "a Context", "a AsyncContext")


def _hash(text: str) -> str:
    return stable_hash(text.encode(errors="surrogatepass"))


def _contents(holder: Any) -> Any:
    try:
        return holder.cell_contents if type(holder) is CellType else holder
    except ValueError:  # not yet assigned
        return None


def _remember(cache: dict[int, Any], key: int, entry: Any) -> None:
    cache.pop(key, None)
    cache[key] = entry
    if len(cache) > _REMEMBERED:
        del cache[next(iter(cache))]


def _head(value: Any) -> Any:
    if isinstance(value, _CONTAINERS):
        items: Iterable[Any] = value.items() if isinstance(value, dict) else value
        return [] if isinstance(value, set | frozenset) else list(islice(items, _SAMPLE))
    return getattr(value, "iloc", value)[:_SAMPLE]


def _length(value: Any) -> int:
    return len(value) if getattr(value, "ndim", 1) else 0


def _attributes(value: Any) -> dict[str, Any]:
    found = dict(getattr(value, "__dict__", {}))
    for kind in type(value).__mro__:
        slots = vars(kind).get("__slots__", ())
        for name in [slots] if isinstance(slots, str) else slots:
            if name == "__pydantic_extra__" or not name.startswith("__"):
                found[name] = getattr(value, name, None)
            elif not name.endswith("__"):
                found[name] = getattr(value, f"_{kind.__name__.lstrip('_')}{name}", None)
    return found


def _inherited(value: Any) -> str:
    """What a user's subclass of a value such as a date holds outside its attributes."""
    base: Any = next(each for each in type(value).__mro__ if not _is_users_class(each))
    if base.__eq__ is object.__eq__ or base.__hash__ is None:
        return ""
    return "" if " at 0x" in (text := base.__repr__(value)) else ascii(text)


def _is_decorated_in_place(function: FunctionType) -> bool:
    """Not a wrapper that a handler has put round a module's function, which may carry data."""
    if not hasattr(function, "__wrapped__") or "<locals>" in function.__qualname__:
        return False
    defined = getattr(sys.modules.get(function.__module__), function.__qualname__, None)
    inner: Any = function
    while (inner := getattr(inner, "__wrapped__", None)) is not None:
        if inner is defined:
            return False
    return True


def _library_of(kind: type) -> str:
    return kind.__module__.partition(".")[0]


@functools.cache
def _is_sized(kind: type) -> bool:
    is_table = any(_library_of(each) in _TABLE_LIBRARIES for each in kind.__mro__)
    return (
        (issubclass(kind, (str, bytes, bytearray, *_CONTAINERS)) and not issubclass(kind, Enum))
        or (is_table and hasattr(kind, "__array__") and hasattr(kind, "__len__"))
        or _is_buffer(kind)
    )


def _is_buffer(kind: type) -> bool:
    return kind is memoryview or (kind.__module__, kind.__name__) == ("array", "array")


def _has_identity(value: Any) -> bool:
    """One of the user's own things, such as a client, which many values may hold."""
    kind: Any = type(value)
    return kind.__eq__ is object.__eq__ and _is_users_class(kind)


@functools.cache
def _is_users_class(kind: type) -> bool:
    file = getattr(sys.modules.get(kind.__module__), "__file__", None)
    return kind.__module__ == "__main__" or (file is not None and is_users(file))
