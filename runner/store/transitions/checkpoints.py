"""The stored calls of durable jobs. Each runs under the job's lease, and may safely be repeated."""

from __future__ import annotations

from typing import TypedDict

from runner.model import states
from runner.model.rows import Call, JobRow, NewJob, StepRow
from runner.model.units import Moment, epoch_ms
from runner.model.values import decode, encode
from runner.store.ops import reads, syncs, writes
from runner.store.transitions import pushing
from runner.store.tx import BRIEF, Tx

RAISED = "raised"  # the kind of a step that ended in an exception
_THE_CALL = "job = :job AND name = :name AND occurrence = :occurrence"


class _Signal(TypedDict):
    id: int
    created_at: int
    payload: str


@reads
def load(tx: Tx, job_id: int) -> list[StepRow]:
    sql = "SELECT * FROM steps WHERE job = :job ORDER BY position, created_at"
    return tx.select(StepRow, sql, job=job_id)


@syncs
def save_step(tx: Tx, call: Call, started_ms_ago: int, value: str) -> None:
    row = {**call, "created_at": tx.now - started_ms_ago, "finished_at": tx.now, "value": value}
    tx.insert("steps", [row], "ON CONFLICT DO NOTHING")


def forget_errors(tx: Tx, job_id: int) -> None:
    """Lets the next attempt run again the steps that raised.

    It keeps one whose name went on to give a value, which a success would pass to the wrong call.
    """
    sql = f"SELECT * FROM steps WHERE job = :job AND kind = '{RAISED}'"
    later = """SELECT 1 FROM steps WHERE job = :job AND name = :name AND occurrence > :last_call
               AND kind = 'step' LIMIT 1"""
    for step in tx.select(StepRow, sql, job=job_id):
        if not tx.exists(later, **step, last_call=decode(step["value"])["last_call"]):
            tx.execute(f"DELETE FROM steps WHERE {_THE_CALL}", **step)


def _open(tx: Tx, call: Call, moment: Moment | None) -> StepRow:
    """The call's row. The first time, that fixes its deadline."""
    if found := tx.first(StepRow, f"SELECT * FROM steps WHERE {_THE_CALL}", **call):
        return found
    deadline = None if moment is None else epoch_ms(moment, tx.now)
    step: StepRow = {**call, "deadline": deadline, "created_at": tx.now, "finished_at": None, "value": None}
    tx.insert("steps", [step])
    return step


def _close(tx: Tx, step: StepRow, value: str | None) -> StepRow:
    step["finished_at"], step["value"] = tx.now, value
    tx.execute(f"UPDATE steps SET finished_at = :finished_at, value = :value WHERE {_THE_CALL}", **step)
    return step


def _close_if_overdue(tx: Tx, step: StepRow) -> StepRow:
    return _close(tx, step, None) if step["deadline"] is not None and step["deadline"] <= tx.now else step


@syncs
def sleep(tx: Tx, call: Call, moment: Moment) -> StepRow:
    return _close_if_overdue(tx, _open(tx, call, moment))


@syncs
def take_signal(tx: Tx, call: Call, name: str, timeout: Moment | None) -> StepRow:
    """A finished row with no value is a time-out. A signal that came too late stays for the next wait."""
    step = _open(tx, call, timeout)
    if step["finished_at"] is not None:
        return step
    sql = "SELECT * FROM signals WHERE job = :job AND name = :name ORDER BY id LIMIT 1"
    signal, deadline = tx.first(_Signal, sql, job=call["job"], name=name), step["deadline"]
    if signal and (
        deadline is None or min(signal["created_at"], tx.now) <= max(deadline, step["created_at"])
    ):
        tx.execute("DELETE FROM signals WHERE id = :id", id=signal["id"])
        return _close(tx, step, signal["payload"])
    return _close_if_overdue(tx, step)


@syncs
def fan_out(tx: Tx, call: Call, child: NewJob, inputs: list[str]) -> StepRow | None:
    """Pushes the children together with the checkpoint, so exactly once. None for a cancelled parent."""
    if tx.value("SELECT state FROM jobs WHERE id = :job", **call) != states.RUNNING:
        return None
    step = _open(tx, call, None)
    if step["finished_at"] is not None:
        return step
    after = tx.value("SELECT max(id + 0) FROM jobs WHERE parent_id = :job", **call) or 0
    ids = pushing.push_many(tx, {**child, "parent_id": call["job"]}, inputs, after)
    after = ids[0] - 1 if ids else after  # a tight span, since `join` may walk it
    return _close(tx, step, encode({"children": len(ids), "after": after, "last": ids[-1] if ids else after}))


@reads
def join(tx: Tx, job_id: int, span: str) -> list[JobRow] | None:
    """The children of one `fan_out`, or None while any of the job's children is active."""
    if tx.has_active_children(job_id):
        return None
    # "+ 0" holds a planner to the span, or each map would walk the children of all the others.
    sql = "SELECT * FROM jobs WHERE parent_id + 0 = :job AND id > :after AND id <= :last ORDER BY id"
    return [tx.fill(row) for row in tx.select(JobRow, sql, job=job_id, **decode(span))]


@writes
def note(tx: Tx, job_id: int, fields: JobRow) -> None:
    """Sets `progress`, `folders` or `pid` on a running job."""
    if job := tx.first(JobRow, f"SELECT {BRIEF} FROM jobs WHERE id = :id", id=job_id):
        tx.change(job, **fields)
