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
    sql = "SELECT id, input FROM jobs WHERE batch = :name AND id > :after ORDER BY id LIMIT :limit"
    return tx.select(JobRow, sql, name=name, after=after, limit=limit)
