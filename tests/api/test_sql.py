"""What the shared SQL may rely on, on both databases."""

import subprocess
import sys

import pytest

from runner import Jobs
from runner.store import ops, schema
from runner.store.tx import Read
from tests.api.common import query


@pytest.fixture
def extended(db, monkeypatch):
    """A store with one more table, whose column names mean something else in other tables."""
    table = "CREATE TABLE extra (job BIGINT, id BIGINT, name BIGINT, n TEXT, PRIMARY KEY (job, id))"
    monkeypatch.setattr(schema, "MIGRATIONS", [*schema.MIGRATIONS, table])
    monkeypatch.setattr(schema, "TABLES", (*schema.TABLES, "extra"))
    with Jobs.open(service=False) as jobs:
        yield jobs


@pytest.mark.parametrize("names", [(10, 9), (None, 9), (None, None)])
def test_a_new_table_keeps_its_key_and_its_types(extended, names):
    rows = [{"job": 1, "id": id, "name": name, "n": "text"} for id, name in enumerate(names)]
    extended._store.transact(ops.WRITE, lambda tx: tx.insert("extra", rows))
    assert query(extended, "SELECT * FROM extra ORDER BY id") == rows


def test_a_prefetch_answers_only_its_own_parameters(manual):
    first, second = (int(manual.push(name).id) for name in ("first", "second"))
    sql = "SELECT task FROM jobs WHERE id = :id"

    def work(tx):
        return [tx.read(dict, Read(sql, [{"id": id}]))[0]["task"] for id in (second, first, first)]

    found = manual._store.transact(ops.READ, work, prefetch=[Read(sql, [{"id": first}])])
    assert found == ["second", "first", "first"]


def test_a_supervisor_knows_every_operation_that_a_client_could_ask_for():
    code = """
import importlib, pkgutil, runner.service.rpc.server, runner.store
known = set(runner.store.ops.DECLARED)
for each in pkgutil.walk_packages(runner.store.__path__, "runner.store."):
    importlib.import_module(each.name)
print(len(known) > 20, sorted(runner.store.ops.DECLARED.keys() - known))
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "True []\n"
