"""A store in a database that an application has set up in its own way."""

import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from urllib.parse import urlsplit

import psycopg
import pytest

from runner import Jobs, StoreError, task
from tests import servers
from tests.migrations.conftest import FORMAT_1
from tests.support import require, until

RELATIONS = "SELECT relname FROM pg_class WHERE relnamespace = 'runner'::regnamespace"


def restore_format_1(url):
    with psycopg.connect(url) as connection:
        connection.execute((FORMAT_1 / "postgres.sql").read_text())


@pytest.fixture(params=["new", "format 1"])
def is_old(request):
    return request.param == "format 1"


@pytest.fixture
def runner_url(url, sql):
    """The database, for a role named as the schema is."""
    password, parts = uuid.uuid4().hex, urlsplit(url)
    sql(f"CREATE ROLE runner LOGIN PASSWORD '{password}'")
    yield parts._replace(netloc=f"runner:{password}@127.0.0.1:{parts.port}").geturl()
    sql("DROP OWNED BY runner; DROP ROLE runner")


def test_the_store_hides_no_table_of_the_application(url, runner_url, sql, is_old):
    sql("CREATE TABLE jobs (id serial PRIMARY KEY); INSERT INTO jobs DEFAULT VALUES")
    sql("GRANT ALL ON jobs TO runner")
    if is_old:
        restore_format_1(url)
        sql("ALTER SCHEMA runner OWNER TO runner")
        for (table,) in sql(f"{RELATIONS} AND relkind = 'r'"):
            sql(f"ALTER TABLE runner.{table} OWNER TO runner")
    else:
        sql("CREATE SCHEMA runner AUTHORIZATION runner")
    with Jobs.open(runner_url, service=False) as jobs, psycopg.connect(runner_url, autocommit=True) as app:
        job = jobs.push("later", connection=app)
        app.execute("DELETE FROM jobs")
        assert jobs.get(job.id)
    assert sql("SELECT * FROM public.jobs") == []
    assert [name for (name,) in sql(RELATIONS) if not name.startswith("runner_")] == []


def test_a_migration_leaves_the_applications_tables_in_the_schema_alone(url, sql):
    restore_format_1(url)
    sql("CREATE TABLE runner.jobs_archive (id serial PRIMARY KEY, job bigint REFERENCES runner.jobs)")
    Jobs.open(url, service=False).stop()
    others = {name for (name,) in sql(RELATIONS) if not name.startswith("runner_")}
    assert others == {"jobs_archive", "jobs_archive_id_seq", "jobs_archive_pkey"}


def test_a_store_opens_while_another_process_renames_its_tables(url, sql):
    restore_format_1(url)
    with ThreadPoolExecutor(2) as threads, psycopg.connect(url) as reader:
        reader.execute("SELECT * FROM runner.store_format")  # holds up the renaming
        opening = []
        for count in (1, 2):
            opening.append(threads.submit(lambda: Jobs.open(url, service=False).stop()))
            until(lambda count=count: len(sql("SELECT 1 FROM pg_locks WHERE NOT granted")) == count)
    for each in opening:
        each.result()


@pytest.mark.parametrize("way", ["direct", "pooled", "autocommit"])
def test_an_acknowledged_push_survives_a_crash_without_synchronous_commit(way):
    settings = {"synchronous_commit": "off", "wal_writer_delay": "10s"}
    with servers.Postgres(settings) as server, ExitStack() as stack:
        address, options = server.url, {}
        if way == "pooled":
            require(servers.pgbouncer_program(), "PgBouncer")
            address = stack.enter_context(servers.pgbouncer(address))
        if way == "autocommit":
            options["connection"] = stack.enter_context(psycopg.connect(address, autocommit=True))
        with Jobs.open(address, service=False) as jobs:
            for number in range(20):
                jobs.push("later", number, **options)
        server.stop("immediate")
        server.start()
        with Jobs.open(server.url, service=False) as jobs:
            assert jobs.stats().value.pending == 20


def test_a_stricter_synchronous_commit_is_kept(url, handle):
    database = handle(f"{url}?options=-csynchronous_commit%3Dremote_apply", service=False)._backend.database
    assert database.transact(0, lambda tx: tx.value("SHOW synchronous_commit")) == "remote_apply"


def test_it_works_under_a_publication_of_all_tables(url, sql, handle, is_old):
    if is_old:
        restore_format_1(url)
    sql("CREATE PUBLICATION everything FOR ALL TABLES")
    jobs = handle(service=False)
    assert jobs.push("later")
    for (table,) in sql(f"{RELATIONS} AND relkind = 'r'"):
        sql(f"DELETE FROM runner.{table} WHERE false")  # refused for a table that cannot be replicated


def test_names_need_not_be_ascii_in_a_sql_ascii_database(server):
    echo = task(name="écho")(lambda input: input)
    with (
        servers.database(server.url, "ENCODING SQL_ASCII TEMPLATE template0") as url,
        Jobs.open(url, service=False, tasks=[echo]) as jobs,
    ):
        batch = jobs.map(echo, ["é", "日本", "🙂"], batch="été", queue="größe")
        with psycopg.connect(url) as connection:
            job = jobs.push(echo, "ü", key="clé", connection=connection)
            again = jobs.push(echo, "ü", key="clé", connection=connection)
        assert (again.id, again.task, again.input) == (job.id, "écho", "ü")
        with psycopg.connect(url, client_encoding="latin1") as latin, pytest.raises(ValueError, match="UTF8"):
            jobs.push(echo, connection=latin)
        jobs.poll()
        assert list(batch.results()) == ["é", "日本", "🙂"]
        assert jobs.get(job.id).result == "ü"


def test_no_store_is_made_in_an_encoding_that_cannot_hold_all_text(server):
    with (
        servers.database(server.url, "ENCODING LATIN1 TEMPLATE template0") as url,
        pytest.raises(StoreError, match="encoding LATIN1"),
    ):
        Jobs.open(url)
