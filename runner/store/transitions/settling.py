"""From leased to whatever comes next: the one place where a run ends."""

from __future__ import annotations

from typing import Any, NamedTuple

from runner.model import options, outcomes, states, values
from runner.store import ops
from runner.store.transitions import checkpoints
from runner.store.tx import BRIEF, Row, Tx

LEASED = f"{BRIEF}, claimed_by, runs, attempts, settings"
LOCK = f"SELECT {LEASED} FROM jobs WHERE id = :id FOR UPDATE"
_UNLEASED = {"claimed_by": None, "claimed_until": None, "doomed": None}
NO_ERROR = {"error": None, "reason": None, "error_site": None}
_HISTORY = """
    INSERT INTO attempts
        (job, number, outcome, error, host, pid, started_at, finished_at, cpu_ms, peak_memory)
    SELECT id, runs, :outcome, :error, host, pid, started_at, :now, :cpu_ms, :peak_memory
    FROM jobs WHERE id = :id"""


class Finished(NamedTuple):
    lease: ops.Lease
    parent_id: int | None
    outcome: outcomes.Outcome
    cpu_ms: int | None
    peak_memory: int | None
    pid: int | None = None  # a claim may be made before its process has one


def to_lock(runs: list[Finished]) -> list[Row]:
    # Parents too, and in order of id, so that two workers cannot deadlock over a join.
    ids = {run.lease[0] for run in runs} | {run.parent_id for run in runs if run.parent_id}
    return [{"id": each} for each in sorted(ids)]


def settle(tx: Tx, runs: list[Finished]) -> list[Row | None]:
    """Returns each job's new row, with the run's `outcome`; or None where the lease was lost."""
    jobs = {job["id"]: job for job in tx.each(LOCK, to_lock(runs))}
    settled: list[Row | None] = []
    for run in runs:
        job = jobs.get(run.lease[0])
        if job and (job["id"], job["claimed_by"], job["runs"]) == run.lease:
            tx.change(job, pid=run.pid)
            end_run(tx, job, run.outcome, run.cpu_ms, run.peak_memory)
            settled.append(job)
        else:
            settled.append(None)
    return settled


def end_run(
    tx: Tx, job: Row, outcome: outcomes.Outcome, cpu_ms: int | None = None, peak_memory: int | None = None
) -> None:
    """`job` is a locked row with the `LEASED` columns."""
    kind = job["outcome"] = outcome[0] if job["state"] == states.RUNNING else outcomes.CANCELLED
    if kind == outcomes.DONE:
        tx.change(
            job,
            state=states.DONE,
            result=tx.spill(job["id"], "result", outcome[1]),
            finished_at=tx.now,
            cpu_ms=cpu_ms,
            peak_memory=peak_memory,
            **_UNLEASED,
            **NO_ERROR,
        )
        return
    fields: Row = {}
    if kind == outcomes.FAILED:
        fields = _fail(tx, job, *outcome[1:])
    elif kind == outcomes.PARKED:
        fields = _park(tx, job, *outcome[1:])
    elif kind == outcomes.RELEASED:
        fields = {"state": states.READY, "attempts": job["attempts"] - 1}
    else:
        tx.hint(ops.WORK)  # its retry, or its key's next holder, can now be claimed
    # After a crash or a park, the job goes on as if nothing had happened.
    has_failed = outcome[0] == outcomes.FAILED and outcome[3] != outcomes.AT_ONCE
    if has_failed or kind == outcomes.CANCELLED or outcome == outcomes.released(had_raised=True):
        checkpoints.forget_errors(tx, job["id"])
    usage = {"cpu_ms": cpu_ms, "peak_memory": peak_memory}
    tx.rows(_HISTORY, id=job["id"], outcome=kind, error=fields.get("error"), now=tx.now, **usage)
    tx.change(job, **fields, **_UNLEASED)


def _fail(tx: Tx, job: Row, error: dict[str, str], site: str, fate: str, delay: Any) -> Row:
    fields = {
        "error": values.encode(error),
        "reason": error["reason"],
        "error_site": values.encode([error["type"], site]),
    }
    policy = options.settings(job["settings"])
    if fate in states.TERMINAL or job["attempts"] >= policy["max_attempts"]:
        return {**fields, "state": fate if fate in states.TERMINAL else states.DEAD, "finished_at": tx.now}
    if fate == outcomes.AT_ONCE:
        return {**fields, "state": states.READY}  # it keeps its place in the order
    ms, absolute = delay or (options.backoff_ms(policy, job["attempts"]), False)
    at = max(ms if absolute else tx.now + ms, tx.now)
    if at == tx.now:
        return {**fields, "state": states.READY, "run_at": at}
    return {**fields, "state": states.RETRYING, "run_at": at, "wake_at": at}


def _park(tx: Tx, job: Row, kind: str, name: str, deadline: int | None) -> Row:
    # The row is locked, as it is by `signal` and by a child's end, so neither can slip by.
    fields = {"waiting_on": f"{kind}:{name}", "folders": None, **NO_ERROR}
    if kind == "map":
        state = states.JOINING if tx.has_active_children(job["id"]) else states.READY
    elif kind == "signal" and tx.rows(
        "SELECT id FROM signals WHERE job = :job AND name = :name LIMIT 1", job=job["id"], name=name
    ):
        state = states.READY
    elif deadline is None:
        state = states.LISTENING
    else:
        return {**fields, "state": states.SLEEPING, "wake_at": deadline, "run_at": deadline}
    return {**fields, "state": state, "run_at": tx.now}
