import os
from datetime import UTC, datetime

import pytest
from hypothesis import HealthCheck, settings

from runner import Jobs
from runner.testing import ManualClock
from tests import servers
from tests.support import RUNNER, Background, require

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PWD", str(tmp_path))
    for name in ("RUNNER_DB", "RUNNER_SUPERVISOR", "PYTHONUNBUFFERED", "PYTHONDONTWRITEBYTECODE"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(scope="session")
def postgres_server():
    if url := os.environ.get("RUNNER_TEST_POSTGRES"):
        yield url
        return
    require(servers.postgres_programs(), "PostgreSQL's initdb, or a server's URL in RUNNER_TEST_POSTGRES")
    with servers.Postgres() as server:
        yield server.url


@pytest.fixture
def postgres_url(postgres_server):
    with servers.database(postgres_server) as url:
        yield url


@pytest.fixture(params=["sqlite", "postgres"])
def db(request, tmp_path, monkeypatch):
    """Runs the test on each database, which $RUNNER_DB then names."""
    where = (
        str(tmp_path / "jobs.db") if request.param == "sqlite" else request.getfixturevalue("postgres_url")
    )
    monkeypatch.setenv("RUNNER_DB", where)
    return where


@pytest.fixture
def clock():
    return ManualClock(datetime(2030, 1, 1, tzinfo=UTC))


@pytest.fixture
def manual(db, clock):
    """A handle with a manual clock and no thread, on each database."""
    with Jobs.open(db, service=False, clock=clock) as jobs:
        yield jobs


@pytest.fixture
def client():
    """A handle with no thread on the default store. List `db` before it to run on both databases."""
    with Jobs.open(service=False) as jobs:
        yield jobs


@pytest.fixture
def background(tmp_path):
    """Starts a command, and kills it at the end of the test."""
    started = []

    def start(*command, **options):
        started.append(Background(command, tmp_path / f"background-{len(started)}.log", **options))
        return started[-1]

    yield start
    for each in started:
        each.end()


@pytest.fixture
def worker(background):
    """Starts `runner workers --entry ...`, and returns once it has loaded."""
    return lambda entry, *flags, **options: background(
        RUNNER, "workers", "--entry", entry, *flags, **options
    ).says("loaded")
