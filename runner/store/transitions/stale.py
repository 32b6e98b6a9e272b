"""The two answers to a stale result."""

from runner.model.rows import JobRow
from runner.store.ops import syncs
from runner.store.transitions import control
from runner.store.tx import BRIEF, Tx


@syncs
def keep(tx: Tx, jobs: list[JobRow]) -> None:
    """Each has the `kept_for` and `files` for which its result is now accepted."""
    sql = f"SELECT {BRIEF} FROM jobs WHERE id = :id FOR UPDATE"
    accepted = {job["id"]: job for job in jobs}
    for job in tx.select_each(JobRow, sql, jobs):
        tx.change(job, kept_for=accepted[job["id"]]["kept_for"], files=accepted[job["id"]]["files"])


@syncs
def redo(tx: Tx, ids: list[int]) -> None:
    control.cancel(tx, ids, True)  # some may be running
    control.redo(tx, ids, {}, False)
