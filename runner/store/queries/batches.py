"""Reading batches."""

from runner.model.rows import BatchRow, JobRow
from runner.store.ops import reads
from runner.store.tx import Tx


@reads
def find(tx: Tx, name: str) -> BatchRow | None:
    return tx.first(BatchRow, "SELECT * FROM batches WHERE name = :name", name=name)


@reads
def inputs(tx: Tx, name: str, after: int, limit: int) -> list[JobRow]:
    """Ids and inputs, in order. A large input is '' here."""
    sql = """SELECT id, input FROM jobs WHERE batch = :name AND id > :after AND parent_id IS NULL
             ORDER BY id LIMIT :limit"""
    return tx.select(JobRow, sql, name=name, after=after, limit=limit)


@reads
def maybe_stale(tx: Tx, name: str, code: str | None, after: int, limit: int) -> list[JobRow]:
    """The jobs whose result depends on files, or on other code than `code`, if given. Running jobs count."""
    other_code = "code <> :code AND coalesce(kept_for, '') <> :code" if code else "FALSE"
    sql = f"""SELECT id, state, code, kept_for, files, host FROM jobs
              WHERE batch = :name AND id > :after AND parent_id IS NULL
                AND (state = 'done' OR state = 'running') AND (files IS NOT NULL OR {other_code})
              ORDER BY id LIMIT :limit"""
    return tx.select(JobRow, sql, name=name, code=code, after=after, limit=limit)
