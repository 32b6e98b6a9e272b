"""Reading jobs. Each query sees one snapshot and ends before it returns, so none holds the WAL open."""

from __future__ import annotations

from typing import TypedDict

from runner.model import states
from runner.model.rows import JobFilter, JobRow
from runner.store.ops import reads
from runner.store.queries import tallies
from runner.store.schema import RARE_STATE
from runner.store.tx import Tx

# Pages of whole rows end early once they hold this much, so memory stays flat.
_PAGE_BYTES = 4 << 20
_TOO_MANY_TO_SORT = 20_000
_FILTERS = ("queue", "task", "batch", "schedule_id", "parent_id", "reason")


class ErrorCount(TypedDict):
    reason: str
    error_site: str
    task: str
    n: int
    final: int  # how many will not be retried
    example: int
    error: str | None  # the example's


@reads
def get(tx: Tx, job_id: int) -> JobRow | None:
    job = tx.first(JobRow, "SELECT * FROM jobs WHERE id = :id", id=job_id)
    return tx.fill(job) if job else None


@reads
def newest_id(tx: Tx) -> int:
    return tx.value("SELECT max(id) FROM jobs") or 0


@reads
def state_of(tx: Tx, job_id: int) -> str | None:
    state: str | None = tx.value("SELECT state FROM jobs WHERE id = :id", id=job_id)
    return state


@reads
def page(tx: Tx, ids: list[int], what: str) -> list[JobRow | None]:
    """The first few of `ids`: their "states", their "results" or "all". None for one that is gone."""
    columns = {"states": "id, state", "results": "id, state, result, code, kept_for", "all": "*"}[what]
    found = {
        row["id"]: row
        for row in tx.select(JobRow, f"SELECT {columns} FROM jobs WHERE id = ANY(:ids)", ids=ids)
    }
    rows: list[JobRow | None] = []
    size = 0
    for job_id in ids:
        row = found.get(job_id)
        rows.append(row)
        if row and "" in (row.get("input"), row.get("result")):
            size += len(tx.fill(row).get("input") or "") + len(row["result"] or "")
            if size > _PAGE_BYTES:
                break
    return rows


@reads
def newest(tx: Tx, filters: JobFilter, limit: int, offset: int, whole: bool) -> list[JobRow]:
    """Unless `whole`, large inputs and results are left as ''."""
    ids = _matching(tx, filters, limit + offset, None)[offset:]
    jobs = (
        tx.select(JobRow, "SELECT * FROM jobs WHERE id = ANY(:ids) ORDER BY id DESC", ids=ids) if ids else []
    )
    return [tx.fill(job) for job in jobs] if whole else jobs


@reads
def ids_after(tx: Tx, filters: JobFilter, after: int, limit: int) -> list[int]:
    return _matching(tx, filters, limit, after)


def _matching(tx: Tx, filters: JobFilter, limit: int, after: int | None) -> list[int]:
    """Ids, newest first or else upwards from `after`."""
    terms = [f"{column} = :{column}" for column in _FILTERS if column in filters]
    if filters.get("members_only"):
        terms.append("parent_id IS NULL")
    if after is not None:
        terms.append("id > :after")
    # The tallies say how many there can be, so a search need not run on to the end of the table.
    most = (
        tallies.by_state(tx, filters)
        if filters.keys() & {"states", "queue", "task", "batch"}
        else {"": limit}
    )
    if "states" in filters:
        searches = [(_term(state, most.get(state, 0)), most.get(state, 0)) for state in filters["states"]]
    else:
        searches = [("", sum(most.values()))]
    ids: list[int] = []
    direction = "DESC" if after is None else "ASC"
    for term, count in searches:
        if count > 0:
            where = " AND ".join(filter(None, [*terms, term])) or "TRUE"
            # "+ 0" keeps a planner from walking the whole table in order of id for the few leased rows.
            order = "id + 0" if "claimed_by" in term else "id"
            sql = f"SELECT id FROM jobs WHERE {where} ORDER BY {order} {direction} LIMIT :n"
            ids += tx.column(sql, **filters, after=after, n=min(count, limit))
    return sorted(ids, reverse=after is None)[:limit]


def _term(state: str, count: int) -> str:
    if state not in states.STATUS:
        raise ValueError(f"there is no state {state!r}")
    if state == states.READY and count > _TOO_MANY_TO_SORT:
        return "state || '' = 'ready'"  # hides the claim index, so the table is walked in order of id
    if state == states.RUNNING:
        return "claimed_by > '' AND state = 'running'"
    return (
        f"state = '{state}'"
        if state in (states.READY, states.DONE)
        else f"{RARE_STATE} AND state = '{state}'"
    )


@reads
def errors(tx: Tx, filters: JobFilter, limit: int) -> list[ErrorCount]:
    terms = "".join(
        f" AND {column} = :{column}" for column in ("queue", "task", "batch") if column in filters
    )
    groups = tx.select(
        ErrorCount,
        f"""SELECT reason, error_site, task, count(*) AS n, max(id) AS example,
                count(*) FILTER (WHERE state = 'dead' OR state = 'error') AS final
            FROM jobs WHERE reason IS NOT NULL {terms}
            GROUP BY reason, error_site, task ORDER BY n DESC, example DESC LIMIT :limit""",
        **filters,
        limit=limit,
    )
    for group in groups:
        group["error"] = tx.value("SELECT error FROM jobs WHERE id = :id", id=group["example"])
    return groups
