import os
from contextlib import ExitStack
from pathlib import Path

import psycopg
import pytest

from runner import Jobs
from tests import servers
from tests.postgres.proxy import Proxy
from tests.support import require


@pytest.fixture(scope="package")
def server():
    """A server that tests may stop, which one from $RUNNER_TEST_POSTGRES is not."""
    require(servers.postgres_programs(), "PostgreSQL's initdb")
    with servers.Postgres() as own:
        yield own


@pytest.fixture
def url(server, monkeypatch):
    with servers.database(server.url) as address:
        monkeypatch.setenv("RUNNER_DB", address)
        yield address
        if not os.path.exists(f"{server.data}/postmaster.pid"):
            server.start()


@pytest.fixture
def sql(url):
    def run(statement, *values):
        with psycopg.connect(url, autocommit=True) as connection:
            cursor = connection.execute(statement, values or None)
            return cursor.fetchall() if cursor.description else None

    return run


@pytest.fixture
def proxy(server, url):
    with Proxy(server.port) as running:
        running.url = servers.at_port(url, running.port)
        yield running


@pytest.fixture
def handle(url):
    """Opens handles that are stopped at the end of the test."""
    with ExitStack() as stack:
        yield lambda address=url, **options: stack.enter_context(
            Jobs.open(address, close_timeout="0s", **options)
        )


@pytest.fixture
def entry():
    return str(Path(__file__).with_name("entry.py"))
