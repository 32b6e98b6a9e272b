"""Adding jobs: one at a time, and in bulk."""

import os

from runner.model import states
from runner.model.errors import Conflict
from runner.model.rows import BatchRow, JobRow, NewJob
from runner.model.units import epoch_ms
from runner.model.values import Encoded
from runner.store.ops import syncs
from runner.store.tx import Tx, inline_form, insert_sql

_HOLDER = "SELECT * FROM jobs WHERE key_digest = :digest AND finished_at IS NULL"


def new_nonce() -> int:
    return int.from_bytes(os.urandom(8), signed=True)


def _new_row(tx: Tx, job: NewJob) -> JobRow:
    row: NewJob = {**job, "state": states.READY, "run_at": tx.now, "created_at": tx.now, "updated_at": tx.now}
    row.setdefault("batch", None)
    row["nonce"] = new_nonce()
    if "delay" in row:
        row["run_at"] = epoch_ms(row.pop("delay"), tx.now)
        if row["run_at"] > tx.now:
            row["state"], row["wake_at"] = states.DELAYED, row["run_at"]
    return row


@syncs
def push(tx: Tx, job: NewJob) -> JobRow:
    row = _new_row(tx, job)
    text, is_keyed = row["input"], "key_digest" in row
    row["input"] = inline_form(text)
    suffix = "ON CONFLICT DO NOTHING RETURNING id" if is_keyed else "RETURNING id"
    while True:
        if is_keyed and (holder := tx.first(JobRow, _HOLDER, digest=row["key_digest"])):
            return {**tx.fill(holder), "deduplicated": True}
        if inserted := tx.select(JobRow, insert_sql("jobs", tuple(row), suffix), **row):
            break  # otherwise another transaction has just taken the key
    row["id"], row["input"] = inserted[0]["id"], text
    tx.spill(row["id"], "input", text)
    tx.count(row, row["state"], 1)
    tx.changed.append(row["id"])
    return row


def push_many(tx: Tx, job: NewJob, inputs: list[Encoded], after: int) -> list[int]:
    """Adds children to the job's parent, or else jobs to its batch, and returns their ids.

    The caller has locked that parent or batch, whose ids so far end at `after`.
    """
    row = _new_row(tx, job)
    short = list(map(inline_form, inputs))
    sql = f"INSERT INTO jobs ({', '.join(row)}, input) SELECT :{', :'.join(row)}, value FROM TEXTS(:inputs)"
    tx.execute(sql, **row, inputs=short)
    # "+ 0" keeps a planner from walking the whole table in order of id.
    if "parent_id" in row:
        added = "parent_id = :parent_id AND id + 0 > :after"
    else:
        added = "batch = :batch AND id > :after AND parent_id IS NULL"
    sql = f"SELECT min(id + 0) AS first, max(id + 0) AS last FROM jobs WHERE {added}"
    (span,) = tx.select(dict[str, int], sql, **row, after=after)
    if inputs and span["last"] - span["first"] + 1 == len(inputs):
        ids = list(range(span["first"], span["last"] + 1))
    else:
        ids = tx.column(f"SELECT id FROM jobs WHERE {added} ORDER BY id + 0", **row, after=after)
    if "" in short:
        for job_id, value in zip(ids, inputs, strict=True):
            tx.spill(job_id, "input", value)
    tx.count(row, row["state"], len(inputs))
    tx.changed.extend(ids[-1:])  # nobody can be watching a job that did not exist
    return ids


@syncs
def extend_batch(tx: Tx, job: NewJob, inputs: list[Encoded], last_id: int) -> list[int] | None:
    """Adds jobs to a batch. None, and nothing is added, if it has jobs after `last_id`."""
    name = job["batch"]
    new = {"name": name, "task": job["task"], "last_id": 0, "created_at": tx.now}
    # One statement makes or locks the row, since a prune could delete it between two.
    or_lock = "ON CONFLICT (name) DO UPDATE SET name = excluded.name RETURNING *"
    (batch,) = tx.select(BatchRow, insert_sql("batches", tuple(new), or_lock), **new)
    check_task(batch, job)
    if batch["pruning"]:
        raise Conflict(f"batch {name!r} is being pruned; map into it again when that is done")
    later = "SELECT id FROM jobs WHERE batch = :name AND id > :after AND parent_id IS NULL LIMIT 1"
    if tx.exists(later, name=name, after=last_id):
        return None
    ids = push_many(tx, job, inputs, last_id) if inputs else []
    if ids:
        tx.execute("UPDATE batches SET last_id = :last_id WHERE name = :name", name=name, last_id=ids[-1])
    return ids


def check_task(batch: BatchRow, job: NewJob) -> None:
    if batch["task"] != job["task"]:
        raise Conflict(f"batch {batch['name']!r} belongs to task {batch['task']!r}, not {job['task']!r}")
