"""One transaction, as the transitions see it.

Invariant: a job's row is locked before it is changed, and changes only through `change`, which
also keeps the tallies, the hints and the joins of parents right.

The adapters respell these, and nothing else:

    :name                       a parameter, whose type is that of its value
    = ANY(:list)                is in a list
    TEXTS(:list)                a table of a list's strings, in its column `value`
    FOR UPDATE [SKIP LOCKED]    row locks; SQLite has one writer, and needs none
    OWN_SHARD                   this session's shard of the tallies
"""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeVar, Unpack

from runner.model import states, values
from runner.model.outcomes import Awaited
from runner.model.rows import JobRow
from runner.model.values import Encoded
from runner.store import hints, payloads

if TYPE_CHECKING:
    from runner.store.presence import Presence

T = TypeVar("T")
Params = Mapping[str, Any]

# Enough of a row to change its state.
BRIEF = "id, queue, task, batch, state, parent_id"
# Longer values go to the payloads table.
_INLINE = 1500

_TALLY = """
    INSERT INTO tallies AS t (state, queue, task, batch, child, shard, n)
    VALUES (:state, :queue, :task, :batch, :child, OWN_SHARD, :n)
    ON CONFLICT (state, queue, task, batch, child, shard) DO UPDATE SET n = t.n + excluded.n"""


class Read(NamedTuple):
    """A SELECT, to be run for each set of parameters."""

    sql: str
    params: Sequence[Params]


class Prefetch(NamedTuple):
    """A read that travelled with the BEGIN, which saves a round trip, and its answer."""

    read: Read
    rows: list[Any]


class Session(Protocol):
    """What a transaction needs from an adapter. Rows are dicts."""

    presence: Presence

    def rows(self, sql: str, params: Params) -> list[Any]: ...
    def each(self, sql: str, params: Sequence[Params]) -> list[Any]: ...
    def lock_name(self, name: str) -> None: ...
    def size(self) -> int: ...
    def started_at(self) -> int: ...
    def whereabouts(self) -> str: ...
    def backup(self, path: str) -> None: ...


class Tx:
    def __init__(self, database: Session, now: int, prefetched: list[Prefetch]) -> None:
        self.database, self.now = database, now
        self.hints = ""
        self.changed: list[int] = []
        self._prefetched = prefetched
        self._pending: dict[int, JobRow] = {}
        self._tallies: dict[tuple[str, str, str, str, int], int] = {}
        self._parents: dict[int, list[int]] = {}  # with the children that have ended

    def select(self, row_type: type[T], sql: str, /, **params: Any) -> list[T]:
        """Runs a statement that returns rows. `row_type` is for the type checker."""
        if self._pending:
            self._write_changes()
        return self.database.rows(sql, params)

    def first(self, row_type: type[T], sql: str, /, **params: Any) -> T | None:
        found = self.select(row_type, sql, **params)
        return found[0] if found else None

    def column(self, sql: str, /, **params: Any) -> list[Any]:
        return [next(iter(row.values())) for row in self.select(dict, sql, **params)]

    def value(self, sql: str, /, **params: Any) -> Any:
        found = self.column(sql, **params)
        return found[0] if found else None

    def exists(self, sql: str, /, **params: Any) -> bool:
        return bool(self.select(dict, sql, **params))

    def execute(self, sql: str, /, **params: Any) -> None:
        self.select(dict, sql, **params)

    def select_each(self, row_type: type[T], sql: str, params: Sequence[Params]) -> list[T]:
        """Runs a statement for each set of parameters, in one trip to the server."""
        if self._pending:
            self._write_changes()
        if len(params) > 1:
            return self.database.each(sql, params)
        return self.database.rows(sql, params[0]) if params else []

    def execute_each(self, sql: str, params: Sequence[Params]) -> None:
        self.select_each(dict, sql, params)

    def read(self, row_type: type[T], read: Read) -> list[T]:
        """As `select_each`, but a prefetch of this very read answers, once, and only before a `flush`."""
        for prefetch in self._prefetched:
            if prefetch.read == read:
                self._prefetched.remove(prefetch)
                return prefetch.rows
        return self.select_each(row_type, read.sql, read.params)

    def insert(self, table: str, rows: Sequence[Params], suffix: str = "") -> None:
        if rows:
            self.execute_each(insert_sql(table, tuple(rows[0]), suffix), rows)

    def change(self, job: JobRow, /, **fields: Unpack[JobRow]) -> None:
        state = fields.get("state")
        if state is not None:
            if job["parent_id"] is not None and state in states.TERMINAL:
                self._parents.setdefault(job["parent_id"], []).append(job["id"])
            self.count(job, job["state"], -1)
            self.count(job, state, 1)
        job_id = fields["id"] = job["id"]
        fields["updated_at"] = self.now
        job.update(fields)
        if job_id in self._pending:
            self._pending[job_id].update(fields)
        else:
            self._pending[job_id] = fields
            self.changed.append(job_id)

    def count(self, job: JobRow, state: str, n: int) -> None:
        key = (state, job["queue"], job["task"], job["batch"] or "", 1 if job.get("parent_id") else 0)
        self._tallies[key] = self._tallies.get(key, 0) + n
        if n > 0 and state != states.RUNNING and state not in states.TERMINAL:
            self.hint(hints.WORK if state == states.READY else hints.TIMERS)

    def hint(self, kind: str) -> None:
        if kind not in self.hints:
            self.hints += kind

    def spill(self, job_id: int, field: str, value: Encoded) -> str:
        """Stores a long or binary value in `payloads`. Returns what the job's own column should hold."""
        if not (text := inline_form(value)):
            self.insert("payloads", [{"job": job_id, "field": field, **payloads.columns(value, "body")}])
        return text

    def fill(self, job: JobRow) -> JobRow:
        """Puts spilled values back into a row."""
        if job.get("input") == "":
            job["input"] = self._payload(job["id"], "input")
        if job.get("result") == "":
            job["result"] = self._payload(job["id"], "result")
        return job

    def has_active_children(self, job_id: int, span: Awaited | None = None) -> bool:
        sql = "SELECT id FROM jobs WHERE parent_id = :id AND finished_at IS NULL {} LIMIT 1"
        if span is None:
            return self.exists(sql.format(""), id=job_id)
        # "+ 0" holds a planner to the index of children.
        return self.exists(sql.format("AND id + 0 BETWEEN :first_child AND :last_child"), id=job_id, **span)

    def flush(self) -> None:
        """Writes what `change` and `count` have gathered."""
        self._prefetched = []
        while self._parents:
            parent_id = min(self._parents)
            self._wake_parent(parent_id, self._parents.pop(parent_id))
        counts = [
            {"state": state, "queue": queue, "task": task, "batch": batch, "child": child, "n": n}
            for (state, queue, task, batch, child), n in self._tallies.items()
            if n
        ]
        self._tallies = {}
        self.select_each(dict, _TALLY, counts)

    def _wake_parent(self, parent_id: int, ended: list[int]) -> None:
        # With the parent locked, whichever child ends last sees that all the others have.
        sql = f"SELECT {BRIEF}, waits FROM jobs WHERE id = :id FOR UPDATE"
        parent = self.first(JobRow, sql, id=parent_id)
        if parent is None or parent["state"] not in (states.JOINING, states.SLEEPING):
            return
        if parent["waits"] is None:
            is_over = parent["state"] == states.JOINING and not self.has_active_children(parent_id)
        else:
            spans: list[Awaited] = values.decode(parent["waits"])
            is_over = any(
                not self.has_active_children(parent_id, span)
                for span in spans
                if any(span["first_child"] <= child <= span["last_child"] for child in ended)
            )
        if is_over:
            self.change(parent, state=states.READY, run_at=self.now, wake_at=None)

    def _payload(self, job_id: int, field: str) -> Encoded:
        sql = "SELECT body, data FROM payloads WHERE job = :job AND field = :field"
        value: Encoded = payloads.rejoined(self.first(dict, sql, job=job_id, field=field), "body")["body"]
        return value

    def _write_changes(self) -> None:
        alike: dict[tuple[tuple[str, ...], tuple[type, ...]], list[JobRow]] = {}
        for fields in self._pending.values():
            alike.setdefault((tuple(fields), tuple(map(type, fields.values()))), []).append(fields)
        self._pending = {}
        for shape, rows in alike.items():
            self.select_each(dict, _update_sql(*shape), rows)


def inline_form(value: Encoded) -> str:
    """What a job's own column holds: the value, or '' if it belongs in `payloads`."""
    return value if isinstance(value, str) and len(value) <= _INLINE else ""


@functools.cache
def insert_sql(table: str, columns: tuple[str, ...], suffix: str = "") -> str:
    return f"INSERT INTO {table} ({', '.join(columns)}) VALUES (:{', :'.join(columns)}) {suffix}"


@functools.cache
def _update_sql(columns: tuple[str, ...], types: tuple[type, ...]) -> str:
    # NULL is spelt out, since sqlite3 searches for an adapter each time that it binds None.
    assignments = [
        f"{column} = NULL" if kind is type(None) else f"{column} = :{column}"
        for column, kind in zip(columns, types, strict=True)
        if column != "id"
    ]
    return f"UPDATE jobs SET {', '.join(assignments)} WHERE jobs.id = :id"
