"""Storing schedules, and firing them. Whoever locks a due schedule's row fires it; there is no leader."""

from __future__ import annotations

from collections.abc import Callable

from runner.model.schedules.calendar import Cadence
from runner.store import ops
from runner.store.ops import reads, syncs
from runner.store.transitions import pushing
from runner.store.tx import Row, Tx

CHUNK = 200
_CATCH_UP_WINDOW = 60_000
# As in Debian's cron, a clock that goes back by more than this was wrong, and is believed afresh.
_CORRECTION = 3 * 3_600_000


@syncs
def declare(tx: Tx, rule: Row) -> Row:
    old = tx.row("SELECT * FROM schedules WHERE name = :name FOR UPDATE", name=rule["name"])
    row = {**rule, "next_run_at": None, "reckoned_at": tx.now, "created_at": tx.now, "updated_at": tx.now}
    cadence = Cadence(rule["spec"], rule["timezone"])
    if old and old["enabled"] == rule["enabled"] and cadence.is_same(old["spec"], old["timezone"]):
        row.update(next_run_at=old["next_run_at"], reckoned_at=old["reckoned_at"])
    elif rule["enabled"]:
        row["next_run_at"] = cadence.after(tx.now)
    fresh = ", ".join(f"{column} = excluded.{column}" for column in row if column != "created_at")
    tx.hint(ops.TIMERS)
    return tx.insert("schedules", [row], f"ON CONFLICT (name) DO UPDATE SET {fresh} RETURNING *")[0]


@syncs
def declare_for_tasks(tx: Tx, rules: dict[str, list[Row]]) -> None:
    """Makes the stored rules of each task those that it declares now."""
    declared = {rule["name"]: rule for each in rules.values() for rule in each}
    for row in tx.rows("SELECT name FROM schedules WHERE declared_by = ANY(:tasks)", tasks=list(rules)):
        if row["name"] not in declared:
            remove(tx, row["name"])
    for name in sorted(declared):
        declare(tx, declared[name])


@syncs
def remove(tx: Tx, name: str) -> bool:
    return bool(tx.rows("DELETE FROM schedules WHERE name = :name RETURNING name", name=name))


@reads
def every(tx: Tx) -> list[Row]:
    return sorted(tx.rows("SELECT * FROM schedules"), key=lambda row: row["name"])


def fire(
    tx: Tx, now: int, resolve: Callable[[str, str | None], tuple[str | None, int | None]]
) -> tuple[list[Row], list[str], int | None]:
    """Returns the jobs that it pushed, a line on each occurrence that it dropped, and the next due time."""
    pick = "SELECT * FROM schedules WHERE {} LIMIT :n FOR UPDATE SKIP LOCKED"
    due = tx.rows(pick.format("next_run_at <= :now ORDER BY next_run_at"), now=now, n=CHUNK)
    stranded = tx.rows(pick.format("reckoned_at > :limit"), limit=now + _CORRECTION, n=CHUNK)
    pushed, dropped = [], []
    for rule in (*due, *stranded):
        try:
            cadence = Cadence(rule["spec"], rule["timezone"])
        except ValueError as error:  # a zone that this host does not know
            dropped.append(f"schedule {rule['name']} cannot fire here: {error}")
            continue
        if rule["enabled"] and rule["next_run_at"] <= now:
            at = cadence.latest(rule["next_run_at"], now)
            if why := _reason_to_drop(tx, rule, at, now):
                dropped.append(f"schedule {rule['name']} skipped an occurrence: {why}")
            else:
                pushed.append(pushing.push(tx, _job(rule, at, resolve)))
                rule.update(last_run_at=at, last_job_id=pushed[-1]["id"])
        rule.update(next_run_at=cadence.after(now) if rule["enabled"] else None, reckoned_at=now)
        tx.rows(
            """UPDATE schedules SET next_run_at = :next_run_at, reckoned_at = :reckoned_at,
               last_run_at = :last_run_at, last_job_id = :last_job_id WHERE name = :name""",
            **rule,
        )
    if CHUNK in (len(due), len(stranded)) and len(pushed) + len(stranded) + len(dropped):
        return pushed, dropped, now
    return (
        pushed,
        dropped,
        tx.value("SELECT min(next_run_at) FROM schedules WHERE next_run_at > :now", now=now),
    )


def _reason_to_drop(tx: Tx, rule: Row, at: int, now: int) -> str | None:
    if at == rule["last_run_at"]:
        return "it has already fired"
    if rule["catchup"] == "skip" and now - at > _CATCH_UP_WINDOW:
        return "it fell due while no scheduler was running"
    sql = "SELECT id FROM jobs WHERE schedule_id = :name AND finished_at IS NULL LIMIT 1"
    if rule["overlap"] == "skip" and (active := tx.value(sql, name=rule["name"])):
        return f"it would overlap job {active}, which has not finished"
    return None


def _job(rule: Row, at: int, resolve: Callable[[str, str | None], tuple[str | None, int | None]]) -> Row:
    settings, durable = resolve(rule["task"], rule["options"])
    job = {column: rule[column] for column in ("task", "queue", "input", "priority", "options")}
    return {**job, "settings": settings, "durable": durable, "schedule_id": rule["name"], "scheduled_for": at}
