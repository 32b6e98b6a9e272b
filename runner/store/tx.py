"""One transaction, as the transitions see it.

Invariant: a job's row is locked before it is changed, and changes only through `change`, which
also keeps the tallies, the hints and the joins of parents right.

SQL takes `:name` parameters, `= ANY(:list)` and `FOR UPDATE [SKIP LOCKED]`; the adapters respell them.
"""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

from runner.model import states
from runner.store import ops

if TYPE_CHECKING:
    from runner.store.database import Database

Row = dict[str, Any]
# Reads that a transaction is sure to begin with, each with its sets of parameters.
Opening = dict[str, list[Row]]

# Enough of a row to change its state.
BRIEF = "id, queue, task, batch, state, parent_id"
# Longer values go to the payloads table.
INLINE = 1500

_TALLY = """
    INSERT INTO tallies AS t (state, queue, task, batch, shard, n)
    VALUES (:state, :queue, :task, :batch, OWN_SHARD, :n)
    ON CONFLICT (state, queue, task, batch, shard) DO UPDATE SET n = t.n + excluded.n"""


class Tx:
    def __init__(self, database: Database, now: int, foreseen: dict[str, list[Row]]) -> None:
        self.database, self.now = database, now
        self._foreseen = foreseen  # answers to an `Opening`, which came with the BEGIN
        self.hints = ""
        self.changed: list[int] = []
        self._pending: dict[int, Row] = {}
        self._tallies: dict[tuple[str, str, str, str], int] = {}
        self._parents: set[int] = set()

    def rows(self, sql: str, /, **params: Any) -> list[Row]:
        if self._pending:
            self._write_changes()
        return self.database.rows(sql, params)

    def row(self, sql: str, /, **params: Any) -> Row | None:
        found = self.rows(sql, **params)
        return found[0] if found else None

    def value(self, sql: str, /, **params: Any) -> Any:
        found = self.rows(sql, **params)
        return next(iter(found[0].values())) if found else None

    def each(self, sql: str, params: list[Row]) -> list[Row]:
        """Runs an INSERT, UPDATE or SELECT for each set of parameters, in one trip to the server."""
        if sql in self._foreseen:
            return self._foreseen.pop(sql)
        if self._pending:
            self._write_changes()
        if len(params) > 1:
            return self.database.each(sql, params)
        return self.database.rows(sql, params[0]) if params else []

    def insert(self, table: str, rows: list[Row], suffix: str = "") -> list[Row]:
        if not rows:
            return []
        columns = list(rows[0])
        return self.each(
            f"INSERT INTO {table} ({', '.join(columns)}) VALUES (:{', :'.join(columns)}) {suffix}", rows
        )

    def change(self, job: Row, /, **fields: Any) -> None:
        state = fields.get("state")
        if state is not None:
            if job["parent_id"] is not None and state in states.TERMINAL:
                self._parents.add(job["parent_id"])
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

    def count(self, job: Row, state: str, n: int) -> None:
        key = (state, job["queue"], job["task"], job["batch"] or "")
        self._tallies[key] = self._tallies.get(key, 0) + n
        if n > 0 and state != states.RUNNING and state != states.DONE:
            self.hint(ops.WORK if state == states.READY else "" if state in states.TERMINAL else ops.TIMERS)

    def hint(self, kind: str) -> None:
        if kind not in self.hints:
            self.hints += kind

    def spill(self, job_id: int, field: str, text: str) -> str:
        """What the job's own column should hold for this value."""
        if len(text) <= INLINE:
            return text
        self.insert("payloads", [{"job": job_id, "field": field, "body": text}])
        return ""

    def fill(self, job: Row) -> Row:
        """Puts spilled values back into a row."""
        for field in ("input", "result"):
            if job.get(field) == "":
                sql = "SELECT body FROM payloads WHERE job = :job AND field = :field"
                job[field] = self.value(sql, job=job["id"], field=field)
        return job

    def has_active_children(self, job_id: int) -> bool:
        sql = "SELECT id FROM jobs WHERE parent_id = :id AND finished_at IS NULL LIMIT 1"
        return bool(self.rows(sql, id=job_id))

    def flush(self) -> None:
        self._foreseen.clear()
        while self._parents:
            # With the parent locked, whichever child ends last sees that all the others have.
            self._parents.remove(parent_id := min(self._parents))
            parent = self.row(f"SELECT {BRIEF} FROM jobs WHERE id = :id FOR UPDATE", id=parent_id)
            if parent and parent["state"] == states.JOINING and not self.has_active_children(parent_id):
                self.change(parent, state=states.READY, run_at=self.now)
        counts = [
            {"state": state, "queue": queue, "task": task, "batch": batch, "n": n}
            for (state, queue, task, batch), n in self._tallies.items()
            if n
        ]
        self._tallies = {}
        self.each(_TALLY, counts)

    def _write_changes(self) -> None:
        alike: dict[tuple[tuple[str, ...], tuple[type, ...]], list[Row]] = {}
        for fields in self._pending.values():
            alike.setdefault((tuple(fields), tuple(map(type, fields.values()))), []).append(fields)
        self._pending = {}
        for shape, rows in alike.items():
            self.each(_update(*shape), rows)


@functools.cache
def _update(columns: tuple[str, ...], types: tuple[type, ...]) -> str:
    # NULL is spelt out, since sqlite3 searches for an adapter each time that it binds None.
    assignments = [
        f"{column} = NULL" if kind is type(None) else f"{column} = :{column}"
        for column, kind in zip(columns, types, strict=True)
        if column != "id"
    ]
    return f"UPDATE jobs SET {', '.join(assignments)} WHERE jobs.id = :id"
