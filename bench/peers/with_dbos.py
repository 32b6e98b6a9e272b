import sqlite3
import time
from contextlib import closing

from dbos import DBOS


@DBOS.step()
def tick():
    return time.monotonic()


@DBOS.workflow()
def flow(count):
    return [tick() for _ in range(count)]


def steps(path, count):
    # The mode stays with the file. DBOS would otherwise use a rollback journal, which syncs more.
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("PRAGMA journal_mode = WAL")
    url = f"sqlite:///{path}"
    DBOS(config={"name": "bench", "system_database_url": url, "enable_otlp": False, "log_level": "ERROR"})
    DBOS.launch()
    try:
        return flow(count)
    finally:
        DBOS.destroy()
