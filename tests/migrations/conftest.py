import json
import shutil
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

import pytest

FORMAT_1 = Path(__file__).with_name("format1")


class Stored(NamedTuple):
    address: str
    # now: when it was read. named: ids by role. states: the `state` column by id. read: see reading.py.
    expected: dict

    @property
    def now(self):
        return datetime.fromisoformat(self.expected["now"])


@pytest.fixture(params=["sqlite", "postgres"])
def format1(request, tmp_path, monkeypatch):
    """An unopened copy of the store that 0.1.0 made on each database, which $RUNNER_DB then names."""
    if request.param == "sqlite":
        address = str(shutil.copyfile(FORMAT_1 / "sqlite.db", tmp_path / "format1.db"))
    else:
        import psycopg

        address = request.getfixturevalue("postgres_url")
        with psycopg.connect(address) as connection:
            connection.execute((FORMAT_1 / "postgres.sql").read_text())
    monkeypatch.setenv("RUNNER_DB", address)
    return Stored(address, json.loads((FORMAT_1 / f"{request.param}.json").read_text()))
