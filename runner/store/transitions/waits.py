"""A durable job's sleeps, signals and maps: when each can end, and parking until one does."""

from __future__ import annotations

from typing import TypedDict

from runner.model import states, values
from runner.model.outcomes import Awaited
from runner.model.rows import Call, JobRow, StepRow
from runner.model.units import Moment, epoch_ms
from runner.store import payloads
from runner.store.ops import reads, syncs
from runner.store.transitions.checkpoints import THE_CALL, select
from runner.store.tx import Tx

_NAMED = 5  # waits that `waiting_on` lists


class Request(TypedDict):
    call: Call
    moment: Moment | None
    awaited: Awaited


class Prospect(TypedDict):
    deadline: int | None
    ready_at: list[int] | None  # when it became able to end, and then the signal's id


class _Signal(TypedDict):
    id: int
    created_at: int


@syncs
def finish(tx: Tx, request: Request, order: int) -> StepRow:
    """Ends the wait if it can, which gives its row a finish order. A signal with no value has timed out."""
    step, kind = _open(tx, request), request["awaited"]["kind"]
    if step["finish_order"] is not None or _ready_at(tx, request, step) is None:
        return step
    changes = {"finish_order": order}
    if kind != "map":
        changes["finished_at"] = tx.now
    if kind == "signal" and (signal := _signal_for(tx, request, step)):
        taken = tx.first(dict, "DELETE FROM signals WHERE id = :id RETURNING payload, data", **signal)
        changes.update(payloads.columns(payloads.rejoined(taken, "payload")["payload"], "value"))
    assignments = ", ".join(f"{column} = :{column}" for column in changes)
    tx.execute(f"UPDATE steps SET {assignments} WHERE {THE_CALL}", **request["call"], **changes)
    return select(tx, THE_CALL, **request["call"])[0]


@syncs
def survey(tx: Tx, requests: list[Request]) -> list[Prospect]:
    steps = [_open(tx, request) for request in requests]
    return [
        {"deadline": step["deadline"], "ready_at": _ready_at(tx, request, step)}
        for request, step in zip(requests, steps, strict=True)
    ]


@reads
def are_children_done(tx: Tx, request: Request) -> bool:
    return not tx.has_active_children(request["call"]["job"], request["awaited"])


def park(tx: Tx, job: JobRow, awaited: list[Awaited]) -> None:
    """The job's row is locked, as it is by `signal` and by a child's end, so neither can slip by."""
    maps = [each for each in awaited if each["kind"] == "map"]
    names = [each["name"] for each in awaited if each["kind"] == "signal"]
    deadline = min((each["deadline"] for each in awaited if each["deadline"] is not None), default=None)
    signalled = "SELECT id FROM signals WHERE job = :job AND name = ANY(:names) LIMIT 1"
    if (names and tx.exists(signalled, job=job["id"], names=names)) or not all(
        tx.has_active_children(job["id"], span) for span in maps
    ):
        tx.change(job, state=states.READY, run_at=tx.now)
    elif deadline is not None:
        tx.change(job, state=states.SLEEPING, run_at=deadline, wake_at=deadline)
    else:
        tx.change(job, state=states.JOINING if maps else states.LISTENING, run_at=tx.now)
    labels = list(dict.fromkeys(f"{each['kind']}:{each['name']}" for each in awaited))
    more = [f"and {len(labels) - _NAMED:,} more"] if len(labels) > _NAMED else []
    waits = values.encode(awaited) if len(awaited) > 1 or maps else None
    tx.change(job, waiting_on=", ".join(labels[:_NAMED] + more), waits=waits)


def awaits_signal(job: JobRow, name: str) -> bool:
    if states.STATUS[job["state"]] != "waiting":
        return False
    if job["waits"] is None:
        return job["waiting_on"] == f"signal:{name}"
    return any((each["kind"], each["name"]) == ("signal", name) for each in values.decode(job["waits"]))


def _open(tx: Tx, request: Request) -> StepRow:
    """The call's row. The first time, that fixes its deadline."""
    call, moment = request["call"], request["moment"]
    if found := select(tx, THE_CALL, **call):
        return found[0]
    deadline = None if moment is None else epoch_ms(moment, tx.now)
    tx.insert("steps", [{**call, "deadline": deadline, "created_at": tx.now}])
    unfinished = {"finished_at": None, "value": None, "finish_order": None, "optional": None}
    return {**call, "deadline": deadline, "created_at": tx.now, **unfinished}  # type: ignore[typeddict-item]


def _ready_at(tx: Tx, request: Request, step: StepRow) -> list[int] | None:
    awaited = request["awaited"]
    if awaited["kind"] == "map":
        if tx.has_active_children(step["job"], awaited):
            return None
        sql = """SELECT max(finished_at + 0) FROM jobs
                 WHERE parent_id + 0 = :job AND id >= :first_child AND id <= :last_child"""
        return [tx.value(sql, job=step["job"], **awaited) or 0, 0]
    if awaited["kind"] == "signal" and (signal := _signal_for(tx, request, step)):
        return [signal["created_at"], signal["id"]]
    return [step["deadline"], 0] if step["deadline"] is not None and step["deadline"] <= tx.now else None


def _signal_for(tx: Tx, request: Request, step: StepRow) -> _Signal | None:
    """A signal that came too late stays for the next wait."""
    sql = "SELECT id, created_at FROM signals WHERE job = :job AND name = :name ORDER BY id LIMIT 1"
    signal, deadline = (
        tx.first(_Signal, sql, job=step["job"], name=request["awaited"]["name"]),
        step["deadline"],
    )
    if (
        signal
        and deadline is not None
        and min(signal["created_at"], tx.now) > max(deadline, step["created_at"])
    ):
        return None
    return signal
