"""An idempotent handler of 30 lines, to be crash-tested."""

import json
import sqlite3

from runner import task


@task
def load(count, ctx):
    orders = []
    for number in range(count):
        price = 100 + number * 7
        quantity = 1 + number % 3
        orders.append((number, price * quantity))
    database = sqlite3.connect("orders.db")
    database.execute("CREATE TABLE IF NOT EXISTS orders (id INTEGER PRIMARY KEY, total INTEGER)")
    for order in orders:
        database.execute("INSERT OR REPLACE INTO orders VALUES (?, ?)", order)
    database.commit()
    rows = database.execute("SELECT total FROM orders ORDER BY id").fetchall()
    database.close()
    totals = sorted(row[0] for row in rows)
    summary = {}
    summary["orders"] = len(totals)
    summary["revenue"] = sum(totals)
    summary["smallest"] = totals[0]
    summary["largest"] = totals[-1]
    summary["median"] = totals[len(totals) // 2]
    mean = summary["revenue"] / summary["orders"]
    summary["mean"] = round(mean, 2)
    large = [total for total in totals if total > mean]
    summary["large"] = len(large)
    text = json.dumps(summary, sort_keys=True)
    with ctx.atomic_path("summary.json") as path, open(path, "w") as file:
        file.write(text)
        file.write("\n")
    revenue = summary["revenue"]
    return revenue
