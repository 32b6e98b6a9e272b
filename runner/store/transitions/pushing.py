"""Adding jobs: one at a time, and in bulk."""

from runner.model import states
from runner.model.errors import Conflict
from runner.store.ops import reads, syncs
from runner.store.tx import INLINE, Row, Tx

_HOLDER = "SELECT * FROM jobs WHERE key_digest = :digest AND finished_at IS NULL"
_inserts: dict[tuple[str, ...], str] = {}


def _new_row(tx: Tx, job: Row) -> Row:
    """`job` has the columns that the caller chose, and perhaps a `delay` from `units.moment`."""
    row = {**job, "state": states.READY, "run_at": tx.now, "created_at": tx.now, "updated_at": tx.now}
    row.setdefault("batch", None)
    if "delay" in row:
        ms, absolute = row.pop("delay")
        row["run_at"] = ms if absolute else tx.now + ms
        if row["run_at"] > tx.now:
            row.update(state=states.DELAYED, wake_at=row["run_at"])
    return row


@syncs
def push(tx: Tx, job: Row) -> Row:
    row = _new_row(tx, job)
    text, keyed = row["input"], "key_digest" in row
    if len(text) > INLINE:
        row["input"] = ""
    columns = tuple(row)
    sql = _inserts.get(columns)
    if sql is None:
        sql = f"INSERT INTO jobs ({', '.join(columns)}) VALUES (:{', :'.join(columns)})"
        sql = _inserts[columns] = sql + " ON CONFLICT DO NOTHING" * keyed + " RETURNING id"
    while True:
        if keyed and (holder := tx.row(_HOLDER, digest=row["key_digest"])):
            return tx.fill(holder)
        if inserted := tx.rows(sql, **row):
            break  # otherwise another transaction has just taken the key
    row["id"], row["input"] = inserted[0]["id"], text
    tx.spill(row["id"], "input", text)
    tx.count(row, row["state"], 1)
    tx.changed.append(row["id"])
    return row


def push_many(tx: Tx, job: Row, inputs: list[str], family: str, after: int) -> list[int]:
    """Returns the ids. The caller holds a lock that keeps others from adding to the `family`,
    which is the column `batch` or `parent_id`, and whose ids so far end at `after`."""
    row = _new_row(tx, job)
    large = max(map(len, inputs), default=0) > INLINE
    short = [text if len(text) <= INLINE else "" for text in inputs] if large else inputs
    sql = f"INSERT INTO jobs ({', '.join(row)}, input) SELECT :{', :'.join(row)}, value FROM TEXTS(:inputs)"
    tx.rows(sql, **row, inputs=short)
    # "+ 0" keeps a planner from walking the whole table in order of id.
    added = (
        "batch = :family AND id > :after" if family == "batch" else "parent_id = :family AND id + 0 > :after"
    )
    sql = f"SELECT min(id + 0) AS first, max(id + 0) AS last FROM jobs WHERE {added}"
    span = tx.rows(sql, family=row[family], after=after)[0]
    if inputs and span["last"] - span["first"] + 1 == len(inputs):
        ids = list(range(span["first"], span["last"] + 1))
    else:
        sql = f"SELECT id FROM jobs WHERE {added} ORDER BY id + 0"
        ids = [found["id"] for found in tx.rows(sql, family=row[family], after=after)]
    if large:
        pairs = zip(ids, inputs, strict=True)
        tx.insert("payloads", [{"job": n, "field": "input", "body": t} for n, t in pairs if len(t) > INLINE])
    tx.count(row, row["state"], len(inputs))
    tx.changed.extend(ids[-1:])  # nobody can be watching a job that did not exist
    return ids


@syncs
def extend_batch(tx: Tx, job: Row, inputs: list[str], last_id: int) -> list[int] | None:
    """Adds jobs to a batch. None, and nothing is added, if it has jobs after `last_id`."""
    name = job["batch"]
    new = {"name": name, "task": job["task"], "last_id": 0, "created_at": tx.now}
    # One statement makes or locks the row, since a prune could delete it between two.
    or_lock = "ON CONFLICT (name) DO UPDATE SET name = excluded.name RETURNING *"
    (batch,) = tx.insert("batches", [new], or_lock)
    check_owner(batch, job)
    if tx.rows("SELECT id FROM jobs WHERE batch = :name AND id > :after LIMIT 1", name=name, after=last_id):
        return None
    ids = push_many(tx, job, inputs, "batch", last_id) if inputs else []
    if ids:
        tx.rows("UPDATE batches SET last_id = :last_id WHERE name = :name", name=name, last_id=ids[-1])
    return ids


def check_owner(batch: Row, job: Row) -> None:
    if batch["task"] != job["task"]:
        raise Conflict(f"batch {batch['name']!r} belongs to task {batch['task']!r}, not {job['task']!r}")


@reads
def find_batch(tx: Tx, name: str) -> Row | None:
    return tx.row("SELECT * FROM batches WHERE name = :name", name=name)


@reads
def batch_inputs(tx: Tx, name: str, after: int, limit: int) -> list[tuple[int, str]]:
    """Ids and inputs, in order. A large input is '' here."""
    sql = "SELECT id, input FROM jobs WHERE batch = :name AND id > :after ORDER BY id LIMIT :limit"
    return [(row["id"], row["input"]) for row in tx.rows(sql, name=name, after=after, limit=limit)]
