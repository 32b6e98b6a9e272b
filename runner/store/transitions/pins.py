"""Pins: while whoever called `map` lives, only its own code runs that batch.

When it goes, its pins go, and the jobs run by name. The pin of an unnamed batch that it leaves
unfinished stays with no owner, so that a later run of the same script can leave those jobs alone.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypedDict

from runner.model.errors import Conflict
from runner.model.rows import PinRow
from runner.store import hints
from runner.store.queries import tallies
from runner.store.tx import Tx

FRESH_MS = 60_000  # for this long a pin is kept though its batch has no active job


class Abandoned(TypedDict):
    batch: str
    task: str
    n: int


def pin(tx: Tx, rows: list[PinRow], replaces_own: bool) -> None:
    """All of `rows` are for one batch and one executor. The first is for the batch's own task."""
    new = rows[0]
    tx.database.lock_name(f"pin {new['batch']}")
    expire(tx, new["worker"], tx.database.presence.dead(), may_expire=True)
    for old in tx.select(PinRow, "SELECT * FROM pins WHERE batch = :batch AND task = :task", **new):
        is_foreign = old["worker"] not in ("", new["worker"])
        is_sibling = old["worker"] == new["worker"] and old["executor"] != new["executor"]
        if (is_foreign and old["state"] == new["state"]) or (is_sibling and not replaces_own):
            continue
        if is_foreign and (tallies.active_in_batch(tx, new["batch"]) or not _has_jobs(tx, new["batch"])):
            raise Conflict(
                f"batch {new['batch']!r} is being run by {old['worker']}, with other code or other globals; "
                "wait for that run, stop it, or use another name"
            )
        tx.execute("DELETE FROM pins WHERE batch = :batch AND executor = :executor", **old)
    tx.insert("pins", rows)
    tx.hint(hints.WORK)


def unpin(tx: Tx, batch: str, executor: str) -> None:
    tx.execute(
        "DELETE FROM pins WHERE batch = :batch AND executor = :executor", batch=batch, executor=executor
    )
    tx.hint(hints.WORK)


def renew(tx: Tx, worker: str, until: int) -> None:
    tx.execute("UPDATE pins SET expires_at = :until WHERE worker = :worker", worker=worker, until=until)


def release(tx: Tx, column: str, owner: str) -> None:
    """`column` is "worker" or "executor"."""
    for row in tx.select(
        PinRow, f"SELECT DISTINCT batch, unnamed FROM pins WHERE {column} = :owner", owner=owner
    ):
        which = f"WHERE batch = :batch AND {column} = :owner"
        if row["unnamed"] and tallies.active_in_batch(tx, row["batch"]):
            tx.execute(f"UPDATE pins SET worker = '', executor = '' {which}", **row, owner=owner)
        else:
            tx.execute(f"DELETE FROM pins {which}", **row, owner=owner)
        tx.hint(hints.WORK)


def expire(tx: Tx, me: str, dead: Sequence[str], may_expire: bool) -> None:
    """Releases the pins of dead workers, and of silent ones that this host cannot show to be alive."""
    sql = "SELECT worker, max(expires_at) AS expires_at FROM pins WHERE worker <> '' GROUP BY worker"
    for row in tx.select(PinRow, sql):
        worker, is_overdue = row["worker"], may_expire and row["expires_at"] < tx.now
        if worker in dead or (worker != me and is_overdue and not tx.database.presence.is_alive(worker)):
            release(tx, "worker", worker)


def forget_finished(tx: Tx) -> None:
    old = tx.now - FRESH_MS
    for batch in tx.column("SELECT DISTINCT batch FROM pins WHERE pinned_at < :old OR worker = ''", old=old):
        if not tallies.active_in_batch(tx, batch):
            sql = "DELETE FROM pins WHERE batch = :batch AND (pinned_at < :old OR worker = '')"
            tx.execute(sql, batch=batch, old=old)


def active_batches(tx: Tx, executor: str) -> list[str]:
    names = tx.column("SELECT DISTINCT batch FROM pins WHERE executor = :executor", executor=executor)
    return [name for name in names if tallies.active_in_batch(tx, name)]


def abandoned(tx: Tx, tasks: list[str]) -> list[Abandoned]:
    sql = """SELECT DISTINCT b.name AS batch, b.task FROM pins p JOIN batches b ON b.name = p.batch
             WHERE p.worker = '' AND b.task = ANY(:tasks)"""
    found = tx.select(Abandoned, sql, tasks=tasks)
    for each in found:
        each["n"] = tallies.active_in_batch(tx, each["batch"])
    return [each for each in found if each["n"]]


def _has_jobs(tx: Tx, batch: str) -> bool:
    return tx.exists("SELECT id FROM jobs WHERE batch = :batch LIMIT 1", batch=batch)
