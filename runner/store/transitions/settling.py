"""From leased to whatever comes next: the one place where a run ends."""

from __future__ import annotations

from typing import NamedTuple

from runner.model import options, outcomes, states, values
from runner.model.outcomes import Done, Failed, Outcome, Parked, Released
from runner.model.rows import JobRow, Lease
from runner.model.units import epoch_ms
from runner.store import hints
from runner.store.transitions import checkpoints, waits
from runner.store.tx import BRIEF, Read, Tx

LEASED = f"{BRIEF}, claimed_by, runs, attempts, settings, durable, doomed"
# Values of `doomed`. A job that was redone while it ran loses what that run has stored since.
KILLED, REDONE = 1, 2
_LOCK = f"SELECT {LEASED} FROM jobs WHERE id = :id FOR UPDATE"
_HISTORY = """
    INSERT INTO attempts
        (job, number, outcome, error, host, pid, started_at, finished_at, cpu_ms, peak_memory)
    SELECT id, runs, :outcome, :error, host, pid, started_at, :now, :cpu_ms, :peak_memory
    FROM jobs WHERE id = :id"""


class Finished(NamedTuple):
    """A run that has ended, as its worker saw it."""

    lease: Lease
    parent_id: int | None
    outcome: Outcome
    cpu_ms: int | None
    peak_memory: int | None
    pid: int | None = None  # a claim may be made before its process has one


class Settled(NamedTuple):
    """A run that has ended, as the store has it."""

    job: JobRow
    outcome: str  # as the job's history names it

    @property
    def failed_for_good(self) -> bool:
        return self.outcome == outcomes.FAILED and self.job["state"] in states.TERMINAL


def locks_for(runs: list[Finished]) -> Read:
    # Parents too, and in order of id, so that two workers cannot deadlock over a join.
    ids = {run.lease.job_id for run in runs} | {run.parent_id for run in runs if run.parent_id}
    return Read(_LOCK, [{"id": each} for each in sorted(ids)])


def settle(tx: Tx, runs: list[Finished]) -> list[Settled | None]:
    """Gives None for a run whose lease was lost."""
    jobs = {job["id"]: job for job in tx.read(JobRow, locks_for(runs))}
    settled: list[Settled | None] = []
    for run in runs:
        job = jobs.get(run.lease.job_id)
        if job and (job["id"], job["claimed_by"], job["runs"]) == run.lease:
            tx.change(job, pid=run.pid)
            settled.append(end_run(tx, job, run.outcome, run.cpu_ms, run.peak_memory))
        else:
            settled.append(None)
    return settled


def end_run(
    tx: Tx, job: JobRow, outcome: Outcome, cpu_ms: int | None = None, peak_memory: int | None = None
) -> Settled:
    """`job` is a locked row with the `LEASED` columns."""
    is_cancelled = job["state"] != states.RUNNING
    if isinstance(outcome, Done) and not is_cancelled:
        _succeed(tx, job, outcome, cpu_ms, peak_memory)
        return Settled(job, outcomes.DONE)
    name = outcomes.CANCELLED if is_cancelled else outcomes.NAMES[type(outcome)]
    error = _error_text(outcome) if isinstance(outcome, Failed) and not is_cancelled else None
    if job["durable"] and (is_cancelled or _has_raised(outcome)):
        checkpoints.forget_errors(tx, job["id"])
    tx.execute(
        _HISTORY, id=job["id"], outcome=name, error=error, now=tx.now, cpu_ms=cpu_ms, peak_memory=peak_memory
    )
    if is_cancelled:
        if job["doomed"] == REDONE:
            tx.execute("DELETE FROM steps WHERE job = :id", id=job["id"])
        tx.hint(hints.WORK)  # its retry, or its key's next holder, can now be claimed
    elif isinstance(outcome, Failed):
        _fail(tx, job, outcome, error)
    elif isinstance(outcome, Parked):
        waits.park(tx, job, outcome.awaited)
        tx.change(job, folders=None)
        clear_error(tx, job)
    else:
        tx.change(job, state=states.READY, attempts=job["attempts"] - 1)
    tx.change(job, claimed_by=None, claimed_until=None, doomed=None)
    return Settled(job, name)


def clear_error(tx: Tx, job: JobRow) -> None:
    tx.change(job, error=None, reason=None, error_site=None)


def _has_raised(outcome: Outcome) -> bool:
    """After a crash or a park, by contrast, the job goes on as if nothing had happened."""
    if isinstance(outcome, Failed):
        return outcome.retry_mode != outcomes.AT_ONCE
    return isinstance(outcome, Released) and outcome.had_raised


def _succeed(tx: Tx, job: JobRow, done: Done, cpu_ms: int | None, peak_memory: int | None) -> None:
    tx.change(
        job,
        state=states.DONE,
        result=tx.spill(job["id"], "result", done.result),
        files=done.files,
        finished_at=tx.now,
        cpu_ms=cpu_ms,
        peak_memory=peak_memory,
        claimed_by=None,
        claimed_until=None,
        doomed=None,
        error=None,
        reason=None,
        error_site=None,
    )


def _error_text(failure: Failed) -> str:
    return values.encode(
        {"message": failure.message, "stack": failure.stack, "type": failure.type, "reason": failure.reason}
    )


def _fail(tx: Tx, job: JobRow, failure: Failed, error: str | None) -> None:
    tx.change(job, error=error, reason=failure.reason, error_site=values.encode([failure.type, failure.site]))
    policy = options.settings(job["settings"])
    if failure.retry_mode == outcomes.END_AS_ERROR:
        tx.change(job, state=states.ERROR, finished_at=tx.now)
    elif failure.retry_mode == outcomes.END_AS_DEAD or job["attempts"] >= policy["max_attempts"]:
        tx.change(job, state=states.DEAD, finished_at=tx.now)
    elif failure.retry_mode == outcomes.AT_ONCE:
        tx.change(job, state=states.READY)  # it keeps its place in the order
    else:
        delay = failure.delay
        at = epoch_ms(delay, tx.now) if delay else tx.now + options.backoff_ms(policy, job["attempts"])
        if at <= tx.now:
            tx.change(job, state=states.READY, run_at=tx.now)
        else:
            tx.change(job, state=states.RETRYING, run_at=at, wake_at=at)
