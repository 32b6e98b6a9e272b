import sqlalchemy

from bench.workloads import stamp
from bench.workloads.real import output
from runner import task

engine = sqlalchemy.create_engine(f"sqlite:///{output('shop.db')}")
with engine.begin() as connection:
    connection.exec_driver_sql("CREATE TABLE IF NOT EXISTS orders (id INTEGER PRIMARY KEY)")
orders = sqlalchemy.Table("orders", sqlalchemy.MetaData(), autoload_with=engine)


def work(path):
    stamp(path)
    with engine.connect() as connection:
        known = len(connection.execute(orders.select()).all())
    return known + sum(n * n % 7 for n in range(150_000))


job = task(work)
