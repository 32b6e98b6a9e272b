"""The stored calls of durable jobs. Each runs under the job's lease, and may safely be repeated."""

from __future__ import annotations

from runner.model import states
from runner.model.values import decode, encode
from runner.store.ops import reads, syncs, writes
from runner.store.transitions import pushing
from runner.store.tx import BRIEF, Row, Tx

RAISED = "raised"  # the kind of a step that ended in an exception
# `call` has the columns job, name, occurrence, kind and position.
_THE_CALL = "job = :job AND name = :name AND occurrence = :occurrence"


@reads
def load(tx: Tx, job_id: int) -> list[Row]:
    return tx.rows("SELECT * FROM steps WHERE job = :job ORDER BY position, created_at", job=job_id)


@syncs
def save_step(tx: Tx, call: Row, started_ms_ago: int, value: str) -> None:
    row = {**call, "created_at": tx.now - started_ms_ago, "finished_at": tx.now, "value": value}
    tx.insert("steps", [row], "ON CONFLICT DO NOTHING")


def forget_errors(tx: Tx, job_id: int) -> None:
    """Lets the next attempt run again the steps that raised.

    It keeps one whose name went on to give a value, which a success would pass to the wrong call.
    """
    sql = f"SELECT * FROM steps WHERE job = :job AND kind = '{RAISED}'"
    later = """SELECT 1 FROM steps WHERE job = :job AND name = :name AND occurrence > :last_call
               AND kind = 'step' LIMIT 1"""
    for step in tx.rows(sql, job=job_id):
        if not tx.rows(later, **step, last_call=decode(step["value"])["last_call"]):
            tx.rows(f"DELETE FROM steps WHERE {_THE_CALL}", **step)


def _open(tx: Tx, call: Row, moment: tuple[int, bool] | None) -> Row:
    """The call's row. The first time, that fixes its deadline."""
    found = tx.row(f"SELECT * FROM steps WHERE {_THE_CALL}", **call)
    if found is None:
        deadline = None if moment is None else moment[0] + (0 if moment[1] else tx.now)
        found = {**call, "deadline": deadline, "created_at": tx.now, "finished_at": None, "value": None}
        tx.insert("steps", [found])
    return found


def _close(tx: Tx, step: Row, value: str | None) -> Row:
    step.update(finished_at=tx.now, value=value)
    tx.rows(f"UPDATE steps SET finished_at = :finished_at, value = :value WHERE {_THE_CALL}", **step)
    return step


@syncs
def sleep(tx: Tx, call: Row, moment: tuple[int, bool]) -> Row:
    step = _open(tx, call, moment)
    return _close(tx, step, None) if step["deadline"] <= tx.now else step


@syncs
def take_signal(tx: Tx, call: Row, name: str, timeout: tuple[int, bool] | None) -> Row:
    """A finished row with no value is a time-out. A signal that came too late stays for the next wait."""
    step = _open(tx, call, timeout)
    if step["finished_at"] is not None:
        return step
    signal = tx.row(
        "SELECT * FROM signals WHERE job = :job AND name = :name ORDER BY id LIMIT 1",
        job=call["job"],
        name=name,
    )
    deadline = step["deadline"]
    if signal and (
        deadline is None or min(signal["created_at"], tx.now) <= max(deadline, step["created_at"])
    ):
        tx.rows("DELETE FROM signals WHERE id = :id", id=signal["id"])
        return _close(tx, step, signal["payload"])
    return _close(tx, step, None) if deadline is not None and deadline <= tx.now else step


@syncs
def fan_out(tx: Tx, call: Row, child: Row, inputs: list[str]) -> Row | None:
    """Pushes the children together with the checkpoint, so exactly once. None for a cancelled parent."""
    if tx.value("SELECT state FROM jobs WHERE id = :job", **call) != states.RUNNING:
        return None
    step = _open(tx, call, None)
    if step["finished_at"] is not None:
        return step
    after = tx.value("SELECT max(id + 0) FROM jobs WHERE parent_id = :job", **call) or 0
    ids = pushing.push_many(tx, {**child, "parent_id": call["job"]}, inputs, "parent_id", after)
    after = ids[0] - 1 if ids else after  # a tight span, since `join` may walk it
    return _close(tx, step, encode({"children": len(ids), "after": after, "last": ids[-1] if ids else after}))


@reads
def join(tx: Tx, job_id: int, span: str) -> list[Row] | None:
    """The children of one `fan_out`, or None while any of the job's children is active."""
    if tx.has_active_children(job_id):
        return None
    # "+ 0" holds a planner to the span, or each map would walk the children of all the others.
    sql = "SELECT * FROM jobs WHERE parent_id + 0 = :job AND id > :after AND id <= :last ORDER BY id"
    return [tx.fill(row) for row in tx.rows(sql, job=job_id, **decode(span))]


@writes
def note(tx: Tx, job_id: int, fields: Row) -> None:
    """Sets `progress`, `folders` or `pid` on a running job."""
    for job in tx.rows(f"SELECT {BRIEF} FROM jobs WHERE id = :id", id=job_id):
        tx.change(
            job, **{column: fields[column] for column in ("progress", "folders", "pid") if column in fields}
        )
