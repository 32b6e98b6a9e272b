"""The shared SQL, respelt for PostgreSQL."""

import functools
import json
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from runner.store import schema
from runner.store.tx import Params

PREFIX = "runner_"  # of every table, index and sequence
_PARAMETER = re.compile(r"(?<![:\w]):([a-z_]+)")
_TYPES = {int: "bigint", str: "text"}
# A SQL_ASCII database refuses a \u escape of anything but ASCII.
_json = json.JSONEncoder(ensure_ascii=False).encode


class _Statement(NamedTuple):
    text: str
    parameters: list[str]
    lists: list[str]  # the parameters that travel as JSON
    returns_rows: bool


@functools.cache
def _names(sql: str) -> list[str]:
    return list(dict.fromkeys(_PARAMETER.findall(sql)))


@functools.cache
def _respell(sql: str) -> _Statement:
    lists = re.findall(r"TEXTS\(:(\w+)\)", sql)
    sql = re.sub(r"TEXTS\((:\w+)\)", r"json_array_elements_text(\1::json)", sql)
    tables = "|".join(schema.TABLES)
    sql = re.sub(rf"\b(FROM|INTO|UPDATE|JOIN) ({tables})\b", rf"\1 runner.{PREFIX}\2", sql)
    sql = re.sub(rf"\b({tables})\.", rf"{PREFIX}\1.", sql)
    names = _names(sql)
    sql = _PARAMETER.sub(lambda match: f"${names.index(match[1]) + 1}", sql)
    returns_rows = "RETURNING" in sql or not sql.lstrip().startswith(("INSERT", "UPDATE", "DELETE"))
    return _Statement(sql.replace("OWN_SHARD", "pg_backend_pid()"), names, lists, returns_rows)


@functools.cache
def _for_each(sql: str, types: tuple[str | None, ...]) -> str:
    """One statement that does for each element of a JSON array what `sql` does for one.

    `types` has the type of each parameter, or None for one that is NULL throughout.
    """
    typed = {name: (at, kind) for at, (name, kind) in enumerate(zip(_names(sql), types, strict=True)) if kind}
    values = ", ".join(f"(e->>{at})::{kind} AS _{name}" for name, (at, kind) in typed.items())
    source = f"(SELECT {values} FROM jsonb_array_elements(:rows::jsonb) e) v"
    sql = _PARAMETER.sub(lambda match: f"v._{match[1]}" if match[1] in typed else "NULL", sql).strip()
    if sql.startswith("SELECT"):
        return f"SELECT r.* FROM {source}, LATERAL ({sql}) r"
    if sql.startswith("UPDATE") and sql.count(" WHERE ") == 1:
        return sql.replace(" WHERE ", f" FROM {source} WHERE ")
    if match := re.fullmatch(r"(?s)(INSERT .*?)VALUES \((.*?)\)(\s+ON CONFLICT.*|)", sql):
        return f"{match[1]}SELECT {match[2]} FROM {source}{match[3]}"
    raise NotImplementedError(f"this statement cannot be run for several rows at once: {sql}")


def _type_of(column: Sequence[Any]) -> str | None:
    """From the values, as psycopg finds it for a single row."""
    kinds = set(map(type, column)) - {type(None)}
    if len(kinds) > 1 or not kinds <= _TYPES.keys():
        raise TypeError(f"a parameter of several rows must be all int or all str, not {kinds}")
    return _TYPES[kinds.pop()] if kinds else None


def for_all(sql: str, params: Sequence[Params]) -> tuple[str, Params]:
    if len(params) == 1:
        return sql, params[0]
    names = _names(sql)
    rows = [[row[name] for name in names] for row in params]
    return _for_each(sql, tuple(map(_type_of, zip(*rows, strict=True)))), {"rows": _json(rows)}


def bound(sql: str, params: Params) -> tuple[str, list[Any]]:
    text, names, lists, _ = _respell(sql)
    return text, [_json(params[name]) if name in lists else params[name] for name in names]


class Statements:
    """Runs the shared SQL, through `ask` if it returns rows and otherwise through `tell`."""

    def __init__(
        self, ask: Callable[[str, list[Any]], list[Any]], tell: Callable[[str, list[Any]], object]
    ) -> None:
        self._ask, self._tell = ask, tell

    def rows(self, sql: str, params: Params) -> list[Any]:
        if _respell(sql).returns_rows:
            return self._ask(*bound(sql, params))
        self._tell(*bound(sql, params))
        return []

    def each(self, sql: str, params: Sequence[Params]) -> list[Any]:
        return self.rows(*for_all(sql, params))
