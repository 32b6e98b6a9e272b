"""Choosing the adapter. Only the one that is used is imported."""

from runner.store.database import Clock, Database
from runner.store.location import Location, require_psycopg


def connect(location: Location, clock: Clock | None, create: bool) -> Database:
    if location.is_postgres:
        require_psycopg()
        from runner.store.adapters.postgres import Postgres

        return Postgres(location, clock, create)
    from runner.store.adapters.sqlite import SQLite

    return SQLite(location, clock, create)
