"""The stored calls of durable jobs. Each write runs under the job's lease, and may safely be repeated."""

from __future__ import annotations

from typing import cast

from runner.model import states
from runner.model.rows import Call, JobRow, NewJob, StepKey, StepRow
from runner.model.values import Encoded, decode, encode
from runner.store import payloads
from runner.store.ops import reads, syncs, writes
from runner.store.transitions import pushing
from runner.store.tx import BRIEF, Tx

RAISED = "raised"  # the kind of a step that ended in an exception
THE_CALL = "job = :job AND name = :name AND occurrence = :occurrence"
_CALL_COLUMNS = tuple(Call.__annotations__)
_UNLESS_FINISHED = f"""ON CONFLICT (job, name, occurrence) DO UPDATE SET
    kind = excluded.kind, finished_at = excluded.finished_at, value = excluded.value, data = excluded.data,
    finish_order = excluded.finish_order
    WHERE steps.finished_at IS NULL OR steps.kind = '{RAISED}'"""


def call_of(row: StepRow) -> Call:
    return cast(Call, {column: value for column, value in row.items() if column in _CALL_COLUMNS})


def select(tx: Tx, condition: str, /, **params: object) -> list[StepRow]:
    sql = f"SELECT * FROM steps WHERE {condition}"
    return [payloads.rejoined(row, "value") for row in tx.select(StepRow, sql, **params)]


@reads
def load(tx: Tx, job_id: int) -> list[StepRow]:
    return select(tx, "job = :job ORDER BY position, created_at", job=job_id)


@syncs
def save_step(tx: Tx, call: Call, started_ms_ago: int, value: Encoded | None, order: int | None) -> None:
    times = {"created_at": tx.now - started_ms_ago, "finished_at": tx.now, "finish_order": order}
    tx.insert("steps", [{**call, **times, **payloads.columns(value, "value")}], _UNLESS_FINISHED)


@writes
def amend(tx: Tx, job_id: int, started: list[Call], optional: list[StepKey], required: list[StepKey]) -> None:
    """Stores steps that have calls inside them and are not yet over, and changes which are optional."""
    tx.insert("steps", [{**call, "created_at": tx.now} for call in started], "ON CONFLICT DO NOTHING")
    for keys, value in ((optional, "1"), (required, "NULL")):
        sql = f"UPDATE steps SET optional = {value} WHERE {THE_CALL}"
        tx.execute_each(sql, [{**key, "job": job_id} for key in keys])


def make_optional(tx: Tx, job_ids: list[int]) -> None:
    """After a retry, a replay may rightly take another path."""
    tx.execute_each("UPDATE steps SET optional = 1 WHERE job = :job", [{"job": each} for each in job_ids])


def forget_errors(tx: Tx, job_id: int) -> None:
    """Has the next attempt run again the steps that raised, but for any that an equal call then mended."""
    sql = f"""UPDATE steps SET value = NULL, finish_order = NULL
              WHERE job = :job AND kind = '{RAISED}' AND value IS NOT NULL
                AND (name, coalesce(arguments, '')) NOT IN (
                    SELECT name, coalesce(arguments, '') FROM steps
                    WHERE job = :job AND kind = 'step' AND finished_at IS NOT NULL)"""
    tx.execute(sql, job=job_id)


@syncs
def fan_out(tx: Tx, call: Call, child: NewJob, inputs: list[Encoded]) -> list[int] | None:
    """Pushes the children together with the checkpoint, so exactly once. None for a cancelled parent."""
    parent = tx.first(JobRow, "SELECT state, batch FROM jobs WHERE id = :job", **call)
    if parent is None or parent["state"] != states.RUNNING:
        return None
    if stored := select(tx, THE_CALL, **call):
        return [each["id"] for each in _in_span(tx, "id", stored[0])]
    after = tx.value("SELECT max(id + 0) FROM jobs WHERE parent_id = :job", **call) or 0
    ids = pushing.push_many(tx, {**child, "parent_id": call["job"], "batch": parent["batch"]}, inputs, after)
    span = encode({"children": len(ids), "after": ids[0] - 1, "last": ids[-1]})
    tx.insert("steps", [{**call, "created_at": tx.now, "finished_at": tx.now, "value": span}])
    return ids


@reads
def inputs_of_map(tx: Tx, step: StepRow) -> list[JobRow]:
    return [tx.fill(child) for child in _in_span(tx, "id, task, input", step)]


@reads
def children(tx: Tx, job_id: int, ids: list[int]) -> list[JobRow]:
    """In the order of `ids`."""
    sql = "SELECT * FROM jobs WHERE id = ANY(:ids) AND parent_id + 0 = :job"
    found = {row["id"]: row for row in tx.select(JobRow, sql, ids=ids, job=job_id)}
    return [tx.fill(found[each]) for each in ids if each in found]


def _in_span(tx: Tx, columns: str, step: StepRow) -> list[JobRow]:
    # "+ 0" holds a planner to the span, or each map would walk the children of all the others.
    sql = f"SELECT {columns} FROM jobs WHERE parent_id + 0 = :job AND id > :after AND id <= :last ORDER BY id"
    return tx.select(JobRow, sql, job=step["job"], **decode(step["value"]))


@writes
def note(tx: Tx, job_id: int, fields: JobRow) -> None:
    """Sets `progress`, `folders` or `pid` on a running job."""
    if job := tx.first(JobRow, f"SELECT {BRIEF} FROM jobs WHERE id = :id", id=job_id):
        tx.change(job, **fields)
