"""Finding, making and migrating the tables of a PostgreSQL store.

The schema `runner` comes first in the search path of a role of that name. So each table, index and
sequence has a prefix, or it would hide an application's own. Migrations, like format 1, use bare names.
"""

from psycopg.errors import UndefinedTable

from runner.model.errors import StoreError
from runner.store import schema
from runner.store.adapters.pipeline import Pipeline
from runner.store.adapters.statements import PREFIX
from runner.store.database import Busy
from runner.store.location import Location

_FORMAT = "store_format"
_RELATIONS = """
    WITH ours AS (
        SELECT oid FROM pg_class WHERE relnamespace = 'runner'::regnamespace AND relkind = 'r'
        AND relname = ANY(string_to_array($1, ' ')))
    SELECT relname::text AS name FROM pg_class WHERE oid IN (
        SELECT oid FROM ours
        UNION SELECT indexrelid FROM pg_index WHERE indrelid IN (SELECT oid FROM ours)
        UNION SELECT objid FROM pg_depend WHERE classid = 'pg_class'::regclass
            AND refclassid = 'pg_class'::regclass AND refobjid IN (SELECT oid FROM ours)
    ) AND relnamespace = 'runner'::regnamespace
    ORDER BY relname"""


def stored_format(pipeline: Pipeline, location: Location) -> int:
    rows = pipeline.ask("SELECT tablename::text FROM pg_tables WHERE schemaname = 'runner'")
    tables = [row["tablename"] for row in rows]
    for table in (PREFIX + _FORMAT, _FORMAT):
        if table in tables:
            try:
                return int(pipeline.ask(f"SELECT version FROM runner.{table}")[0]["version"])
            except UndefinedTable:
                raise Busy("another process is migrating it") from None
    if tables:
        raise StoreError(f"the schema 'runner' in {location} belongs to another program")
    return 0


def create(pipeline: Pipeline, location: Location) -> None:
    """Makes a store of format 0."""
    encoding = pipeline.connection.info.parameter_status("server_encoding")
    if encoding not in ("UTF8", "SQL_ASCII"):
        raise StoreError(f"{location} has the encoding {encoding}, which cannot hold all text; use UTF8")
    if not pipeline.ask("SELECT 1 FROM pg_namespace WHERE nspname = 'runner'"):
        pipeline.defer("CREATE SCHEMA runner")  # an administrator may have made it for us
    pipeline.defer(f"CREATE TABLE runner.{PREFIX}{_FORMAT} AS SELECT 0 AS version")


def lock(pipeline: Pipeline, applied: int) -> None:
    """Keeps workers from arriving, and lets the shared SQL look for those that are there."""
    prefix = PREFIX if applied > 1 else ""
    pipeline.defer(f"LOCK TABLE runner.{prefix}workers, runner.{prefix}jobs")
    _rename(pipeline, prefix, PREFIX)


def migrate(pipeline: Pipeline, applied: int) -> None:
    _rename(pipeline, PREFIX, "")
    for statement in (
        "SET LOCAL search_path = runner",
        *schema.statements(applied, schema.POSTGRES),
        f"UPDATE {_FORMAT} SET version = {len(schema.MIGRATIONS)}",
    ):
        pipeline.defer(statement)
    _rename(pipeline, "", PREFIX)


def _rename(pipeline: Pipeline, old: str, new: str) -> None:
    """Changes the prefix. An application's own tables in the schema keep their names."""
    if old == new:
        return
    tables = tuple(old + table for table in (*schema.TABLES, _FORMAT))
    for row in pipeline.ask(_RELATIONS, [" ".join(tables)]):
        name = row["name"]
        if name.startswith(tables) and name.isidentifier():
            pipeline.defer(f'ALTER TABLE runner."{name}" RENAME TO "{new}{name.removeprefix(old)}"')
