import os

import asyncpg
import uvloop
from pgqueuer import AsyncpgDriver, Queries, QueueManager

from bench.workloads import noop


def _run(url, action):
    async def main():
        connection = await asyncpg.connect(url)
        try:
            return await action(connection, Queries(AsyncpgDriver(connection)))
        finally:
            await connection.close()

    return uvloop.run(main())


def fill(url, workload, inputs):
    async def action(connection, queries):
        await queries.install()
        payloads = [each and each.encode() for each in inputs]
        await queries.enqueue(["work"] * len(inputs), payloads, [0] * len(inputs))
        await connection.execute("ANALYZE")

    _run(url, action)


def serve(url, workload, batch_size=100):
    async def action(_, queries):
        manager = QueueManager(queries)

        @manager.entrypoint("work")
        async def work(job):
            noop.work(job.payload)

        await manager.run(batch_size=batch_size)

    os.fork()
    _run(url, action)


def done(url):
    sql = "SELECT count(*) FROM pgqueuer_log WHERE status = 'successful'"
    return _run(url, lambda connection, _: connection.fetchval(sql))
