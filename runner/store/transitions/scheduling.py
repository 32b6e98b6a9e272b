"""Storing schedules, and firing them. Whoever locks a due schedule's row fires it; there is no leader."""

from __future__ import annotations

from typing import NamedTuple

from runner.model import values
from runner.model.catalog import Resolver
from runner.model.claim_filter import Offer
from runner.model.rows import JobRow, NewJob, NewSchedule, ScheduleRow, WorkerRow
from runner.model.schedules.calendar import Cadence
from runner.store import hints
from runner.store.ops import reads, syncs
from runner.store.transitions import pushing
from runner.store.tx import Tx, insert_sql

CHUNK = 200
_CATCH_UP_WINDOW = 60_000
# As in Debian's cron, a clock that goes back by more than this was wrong, and is believed afresh.
_CORRECTION = 3 * 3_600_000


class Fired(NamedTuple):
    pushed: list[JobRow]
    dropped: list[str]  # a line on each occurrence that was not pushed
    wait_ms: int | None  # until the next is due: 0 if some still are


@syncs
def declare(tx: Tx, new: NewSchedule) -> ScheduleRow:
    old = tx.first(ScheduleRow, "SELECT * FROM schedules WHERE name = :name FOR UPDATE", name=new["name"])
    row = {**new, "next_run_at": None, "reckoned_at": tx.now, "created_at": tx.now, "updated_at": tx.now}
    row["disowned"] = None
    cadence = Cadence(new["spec"], new["timezone"])
    if old and old["enabled"] == new["enabled"] and cadence.is_same(old["spec"], old["timezone"]):
        row.update(next_run_at=old["next_run_at"], reckoned_at=old["reckoned_at"])
    elif new["enabled"]:
        row["next_run_at"] = cadence.after(tx.now)
    fresh = ", ".join(f"{column} = excluded.{column}" for column in row if column != "created_at")
    tx.hint(hints.TIMERS)
    sql = insert_sql("schedules", tuple(row), f"ON CONFLICT (name) DO UPDATE SET {fresh} RETURNING *")
    return tx.select(ScheduleRow, sql, **row)[0]


@syncs
def declare_for_tasks(tx: Tx, by_task: dict[str, list[NewSchedule]], worker: str) -> None:
    """Leaves each task with the schedules that it declares here or in another live worker."""
    declared = {schedule["name"]: schedule for each in by_task.values() for schedule in each}
    for name in tx.column("SELECT name FROM schedules WHERE declared_by = ANY(:tasks)", tasks=list(by_task)):
        if name in declared:
            continue
        if any(name in offer.get("schedules", ()) for offer in _live_offers(tx, but=worker)):
            tx.execute("UPDATE schedules SET disowned = 1 WHERE name = :name", name=name)
        else:
            remove(tx, name)
    for name in sorted(declared):
        declare(tx, declared[name])


def remove_disowned(tx: Tx) -> list[str]:
    """Removes those whose task is now served only by workers that do not declare them."""
    sql = "SELECT name, task FROM schedules WHERE disowned = 1 FOR UPDATE SKIP LOCKED"
    disowned = tx.select(ScheduleRow, sql)
    offers = _live_offers(tx) if disowned else []
    served = {task for offer in offers for task in offer["tasks"]}
    declared = {name for offer in offers for name in offer.get("schedules", ())}
    gone = [row["name"] for row in disowned if row["task"] in served and row["name"] not in declared]
    for name in gone:
        remove(tx, name)
    return gone


def _live_offers(tx: Tx, but: str = "") -> list[Offer]:
    absent = {but, *tx.database.presence.dead()}
    rows = tx.select(WorkerRow, "SELECT name, offers FROM workers WHERE expires_at >= :now", now=tx.now)
    return [offer for row in rows if row["name"] not in absent for offer in values.decode(row["offers"])]


@syncs
def remove(tx: Tx, name: str) -> bool:
    return tx.exists("DELETE FROM schedules WHERE name = :name RETURNING name", name=name)


@reads
def every(tx: Tx) -> list[ScheduleRow]:
    return sorted(tx.select(ScheduleRow, "SELECT * FROM schedules"), key=lambda row: row["name"])


def fire(tx: Tx, now: int, resolve: Resolver) -> Fired:
    pick = "SELECT * FROM schedules WHERE {} LIMIT :n FOR UPDATE SKIP LOCKED"
    due = tx.select(ScheduleRow, pick.format("next_run_at <= :now ORDER BY next_run_at"), now=now, n=CHUNK)
    from_future = tx.select(ScheduleRow, pick.format("reckoned_at > :at"), at=now + _CORRECTION, n=CHUNK)
    pushed, dropped = [], []
    gone = remove_disowned(tx) if any(schedule["disowned"] for schedule in due) else []
    for schedule in (*due, *from_future):
        if schedule["name"] in gone:
            continue
        try:
            cadence = Cadence(schedule["spec"], schedule["timezone"])
        except ValueError as error:  # a zone that this host does not know
            dropped.append(f"schedule {schedule['name']} cannot fire here: {error}")
            continue
        if schedule["next_run_at"] is not None and schedule["next_run_at"] <= now:
            at = cadence.latest(schedule["next_run_at"], now)
            if why := _reason_to_drop(tx, schedule, at, now):
                dropped.append(f"schedule {schedule['name']} skipped an occurrence: {why}")
            else:
                pushed.append(pushing.push(tx, _job(schedule, at, resolve)))
                schedule["last_run_at"], schedule["last_job_id"] = at, pushed[-1]["id"]
        schedule["next_run_at"] = cadence.after(now) if schedule["enabled"] else None
        tx.execute(
            """UPDATE schedules SET next_run_at = :next_run_at, reckoned_at = :now,
               last_run_at = :last_run_at, last_job_id = :last_job_id WHERE name = :name""",
            **schedule,
            now=now,
        )
    if CHUNK in (len(due), len(from_future)) and (pushed or from_future or dropped or gone):
        return Fired(pushed, dropped, 0)
    following = tx.value("SELECT min(next_run_at) FROM schedules WHERE next_run_at > :now", now=now)
    return Fired(pushed, dropped, None if following is None else following - now)


def _reason_to_drop(tx: Tx, schedule: ScheduleRow, at: int, now: int) -> str | None:
    if at == schedule["last_run_at"]:
        return "it has already fired"
    if schedule["catchup"] == "skip" and now - at > _CATCH_UP_WINDOW:
        return "it fell due while no scheduler was running"
    sql = "SELECT id FROM jobs WHERE schedule_id = :name AND finished_at IS NULL LIMIT 1"
    if schedule["overlap"] == "skip" and (active := tx.value(sql, name=schedule["name"])):
        return f"it would overlap job {active}, which has not finished"
    return None


def _job(schedule: ScheduleRow, at: int, resolve: Resolver) -> NewJob:
    settings, durable = resolve(schedule["task"], schedule["options"])
    return {
        "task": schedule["task"],
        "queue": schedule["queue"],
        "input": schedule["input"],
        "priority": schedule["priority"],
        "options": schedule["options"],
        "settings": settings,
        "durable": durable,
        "schedule_id": schedule["name"],
        "scheduled_for": at,
    }
