"""Which of a function's parameters get a job's input, and which its context.

Every job's process holds this module, so it imports little.
"""

from __future__ import annotations

import functools
import re
import sys
from collections.abc import Mapping
from types import FunctionType, ModuleType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from runner.model import units
from runner.model.errors import InvalidValue

Arguments = tuple[tuple[Any, ...], dict[str, Any]]
_CO_VARARGS, _CO_VARKEYWORDS, _CO_COROUTINE, _CO_GENERATORS = 0x04, 0x08, 0x80, 0x220
_CONTEXT_RULE = (
    "A parameter after the first gets the context only if it is named ctx, context or _..., "
    "or is annotated as Context or AsyncContext"
)


class Signature:
    def __init__(self, function: Any, task_name: str) -> None:
        self._task_name = task_name
        annotations = None
        if type(function) is FunctionType and not hasattr(function, "__wrapped__"):
            self._read_code(function)
        else:
            annotations = self._inspect(function)
        names = [*self._positional, *self._keyword_only]
        later = names if self._has_varargs and not self._positional else names[1:]
        bound: set[str] = set()
        while hasattr(function, "__wrapped__") or isinstance(function, functools.partial):
            bound.update(function.keywords if isinstance(function, functools.partial) else ())
            function = function.__wrapped__ if hasattr(function, "__wrapped__") else function.func
        unnamed = [name for name in later if not self._is_named_as_context(name)]
        if unnamed:
            found = _annotated_as_context(function, annotations)
            unnamed = [name for name in unnamed if name not in found]
        self._contexts = [name for name in later if name not in unnamed and name not in bound]
        self._keys = [name for name in names if name not in self._contexts]
        self._required = [name for name in self._keys if name not in self._defaults]
        self.takes_context = bool(self._contexts)
        # How many of (input, ctx) it takes by position, if that is all that it needs.
        self._arity: int | None = None
        if self._required in ([], self._positional[:1]) and self._contexts in ([], self._positional[1:2]):
            self._arity = int(bool(self._positional or self._has_varargs)) + len(self._contexts)

    def bind(self, value: Any, ctx: Any, has_schema: bool) -> Arguments:
        """The function's arguments for an input. Raises `InvalidValue` if the input does not fit."""
        if self._arity is not None:
            return (value, ctx)[: self._arity], {}
        by_position = self._positional_only
        if len(self._required) > 1:
            given = self._checked(_fields(value) if has_schema else value)
        else:
            given = dict.fromkeys(self._required or self._positional[:1], value)
            if self._has_varargs and not self._positional and not given:
                return (value,), dict.fromkeys(self._contexts, ctx)
            by_position = max(by_position, 1)  # a decorator may have its own name for the input
        given.update(dict.fromkeys(self._contexts, ctx))
        leading = self._positional[:by_position]
        return tuple(given.pop(name) if name in given else self._defaults[name] for name in leading), given

    def _checked(self, value: Any) -> dict[str, Any]:
        if not isinstance(value, Mapping):
            problem = f"is {units.shown(value)}"
        else:
            missing = [name for name in self._required if name not in value]
            unknown = [key for key in value if not self._accepts(key)]
            if not missing and not unknown:
                return dict(value)
            problem = " and ".join(
                f"{what} {', '.join(map(units.shown, keys[:10]))}"
                for what, keys in (("lacks", missing), ("has the unknown", unknown))
                if keys
            )
        raise InvalidValue(
            f"task {self._task_name} takes a dict with the keys {', '.join(self._required)}, "
            f"but the input {problem}. {_CONTEXT_RULE}"
        )

    def _accepts(self, key: Any) -> bool:
        return key in self._keys or (self._has_varkeywords and type(key) is str and key not in self._contexts)

    def _is_named_as_context(self, name: str) -> bool:
        # In `_cache={}` or `_n=n`, the default is what the function works with.
        return name in ("ctx", "context") or (name.startswith("_") and self._defaults.get(name) is None)

    def _read_code(self, function: FunctionType) -> None:
        """Importing inspect would slow every fork."""
        code = function.__code__
        if code.co_flags & _CO_GENERATORS:
            raise ValueError(f"task {self._task_name} is a generator; return a list instead")
        self._positional = list(code.co_varnames[: code.co_argcount])
        self._positional_only = code.co_posonlyargcount
        self._keyword_only = list(code.co_varnames[code.co_argcount :][: code.co_kwonlyargcount])
        self._defaults = dict(zip(self._positional[::-1], (function.__defaults__ or ())[::-1], strict=False))
        self._defaults.update(function.__kwdefaults__ or {})
        self._has_varargs = bool(code.co_flags & _CO_VARARGS)
        self._has_varkeywords = bool(code.co_flags & _CO_VARKEYWORDS)
        self.is_async = bool(code.co_flags & _CO_COROUTINE)

    def _inspect(self, function: Any) -> dict[str, Any]:
        import inspect

        if sys.version_info >= (3, 14):
            from annotationlib import Format

            every = inspect.signature(function, annotation_format=Format.STRING).parameters.values()
        else:
            every = inspect.signature(function).parameters.values()
        self._positional = [p.name for p in every if p.kind <= p.POSITIONAL_OR_KEYWORD]
        self._positional_only = sum(p.kind is p.POSITIONAL_ONLY for p in every)
        self._keyword_only = [p.name for p in every if p.kind is p.KEYWORD_ONLY]
        self._defaults = {p.name: p.default for p in every if p.default is not p.empty}
        self._has_varargs = any(p.kind is p.VAR_POSITIONAL for p in every)
        self._has_varkeywords = any(p.kind is p.VAR_KEYWORD for p in every)
        self.is_async = inspect.iscoroutinefunction(inspect.unwrap(function))
        return {p.name: p.annotation for p in every}


def _fields(value: Any) -> Any:
    """What a schema made of the input, as a dict if it has fields."""
    kind = type(value)
    for listing in ("__struct_fields__", "model_fields", "__dataclass_fields__", "_fields"):
        if hasattr(kind, listing):
            # A dataclass lists its class variables too.
            own = [name for name in getattr(kind, listing) if not _is_class_variable(kind, name)]
            return {name: getattr(value, name) for name in own if hasattr(value, name)}
    return value


def _is_class_variable(kind: type, name: str) -> bool:
    return "ClassVar" in str(getattr(getattr(kind, "__dataclass_fields__", {}).get(name), "type", ""))


def _annotated_as_context(function: Any, annotations: dict[str, Any] | None) -> list[str]:
    scope = getattr(function, "__globals__", {})
    if annotations is None:
        annotations = _unevaluated_annotations(function)
    return [name for name, annotation in annotations.items() if _is_context(annotation, scope)]


def _unevaluated_annotations(function: FunctionType) -> dict[str, Any]:
    if sys.version_info >= (3, 14):
        if code := getattr(function.__annotate__, "__code__", None):
            words = (*code.co_names, *code.co_freevars, *code.co_consts)
            if not any(_is_context(word, function.__globals__) or word == "Context" for word in words):
                return {}  # and every fork is spared the import
            import annotationlib

            return annotationlib.get_annotations(function, format=annotationlib.Format.STRING)
    return function.__annotations__


def _is_context(annotation: Any, scope: dict[str, Any]) -> bool:
    annotation = getattr(annotation, "__forward_arg__", annotation)
    if isinstance(annotation, str):
        for dotted in re.findall(r"[\w.]+", annotation):
            *modules, name = dotted.split(".")
            if name not in ("Annotated", "ForwardRef", "None", "Optional", "Union"):
                for each in modules:
                    scope = vars(scope[each]) if isinstance(scope.get(each), ModuleType) else {}
                # A name that is imported only for type checkers is taken at its word.
                return _is_context(scope[name], {}) if name in scope else name in ("Context", "AsyncContext")
        return False
    origin = get_origin(annotation)
    if origin in (Annotated, Union, UnionType):
        members = get_args(annotation)
        return any(_is_context(each, scope) for each in (members[:1] if origin is Annotated else members))
    kind = origin or annotation
    return isinstance(kind, type) and any(
        each.__module__ == "runner.execution.context" for each in kind.__mro__
    )
