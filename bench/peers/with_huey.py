"""The address is a port for Redis, or a path for SQLite."""

from huey import RedisHuey, SqliteHuey

from bench.workloads import noop


def connect(address, fsync=False):
    if isinstance(address, int):
        huey = RedisHuey(host="127.0.0.1", port=address, store_none=True)
    else:
        huey = SqliteHuey(filename=address, fsync=fsync, store_none=True)
    return huey, huey.task()(noop.work)


def fill(address, workload, inputs):
    huey, push = connect(address)
    for each in inputs:
        push(each)
    huey.storage.close()


def serve(address, workload, kind="process", workers=2):
    huey, _ = connect(address)
    huey.storage.close()  # no connection may cross the consumer's forks
    polling = {"initial_delay": 0.001, "max_delay": 0.001, "backoff": 1}
    huey.create_consumer(workers=workers, worker_type=kind, periodic=False, **polling).run()


def done(address):
    return connect(address)[0].result_count()
