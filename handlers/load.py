"""Loads a CSV file of orders into SQLite. `load` is broken on purpose; `load_once` is its mended twin.

runner crashtest handlers/load.py:load '{"path": "orders.csv"}' --copy handlers/fixtures/
"""

import csv
import sqlite3
from contextlib import closing

from runner import task


def read_orders(path: str) -> list[dict[str, str]]:
    with open(path, newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


@task
def load(input: dict[str, str]) -> int:
    orders = read_orders(input["path"])
    with closing(sqlite3.connect("out.db")) as db:
        db.execute("CREATE TABLE IF NOT EXISTS orders (id, amount)")
        db.executemany("INSERT INTO orders VALUES (:id, :amount)", orders)
        db.commit()
    return len(orders)


@task
def load_once(input: dict[str, str]) -> int:
    orders = read_orders(input["path"])
    with closing(sqlite3.connect("out.db")) as db:
        db.execute("CREATE TABLE IF NOT EXISTS orders (id PRIMARY KEY, amount)")
        db.executemany("INSERT INTO orders VALUES (:id, :amount) ON CONFLICT DO NOTHING", orders)
        db.commit()
    return len(orders)
