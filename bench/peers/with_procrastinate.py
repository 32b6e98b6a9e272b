import os

import psycopg
import uvloop
from procrastinate import App, PsycopgConnector

from bench.workloads import noop


async def work(path):
    noop.work(path)


def _run(url, action):
    async def main():
        app = App(connector=PsycopgConnector(conninfo=url))
        task = app.task(name="work")(work)
        async with app.open_async():
            await action(app, task)

    uvloop.run(main())


def fill(url, workload, inputs):
    async def action(app, task):
        await app.schema_manager.apply_schema_async()
        await task.batch_defer_async(*({"path": each} for each in inputs))
        await app.connector.execute_query_async("ANALYZE")

    _run(url, action)


def serve(url, workload):
    os.fork()
    _run(url, lambda app, _: app.run_worker_async(concurrency=100))


def done(url):
    with psycopg.connect(url) as connection:
        sql = "SELECT count(*) FROM procrastinate_jobs WHERE status = 'succeeded'"
        return connection.execute(sql).fetchone()[0]
