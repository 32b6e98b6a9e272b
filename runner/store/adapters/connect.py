"""Choosing the adapter. Only the one that is used is imported."""

from runner.model.errors import StoreError
from runner.store.database import Clock, Database
from runner.store.location import Location


def connect(location: Location, clock: Clock | None, create: bool) -> Database:
    if location.is_postgres:
        try:
            from runner.store.adapters.postgres import Postgres
        except ImportError:
            raise StoreError(
                "PostgreSQL needs psycopg: install runner-jobs with its [postgres] extra"
            ) from None
        return Postgres(location, clock, create)
    from runner.store.adapters.sqlite import SQLite

    return SQLite(location, clock, create)
