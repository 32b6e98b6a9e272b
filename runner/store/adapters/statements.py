"""The shared SQL, respelt for PostgreSQL."""

import functools
import json
import re
from collections.abc import Callable
from typing import Any

from runner.store import schema
from runner.store.tx import Row

_INTEGERS = {"id", *re.findall(r"(\w+) BIGINT", "".join(schema.MIGRATIONS))}
_PARAMETER = re.compile(r"(?<![:\w]):([a-z_]+)")


@functools.cache
def _names(sql: str) -> list[str]:
    return list(dict.fromkeys(_PARAMETER.findall(sql)))


@functools.cache
def _respell(sql: str) -> tuple[str, list[str], list[str], bool]:
    """PostgreSQL's form of a statement, its parameters in order, those that travel as JSON, and
    whether it returns rows."""
    lists = re.findall(r"TEXTS\(:(\w+)\)", sql)
    sql = re.sub(r"TEXTS\((:\w+)\)", r"json_array_elements_text(\1::json)", sql)
    sql = re.sub(rf"\b(FROM|INTO|UPDATE|JOIN) ({schema.TABLES})\b", r"\1 runner.\2", sql)
    names = _names(sql)
    sql = _PARAMETER.sub(lambda match: f"${names.index(match[1]) + 1}", sql)
    answers = "RETURNING" in sql or not sql.lstrip().startswith(("INSERT", "UPDATE", "DELETE"))
    return sql.replace("OWN_SHARD", "pg_backend_pid()"), names, lists, answers


@functools.cache
def _for_each(sql: str) -> str:
    """One statement that does for each element of a JSON array what `sql` does for one."""
    names = _names(sql)
    columns = ", ".join(f"_{name}" for name in names)
    values = ", ".join(
        f"(e->>{i})::{'bigint' if name in _INTEGERS else 'text'}" for i, name in enumerate(names)
    )
    source = f"(SELECT {values} FROM jsonb_array_elements(:rows::jsonb) e) v({columns})"
    sql = _PARAMETER.sub(r"v._\1", sql).strip()
    if sql.startswith("SELECT"):
        return f"SELECT r.* FROM {source}, LATERAL ({sql}) r"
    if sql.startswith("UPDATE"):
        return sql.replace(" WHERE ", f" FROM {source} WHERE ", 1)
    return re.sub(
        r"VALUES \((.*?)\)(\s+ON CONFLICT|\s*$)", lambda m: f"SELECT {m[1]} FROM {source}{m[2]}", sql
    )


def for_all(sql: str, params: list[Row]) -> tuple[str, Row]:
    if len(params) == 1:
        return sql, params[0]
    names = _names(sql)
    return _for_each(sql), {"rows": json.dumps([[row[name] for name in names] for row in params])}


def bound(sql: str, params: Row) -> tuple[str, list[Any]]:
    text, names, lists, _ = _respell(sql)
    return text, [json.dumps(params[name]) if name in lists else params[name] for name in names]


class Statements:
    """Runs the shared SQL, through `ask` if it returns rows and otherwise through `tell`."""

    def __init__(
        self, ask: Callable[[str, list[Any]], list[Row]], tell: Callable[[str, list[Any]], object]
    ) -> None:
        self._ask, self._tell = ask, tell

    def rows(self, sql: str, params: Row) -> list[Row]:
        if _respell(sql)[3]:
            return self._ask(*bound(sql, params))
        self._tell(*bound(sql, params))
        return []

    def each(self, sql: str, params: list[Row]) -> list[Row]:
        return self.rows(*for_all(sql, params))
