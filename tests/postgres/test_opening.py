"""Making the schema, the errors of a store that cannot be opened, and keeping its password quiet."""

import subprocess
import sys
import traceback
from urllib.parse import quote, urlsplit

import psutil
import pytest

from runner import Jobs, StoreError
from runner.store.location import Location
from tests import servers
from tests.postgres.entry import runs
from tests.support import cli, until

SECRET = "tr0ub4dor"


def one_line(done):
    assert not done.stdout
    (line,) = done.stderr.splitlines()
    assert SECRET not in line
    return line


@pytest.fixture
def guarded_url(url, sql):
    """The database, for a role that needs a password."""
    parts = urlsplit(url)
    role, password = parts.path[1:], f"{SECRET}@/{SECRET}"
    sql(f"CREATE ROLE {role} LOGIN PASSWORD '{password}'; ALTER DATABASE {role} OWNER TO {role}")
    return parts._replace(netloc=f"{role}:{quote(password, safe='')}@127.0.0.1:{parts.port}").geturl()


def test_ten_processes_make_the_schema_at_once(url, background, sql):
    script = """if True:
        import sys, runner.service.backends.local, runner.store.adapters.postgres
        from runner import Jobs
        print("ready", flush=True)
        sys.stdin.read()
        Jobs.open(service=False).push("first")"""
    racers = [background(sys.executable, "-c", script, stdin=subprocess.PIPE) for _ in range(10)]
    for racer in racers:
        racer.says("ready")
    for racer in racers:
        racer.process.stdin.close()
    assert [(racer.wait(), racer.output) for racer in racers] == [(0, "ready\n")] * 10
    assert sql("SELECT count(*) FROM runner.jobs") == [(10,)]
    assert sql("SELECT count(*) FROM runner.store_format") == [(1,)]
    assert sql("SELECT tablename FROM pg_tables WHERE schemaname = 'public'") == []


def test_a_role_that_owns_only_the_schema_can_set_it_up(guarded_url, sql):
    role = urlsplit(guarded_url).username
    sql(f"ALTER DATABASE {role} OWNER TO postgres")
    with pytest.raises(StoreError, match="permission denied"):
        Jobs.open(guarded_url)
    sql(f"CREATE SCHEMA runner AUTHORIZATION {role}")
    with Jobs.open(guarded_url, service=False) as jobs:
        assert jobs.push("first").id == "1"


def test_another_programs_schema_is_left_alone(url, sql):
    sql("CREATE SCHEMA runner; CREATE TABLE runner.marathons (name text)")
    with pytest.raises(StoreError, match="belongs to another program"):
        Jobs.open(url)
    assert sql("SELECT tablename FROM pg_tables WHERE schemaname = 'runner'") == [("marathons",)]


def test_a_newer_format_is_refused(url, sql):
    Jobs.open(url).stop()
    sql("UPDATE runner.store_format SET version = 99")
    with pytest.raises(StoreError, match="newer version"):
        Jobs.open(url)


def test_a_missing_extra_is_named(tmp_path, monkeypatch):
    (tmp_path / "psycopg.py").write_text("raise ModuleNotFoundError(name='psycopg')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    address = f"postgresql://ada:{SECRET}@127.0.0.1:{servers.free_port()}/jobs"
    assert "[postgres] extra" in one_line(cli("push", "quick", "--db", address, status=2))


def test_a_wrong_password_is_one_line(guarded_url):
    address = guarded_url.replace("@127", "x@127")
    assert "password authentication failed" in one_line(cli("push", "quick", "--db", address, status=1))


def test_an_unreachable_server_is_one_line():
    port = servers.free_port()
    line = one_line(
        cli("push", "quick", "--db", f"postgresql://ada:{SECRET}@127.0.0.1:{port}/jobs", status=1)
    )
    assert f"127.0.0.1:{port}" in line
    assert "refused" in line


@pytest.mark.parametrize(
    "shape",
    [
        "postgresql://ada:{s}@{at}/jobs",
        "postgres://ada:{s}%zz@{at}/jobs",
        "postgresql://ada@{at}/jobs?password={s}",
        "postgresql://ada@{at}/jobs?sslpassword={s}&password={s}@{s}",
        "postgresql://ada:{s}password={s}@{at}/jobs",
        "postgresql://ada:{s}@{at}/jobs?colour=red",
        "postgresql://ada:{s}@{at}/jobs?sslmode=maybe",
        "postgresql://ada@corp:{s}@{at}/jobs",
        "postgresql://ada:{s}@{s}@{at}/jobs",
        "postgresql://ada:{s}/{s}@{at}/jobs",
        "postgresql+psycopg://ada:{s}@{at}/jobs",
        "host=127.0.0.1 password={s}",
    ],
)
def test_no_form_of_address_shows_its_password(shape):
    with pytest.raises((StoreError, ValueError)) as caught:
        Jobs.open(shape.format(s=SECRET, at=f"127.0.0.1:{servers.free_port()}"))
    assert SECRET not in "".join(traceback.format_exception(caught.value))


def test_a_store_is_the_same_with_or_without_its_password():
    bare, other = Location("postgresql://ada@db/jobs"), Location("postgresql://ada@db/other")
    assert Location(f"postgres://ada:{SECRET}@db/jobs").identity == bare.identity != other.identity


def test_the_password_reaches_no_log_title_report_or_row(
    guarded_url, server, entry, worker, monkeypatch, sql
):
    monkeypatch.setenv("RUNNER_DB", guarded_url)
    running = worker(entry, "--size", "1")
    job = cli("push", "held", '"gate"').stdout.strip()
    until(lambda: runs("gate"))
    processes = [psutil.Process(running.pid), *running.descendants()]
    seen = [" ".join(process.cmdline()) for process in processes]
    server.stop()
    running.says("not claiming")
    server.start()
    running.says("the store is back")
    for command in (["status"], ["status", "--json"], ["show", job]):
        done = cli(*command)
        seen += [done.stdout, done.stderr]
    for (table,) in sql("SELECT tablename FROM pg_tables WHERE schemaname = 'runner'"):
        seen.append(str(sql(f"SELECT t::text FROM runner.{table} t")))
    text = "\n".join([*seen, running.output])
    assert ":***@" in text
    assert SECRET not in text
