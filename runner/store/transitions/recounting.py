"""Finding and repairing tallies that have drifted, as after an edit of `jobs` by hand."""

from __future__ import annotations

from collections.abc import Iterator

from runner.model import states
from runner.model.rows import Tally
from runner.store import hints, schema
from runner.store.tx import Tx

_KEY = "state, queue, task, batch, child"
# One statement, so that it sees the jobs and the tallies at one moment.
_ERRORS = f"""SELECT {_KEY}, CAST(sum(n) AS BIGINT) AS n FROM (
                  SELECT state, queue, task, coalesce(batch, '') AS batch,
                      CASE WHEN parent_id IS NULL THEN 0 ELSE 1 END AS child, count(*) AS n
                  FROM jobs GROUP BY 1, 2, 3, 4, 5
                  UNION ALL SELECT {_KEY}, -n FROM tallies
              ) counts GROUP BY {_KEY} HAVING sum(n) <> 0"""


def has_drifted(tx: Tx) -> bool:
    """Whether the tallies hide ready jobs, or show work where there is none. It probes each lane once."""
    sql = f"SELECT {_KEY}, CAST(sum(n) AS BIGINT) AS n FROM tallies GROUP BY {_KEY} HAVING sum(n) <> 0"
    counts = tx.select(Tally, sql)
    ready = [row for row in counts if row["state"] == states.READY]
    lanes = _distinct(tx, "state = 'ready'", ("queue", "task"), {})
    batch_lanes = _distinct(tx, "state = 'ready' AND batch IS NOT NULL", ("batch", "queue", "task"), {})
    others = {row["state"] for row in counts} & {*states.ACTIVE} - {states.READY}
    return (
        any(row["n"] < 0 for row in counts)
        or set(lanes) != {(row["queue"], row["task"]) for row in ready}
        or set(batch_lanes) != {(row["batch"], row["queue"], row["task"]) for row in ready if row["batch"]}
        or not all(_any_job(tx, state) for state in others)
    )


def recount(tx: Tx) -> int:
    """Reads every job. Returns how many counts it corrected."""
    tx.database.lock_name("recount")  # two at once would each add the difference
    errors = tx.select(Tally, _ERRORS)
    for row in errors:
        tx.count(
            {"queue": row["queue"], "task": row["task"], "batch": row["batch"], "parent_id": row["child"]},
            row["state"],
            row["n"],
        )
        tx.hint(hints.WORK)
    return len(errors)


def _any_job(tx: Tx, state: str) -> bool:
    indexed = "claimed_by > ''" if state == states.RUNNING else schema.RARE_STATE
    sql = f"SELECT id FROM jobs WHERE {indexed} AND state = :state LIMIT 1"
    return tx.exists(sql, state=state)


def _distinct(
    tx: Tx, where: str, columns: tuple[str, ...], fixed: dict[str, str]
) -> Iterator[tuple[str, ...]]:
    """Steps through an index from each value of its leading columns to the next."""
    if not columns:
        yield tuple(fixed.values())
        return
    column, value = columns[0], ""
    sql = f"SELECT {column} FROM jobs WHERE {where} AND {column} > :after ORDER BY {column} LIMIT 1"
    while value := tx.value(sql, **fixed, after=value):
        yield from _distinct(tx, f"{where} AND {column} = :{column}", columns[1:], {**fixed, column: value})
