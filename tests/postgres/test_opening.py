"""Making the schema, the errors of a store that cannot be opened, and keeping its password quiet."""

import subprocess
import sys
import traceback
from urllib.parse import quote, urlsplit

import psutil
import psycopg
import pytest
from psycopg.conninfo import conninfo_to_dict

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
    assert sql("SELECT count(*) FROM runner.runner_jobs") == [(10,)]
    assert sql("SELECT count(*) FROM runner.runner_store_format") == [(1,)]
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
    sql("UPDATE runner.runner_store_format SET version = 99")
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
        "host=127.0.0.1 oauth_client_secret={s}",
        "postgresql://ada@{at}/jobs?oauth_client_secret={s}",
        "postgresql://ada@{at}/jobs?scram_client_key={s}",
        "postgresql://ada@{at}/jobs?pass%77ord={s}",
        "postgresql://ada@{at}/jobs?password={s}&{s}",
        "postgresql://ada@{at}/jobs?password={s}%ff",
        "postgresql://127.0.0.1?password={s}@{at}",
        "postgresql://127.0.0.1:{s}/jobs",
    ],
)
def test_no_form_of_address_shows_its_password(shape):
    with pytest.raises((StoreError, ValueError)) as caught:
        Jobs.open(shape.format(s=SECRET, at=f"127.0.0.1:{servers.free_port()}"))
    assert SECRET not in "".join(traceback.format_exception(caught.value))


def test_a_store_is_the_same_with_or_without_its_password():
    bare, other = Location("postgresql://ada@db/jobs"), Location("postgresql://ada@db/other")
    assert Location(f"postgres://ada:{SECRET}@db/jobs").identity == bare.identity != other.identity


@pytest.mark.parametrize(
    "shape", ["postgresql://db:5432/{}?user=ada@corp", "postgresql://ada@db/jobs?password=x&dbname={}"]
)
def test_two_databases_are_two_stores(shape):
    one, other = Location(shape.format("one")), Location(shape.format("other"))
    assert one.identity != other.identity
    assert one.has_marks(one.marks) and not one.has_marks(other.marks)
    assert "/one" in str(one)


@pytest.mark.parametrize(
    "address",
    [
        "postgresql://ada@db:5433/jobs?sslmode=require",
        "postgresql://ada%40corp@db/a%40b%20c?options=-c%20a%3Db",
        "postgresql:///jobs?host=/run/postgresql",
        "postgresql://[::1]:5433/jobs",
        "postgresql://a:1,b:2/jobs",
    ],
)
def test_a_shown_address_names_the_same_store(address):
    shown = str(Location(address))
    assert conninfo_to_dict(shown) == conninfo_to_dict(address)
    assert Location(shown).has_marks(Location(address).marks)


def test_an_old_server_is_refused(url, sql, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(StoreError, match="PostgreSQL 11; runner needs 12"):
        patch.setattr(psycopg.ConnectionInfo, "server_version", 110_022)
        Jobs.open(url)
    assert sql("SELECT to_regnamespace('runner')") == [(None,)]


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
